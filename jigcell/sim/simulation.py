"""Builds a simulated rig from a seed, and reports its ground truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jigcell.capacity import Puzzle, estimate
from jigcell.capacity.estimate import MARGIN_MM
from jigcell.config import InputError, Rig, load_profile
from jigcell.config.table import Area
from jigcell.geometry.curves import as_points
from jigcell.sim.appearance import Appearance
from jigcell.sim.body import Body, Snugness, make_body
from jigcell.sim.camera import SimulatedCamera
from jigcell.sim.cut import Cut, cut_puzzle
from jigcell.sim.faults import FaultyHead
from jigcell.sim.firmware import EmulatedPort, emulate
from jigcell.sim.owner import TOUCHING_SHARE, Owner
from jigcell.sim.physics import Physics, RigErrors, draw_rig_errors
from jigcell.sim.scenario import Scenario, grid_spots, hobby_gantry, scatter, sized_gantry
from jigcell.sim.sprites import Sprites
from jigcell.sim.table import Table

MAX_PIECES = 2_500
JOINED_MM = 1.0
"""Two seated pieces count as joined when their shared corners are this close. Assumed."""

_PROUD, _SNUG_LOAD = (0.1, 0.25), (0.25, 0.55)
"""The ranges of a `Snugness`. The load is assumed."""

# Each part draws from its own random stream, so that changing one part leaves the others' draws the same.
_CUT, _OUTLINES, _SCATTER, _RIG_ERRORS, _HEAD, _CAMERA, _SCENARIO, _SNUG, _SPRITES = range(9)


class VirtualClock:
    """Implements `Clock` with machine time, which passes without waiting."""

    def __init__(self) -> None:
        self._now_s = 0.0

    def now_s(self) -> float:
        return self._now_s

    def sleep(self, seconds: float) -> None:
        self._now_s += max(seconds, 0.0)


@dataclass(frozen=True)
class Simulation:
    """The controller gets `rig`, `port`, `camera` and `clock`. The rest is the hidden world."""

    rig: Rig
    port: EmulatedPort
    camera: SimulatedCamera
    clock: VirtualClock
    mechanism: FaultyHead
    table: Table
    bodies: tuple[Body, ...]
    cuts: tuple[Cut, ...]
    seed: int
    appearance: Appearance
    owner: Owner | None = None
    """Who lays out the pieces, if they come in loads."""

    def enable_faults(self, rate: float) -> None:
        """From now on each pick draws a fault with probability `rate`. A resumed run draws different ones."""
        head = self.mechanism
        head.rate, head.fault_rng = rate, np.random.default_rng([self.seed, head.picks, 1])

    def start_counting(self) -> None:
        """Leave what came before, such as calibration, out of the run's picks, presses and time. Collisions stay."""
        self.mechanism.picks = self.mechanism.presses = 0
        self.mechanism.counting_from_s, self.mechanism.covered = self.clock.now_s(), None

    @property
    def machine_time_s(self) -> float:
        return self.clock.now_s() - self.mechanism.counting_from_s

    def world_report(self) -> dict[str, Any]:
        """The content of `world.json`."""
        head = self.mechanism
        left, bottom, right, top = head.covered or (0.0, 0.0, 0.0, 0.0)
        pieces = [
            {
                "puzzle": body.puzzle,
                "row": body.row,
                "col": body.col,
                "seated": self._seated(body),
                "corners": as_points(body.on_table(body.corners)).round(3).tolist(),
            }
            for body in self.bodies
        ]
        return {
            "picks": head.picks,
            "presses": head.presses,
            "collisions": head.collisions,
            "faults": dict(sorted(head.injected.items())),
            "machine_time_s": round(self.machine_time_s, 2),
            "loads": self.owner.loads if self.owner else 1,
            "last_load_s": round(self.owner.last_load_s, 2) if self.owner else 0.0,
            "used_mm": [round(right - left, 1), round(top - bottom, 1)],
            "pieces": pieces,
        }

    def joins(self) -> tuple[int, int]:
        """How many of the puzzles' joins are made, and how many there are."""
        at = {(body.puzzle, body.row, body.col): body for body in self.bodies}
        made = []
        for (puzzle, row, col), body in at.items():
            for slot, mine, theirs in (((row, col + 1), [1, 2], [0, 3]), ((row + 1, col), [3, 2], [0, 1])):
                if other := at.get((puzzle, *slot)):
                    apart = np.abs(body.on_table(body.corners[mine]) - other.on_table(other.corners[theirs]))
                    made.append(bool(apart.max() < JOINED_MM) and self._seated(body) and self._seated(other))
        return sum(made), len(made)

    def _seated(self, body: Body) -> bool:
        return body.level == 0 and not body.proud and body in self.table.bodies


def new_cuts(sizes: Sequence[tuple[int, int]], seed: int, pitch_mm: float = 25.0) -> list[Cut]:
    _check_count(sum(map(math.prod, sizes)))
    return [cut_puzzle(*size, np.random.default_rng([seed, _CUT, n]), pitch_mm) for n, size in enumerate(sizes)]


def build_simulation(
    cuts: Sequence[Cut],
    seed: int,
    *,
    protocol: str = "grbl",
    fixed_camera: bool = False,
    rig: Rig | None = None,
    physics: Physics | None = None,
    rig_errors: RigErrors | None = None,
    scenario: Scenario | None = None,
    appearance: Appearance | None = None,
    reach_mm: tuple[float, float] | None = None,
    loads: bool | None = False,
) -> Simulation:
    """Build a rig with the pieces scattered in its supply area.

    The rig is `rig`, or else the protocol's profile. Only the Grbl gantry is built to the puzzle's size; the other
    machines come in one size. `rig_errors` are drawn from the seed unless given. `reach_mm` gives the gantry a size.
    With `loads`, the owner lays out only what the table holds. None means: if the supply area is too small for all.
    """

    def stream(part: int) -> np.random.Generator:
        return np.random.default_rng([seed, part])

    _check_count(sum(len(cut.pieces) for cut in cuts))
    physics, appearance = physics or Physics(), appearance or Appearance()
    outlines = stream(_OUTLINES)
    bodies = [make_body(piece, n, physics, outlines) for n, cut in enumerate(cuts) for piece in cut.pieces]
    _make_snug(bodies, physics.snug_share, stream(_SNUG))
    puzzle = _as_on_box(cuts, physics)
    if rig is None:
        rig = load_profile(protocol)
        if reach_mm:
            rig = hobby_gantry(rig, reach_mm, puzzle)
        elif protocol == "grbl":
            rig = sized_gantry(rig, cuts, bodies, fixed_camera)
    if fixed_camera and rig.camera.mount != "fixed":
        raise InputError("This rig has its camera on the head. Only the grbl gantry can be given a fixed one.")
    rig_errors = rig_errors or draw_rig_errors(stream(_RIG_ERRORS), rig.arm.protocol, physics.rich_lens)
    extent = Area(x_mm=rig.arm.workspace.x_mm, y_mm=rig.arm.workspace.y_mm)
    table, owner, scenario = Table(extent, rig.table.z_mm, physics, rig_errors), None, scenario or Scenario()
    if loads or (loads is None and len(grid_spots(bodies, rig.table.supply)) < len(bodies)):
        _require_fit(rig, puzzle)
        touching = TOUCHING_SHARE + scenario.touching_share + scenario.touching / len(bodies)
        box = replace(scenario, touching=0, touching_share=0.0).apply(bodies, stream(_SCENARIO))
        owner = Owner(table, box, seed, touching)
        owner.spread([rig.table.supply, [rig.table.assembly]], len(bodies), 0.0)
    else:
        scatter(bodies, rig.table.supply, stream(_SCATTER))
        table.bodies += scenario.apply(bodies, stream(_SCENARIO))
    clock = VirtualClock()
    head = FaultyHead(rig, table, stream(_HEAD))
    camera = SimulatedCamera(
        rig.camera, head, clock.sleep, stream(_CAMERA), appearance, Sprites(appearance, cuts, [seed, _SPRITES])
    )
    port = emulate(rig, head, clock)
    head.timer = port.board
    return Simulation(rig, port, camera, clock, head, table, tuple(bodies), tuple(cuts), seed, appearance, owner)


def _as_on_box(cuts: Sequence[Cut], physics: Physics) -> Puzzle:
    """Intermixed puzzles count as one, side by side."""
    sizes_mm = [sorted(cut.size_mm) for cut in cuts]
    between_mm = 2 * MARGIN_MM * (len(cuts) - 1)
    size_mm = sum(long for _, long in sizes_mm) + between_mm, max(short for short, _ in sizes_mm)
    return Puzzle(sum(len(cut.pieces) for cut in cuts), size_mm, physics.thickness_mm)


def _require_fit(rig: Rig, puzzle: Puzzle) -> None:
    """The owner runs `jigcell plan` before opening the box."""
    if shortfall := estimate(rig, puzzle).shortfall:
        raise InputError(f"{shortfall} Use a larger table, or a smaller puzzle with --size or --pitch.")


def _make_snug(bodies: Sequence[Body], share: float, rng: np.random.Generator) -> None:
    for index in rng.permutation(len(bodies))[: round(share * len(bodies))]:
        bodies[index].snug = Snugness(rng.uniform(*_PROUD), rng.uniform(*_SNUG_LOAD))


def _check_count(pieces: int) -> None:
    if pieces > MAX_PIECES:
        raise InputError(f"The simulator takes up to {MAX_PIECES} pieces, not {pieces}. Use a smaller puzzle.")
