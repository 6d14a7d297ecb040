"""The options that several commands share. `--help` loads this module, so it imports nothing heavy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from jigcell.config.errors import InputError
from jigcell.options import PolicyName

DEFAULT_SIZE, SMALL_SIZE = "8x13", "4x6"
"""The small size fits the machines whose tables are not built to suit the puzzle."""
DEFAULT_NOISE_MM = 0.05
"""The RMS error of an outline that matches real scans."""
WORLDS = ("ideal", "cardboard")
DEFAULT_PITCH_MM, MIN_PITCH_MM, MAX_PITCH_MM = 25.0, 14.0, 60.0
"""The limits are about the smallest piece that the shipped cup holds, and the largest that the shipped camera shows."""
MIN_SIDE_MM, MAX_SIDE_MM = 20, 3000
"""Of a table or a finished puzzle."""
CONSOLE_SPEED = 4.0
"""Times real speed, chosen by eye so that a person can follow a simulation."""
MIN_SPEED, MAX_SPEED = 0.1, 10_000


class Firmware(StrEnum):
    GRBL = "grbl"
    MARLIN = "marlin"
    DOBOT = "dobot"
    KLIPPER = "klipper"
    PRINTER = "printer"


class Mount(StrEnum):
    HEAD = "head"
    FIXED = "fixed"


@dataclass(frozen=True)
class WorldOptions:
    """Which puzzle and rig to simulate. A rig file takes the place of the protocol's machine."""

    size: Sequence[str] | None = None
    cut: Sequence[Path] | None = None
    seed: int = 1
    outline_noise: float = DEFAULT_NOISE_MM
    protocol: Firmware = Firmware.GRBL
    camera: Mount | None = None
    rig: Path | None = None
    world: str = "ideal"
    """One of `WORLDS`, or the path of a world file."""
    picture: Path | None = None
    pitch: float = DEFAULT_PITCH_MM
    table: str | None = None
    """What the gantry's nozzle can reach, as WIDTHxDEPTH in millimetres."""

    @property
    def world_file(self) -> Path | None:
        return None if self.world.strip().lower() in WORLDS else Path(self.world)

    @property
    def input_files(self) -> list[Path | None]:
        return [self.rig, self.world_file, self.picture, *(self.cut or [])]

    @property
    def table_suits_puzzle(self) -> bool:
        return self.rig is None and self.protocol is Firmware.GRBL

    def small_by_default(self) -> "WorldOptions":
        return self if self.size or self.cut else replace(self, size=[SMALL_SIZE])


@dataclass(frozen=True)
class TrialOptions:
    """What goes wrong in a simulated run, and what the cell must do without."""

    faults: float = 0.0
    fault_kinds: Sequence[str] | None = None
    touching: int | None = None
    face_down: int = 0
    missing: int = 0
    feedback: bool = True
    withdrawal: bool = True
    calibration: bool = True
    policy: PolicyName = PolicyName.BELIEFS


@dataclass(frozen=True)
class ViewOptions:
    """How a run is watched: whether its page is served and where, and how fast a simulation may go."""

    console: bool = False
    host: str | None = None
    port: int | None = None
    speed: float | None = None

    def __post_init__(self) -> None:
        if self.speed is not None:
            check_speed(self.speed)


@dataclass(frozen=True)
class BoxOptions:
    """What the user gives from the puzzle's box."""

    lid: Path | None = None
    size: str | None = None
    pieces: int | None = None


def rows_and_cols(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*[xX\u00d7]\s*([0-9]{1,6})\s*", text)
    if not found or min(int(found[1]), int(found[2])) < 2:
        raise InputError(f"--size {text} is not a puzzle's size. Give rows x columns, each 2 or more, such as 8x13.")
    return int(found[1]), int(found[2])


def width_and_depth(text: str, flag: str, example: str) -> tuple[float, float]:
    number = r"([0-9]{1,6}(?:[.,][0-9]{1,2})?)"
    found = re.fullmatch(rf"\s*{number}\s*(?:mm)?\s*[x*\u00d7]\s*{number}\s*(?:mm)?\s*", text.lower())
    width, depth = (float(each.replace(",", ".")) for each in found.groups()) if found else (0.0, 0.0)
    if not MIN_SIDE_MM <= min(width, depth) <= max(width, depth) <= MAX_SIDE_MM:
        raise InputError(
            f"{flag} {text} is not a size. Give two lengths of {MIN_SIDE_MM} to {MAX_SIDE_MM} mm, such as {example}."
        )
    return width, depth


def check_speed(speed: float) -> None:
    if not MIN_SPEED <= speed <= MAX_SPEED:
        raise InputError(f"--speed {speed:g} is out of range. Give {MIN_SPEED} to {MAX_SPEED}.")
