"""Builds a simulated rig from the options, calibrates it as a real one would be, and measures the true error."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import ValidationError

from jigcell.app.options import (
    DEFAULT_PITCH_MM,
    DEFAULT_SIZE,
    MAX_PITCH_MM,
    MIN_PITCH_MM,
    Mount,
    TrialOptions,
    WorldOptions,
    rows_and_cols,
    width_and_depth,
)
from jigcell.app.world_choice import read_world
from jigcell.calibration import Calibration, CalibrationRefused, Station
from jigcell.calibration.boards import FIDUCIAL, HEAD_MARK, TARGET
from jigcell.calibration.procedure import calibrate
from jigcell.calibration.session import CalibrationPiece
from jigcell.config import InputError, load_rig
from jigcell.drivers import SafeArm
from jigcell.geometry import Pose
from jigcell.sim.cut import load_cut
from jigcell.sim.faults import FaultKind
from jigcell.sim.operator import MOVES, Prints, SimulatedOperator, placement_errors
from jigcell.sim.scenario import Scenario
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts
from jigcell.sim.table import Print

MAX_NOISE_MM, MAX_SUPPLY_M2 = 0.5, 500
"""Round limits, well beyond real cases, that catch a wrong unit."""
_PIECES_PER_TOUCHING_PAIR = 5
"""At a fault rate of 1, one pair starts out touching for this many pieces. Assumed."""
_PRINT_PX_PER_MM = 10
"""The resolution of the simulated target and stickers, a little above the shipped cameras'."""
_REACH_MARGIN_MM = 8.0
"""Allows for gripping a piece off its centre. Assumed: a third of a piece."""


def make_world(options: WorldOptions, scenario: Scenario | None = None, *, may_load: bool = False) -> Simulation:
    """With `may_load`, pieces that do not all fit the supply area come in loads."""
    if not 0 <= options.outline_noise <= MAX_NOISE_MM:
        raise InputError(f"--outline-noise {options.outline_noise:g} is out of range. Give 0 to {MAX_NOISE_MM:g} mm.")
    if not MIN_PITCH_MM <= options.pitch <= MAX_PITCH_MM:
        raise InputError(f"--pitch {options.pitch:g} is out of range. Give {MIN_PITCH_MM:g} to {MAX_PITCH_MM:g} mm.")
    if options.pitch != DEFAULT_PITCH_MM and options.cut and not options.size:
        raise InputError("--pitch is for a generated puzzle, and a cut file has its own size. Leave it out.")
    reach_mm = _reach_of(options)
    physics, appearance = read_world(options)
    sizes = [rows_and_cols(text) for text in options.size or ([] if options.cut else [DEFAULT_SIZE])]
    rig = load_rig(options.rig) if options.rig else None
    if rig and sum(math.prod(area.size_mm) for area in rig.table.supply) > MAX_SUPPLY_M2 * 1e6:
        raise InputError(f"table.supply in {options.rig} covers over {MAX_SUPPLY_M2} square metres. Check its unit.")
    cuts = [*new_cuts(sizes, options.seed, options.pitch), *map(load_cut, options.cut or [])]
    try:
        world = build_simulation(
            cuts,
            options.seed,
            protocol=options.protocol.value,
            fixed_camera=options.camera is Mount.FIXED,
            rig=rig,
            physics=physics,
            appearance=appearance,
            scenario=scenario,
            reach_mm=reach_mm,
            loads=True if reach_mm else None if may_load else False,
        )
    except ValidationError:  # The gantry is sized to the puzzle, and must keep within a rig file's limits.
        raise InputError("This puzzle needs a larger gantry than a rig file allows. Use a smaller one.") from None
    if options.camera and world.rig.camera.mount != options.camera:
        raise InputError(f"This machine's camera is {world.rig.camera.mount}. Leave out --camera.")
    return world


def _reach_of(options: WorldOptions) -> tuple[float, float] | None:
    if options.table is None:
        return None
    if not options.table_suits_puzzle or options.camera is Mount.FIXED:
        raise InputError(
            "--table sizes the grbl gantry with a head camera. Leave it out, or --rig, --protocol and --camera."
        )
    return width_and_depth(options.table, "--table", "750x750")


def fault_kinds_of(trial: TrialOptions) -> tuple[FaultKind, ...]:
    """Check the fault options, and return the kinds that were chosen, if any. A name may have hyphens for spaces."""
    if not 0 <= trial.faults <= 1:
        raise InputError(f"--faults {trial.faults:g} is not a chance. Give 0 to 1, such as 0.1.")
    names = {re.sub("[-_]", " ", name.strip().lower()) for text in trial.fault_kinds or () for name in text.split(",")}
    if unknown := sorted(names - set(FaultKind)):
        known = ", ".join(kind.replace(" ", "-") for kind in FaultKind)
        raise InputError(f"{unknown[0][:40]!r} is not a kind of fault. For --fault-kinds choose from {known}.")
    if names and not trial.faults:
        raise InputError("--fault-kinds does nothing while the rate of faults is 0. Add, for example, --faults 0.1.")
    return tuple(kind for kind in FaultKind if kind in names)


def scenario_of(trial: TrialOptions) -> Scenario:
    """By default, pieces start out touching in proportion to the fault rate, unless kinds of fault were chosen."""
    share = trial.faults / _PIECES_PER_TOUCHING_PAIR if trial.touching is None and not trial.fault_kinds else 0.0
    return Scenario(trial.touching or 0, trial.face_down, trial.missing, share)


def simulated_operator(simulation: Simulation, seed: int = 1, print_scale: float = 1.0) -> SimulatedOperator:
    """The person at the simulated rig, with the target and the stickers printed at that scale."""
    boards = (TARGET, FIDUCIAL, HEAD_MARK)
    prints = Prints(*(Print(board.image(_PRINT_PX_PER_MM), _PRINT_PX_PER_MM / print_scale, 0j) for board in boards))
    return SimulatedOperator(simulation.rig, simulation.mechanism, prints, seed)


def calibrate_simulation(
    simulation: Simulation, arm: SafeArm, seed: int = 1, progress: Callable[[str, int, int], None] = lambda *_: None
) -> Calibration:
    """Leaves the fiducials stuck on, and the pieces where they were. Raises `CalibrationRefused` if not verified."""
    outcome = calibrate(simulation.rig, arm, simulation.camera, simulated_operator(simulation, seed), progress=progress)
    if outcome.shortfall:
        raise CalibrationRefused(outcome.shortfall)
    return outcome.calibration


def true_errors(
    simulation: Simulation, arm: SafeArm, calibration: Calibration, seed: int = 1, moves: int = MOVES
) -> dict[str, Any]:
    """`placement_error_mm` and `placement_error_deg`, as the simulator measures them."""
    placer = _Placer(Station(simulation.rig, arm, simulation.camera, calibration), seed)
    return placement_errors(simulation.rig, simulated_operator(simulation, seed), placer, seed, moves)


class _Placer:
    """Implements `Placer`. Like the cell, it sees each piece at some offset from the centre of the picture."""

    def __init__(self, station: Station, seed: int) -> None:
        self._station, self._rng = station, np.random.default_rng(seed)
        self._piece: CalibrationPiece | None = None
        self._goal = Pose(0j, 1 + 0j)

    def home(self) -> None:
        self._station.home()

    def reaches(self, point: complex) -> bool:
        return self._station.positioner.reaches(self._station.calibration.table_to_arm(point), _REACH_MARGIN_MM)

    def note_goal(self, near: complex) -> None:
        self._goal = self._find(near)[1]

    def put_back(self, near: complex) -> bool:
        piece, pose = self._find(near)
        return piece.move(pose, self._goal)

    def _find(self, near: complex) -> tuple[CalibrationPiece, Pose]:
        self._piece = self._piece or CalibrationPiece(self._station, near)
        return self._piece, self._piece.look(near, complex(*self._rng.uniform(-0.5, 0.5, 2)))[0]
