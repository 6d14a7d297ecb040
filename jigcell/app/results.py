"""What runs and calibrations return. The dictionaries are the content of the files that docs/files.md describes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

Status = Literal["complete", "incomplete", "stopped"]
"""The command exits with 0, 1 and 3 for these."""


class Summary(TypedDict):
    """summary.json: what the cell believes."""

    format: int
    status: Status
    pieces: int
    placed: int
    puzzles: list[dict[str, int]]
    frame_rounds: int
    verdicts: dict[str, int]
    withdrawn: int
    faults: dict[str, int]
    orders: dict[str, int]
    machine_time_s: float
    to_do: list[str]
    to_do_at_mm: list[list[list[float]]]


class WorldPiece(TypedDict):
    puzzle: int
    row: int
    col: int
    seated: bool
    corners: list[list[float]]


class WorldReport(TypedDict):
    """world.json: what is true in the simulator. Only a simulated calibration measures the placement errors."""

    format: int
    picks: int
    presses: int
    collisions: int
    faults: dict[str, int]
    machine_time_s: float
    loads: int
    last_load_s: float
    used_mm: list[float]
    pieces: list[WorldPiece]
    placement_error_mm: NotRequired[dict[str, float]]
    placement_error_deg: NotRequired[dict[str, float]]


@dataclass(frozen=True)
class RunResult:
    status: Status
    folder: Path
    summary: Summary
    world: WorldReport | None = field(default=None, repr=False)
    """None unless the run was simulated."""
    guided: bool = field(default=False, repr=False)
    """Whether a person did the assembling."""


@dataclass(frozen=True, kw_only=True)
class SimulationResult(RunResult):
    """Its `status` is complete only if the simulator agrees with the summary: every join made, and no collision."""

    world: WorldReport = field(repr=False)
    joins_made: int
    joins: int

    @property
    def failure(self) -> str | None:
        """Why the run is not complete, in one line."""
        if self.status == "complete":
            return None
        facts = f"{self.joins_made} of {self.joins} joins made, {self.world['collisions']} collisions."
        return " ".join([f"{self.status.capitalize()}: {facts}", *self.summary["to_do"][:1]])


@dataclass(frozen=True)
class SweepResult:
    """The runs of several seeds. Each dictionary is keyed by seed, in order."""

    folder: Path
    runs: dict[int, SimulationResult] = field(repr=False)
    """A seed whose run was refused, or whose calibration failed, is only in `failures`."""
    failures: dict[int, str]
    """For each seed that did not pass, why."""
    wall_s: dict[int, float] = field(repr=False)
    """How long every seed took."""

    @property
    def status(self) -> Status:
        return "incomplete" if self.failures else "complete"


@dataclass(frozen=True)
class CalibrationResult:
    status: Status
    """Complete if the steps asked for were done. Incomplete if verification failed."""
    folder: Path
    path: Path | None = None
    """Where the calibration was saved for runs to use. None unless it passed verification."""
    verification: dict[str, Any] | None = field(default=None, repr=False)
    """The content of verification.json, if that step was done."""
    failure: str | None = None
    """Why verification failed, with the remedy."""
    world: WorldReport | None = field(default=None, repr=False)
    """None unless a simulated rig moved."""
