"""The API's five functions. Each keyword is the command's flag of that name, and has the same default.

Each function begins by checking `locals()`, which at that point holds exactly its arguments.
"""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import TypedDict, Unpack, overload

from pydantic import TypeAdapter

from jigcell.api.arguments import Arguments, BoxArguments
from jigcell.api.callbacks import calling_back
from jigcell.api.solution import SolveResult
from jigcell.app import planning, runs
from jigcell.app.calibrate import calibrate_rig
from jigcell.app.options import DEFAULT_NOISE_MM, DEFAULT_PITCH_MM
from jigcell.app.planning import TablePlan
from jigcell.app.results import CalibrationResult, RunResult, SimulationResult, SweepResult
from jigcell.app.solve import read_photos, solve, solve_into
from jigcell.app.sweep import simulate_one, sweep
from jigcell.config import InputError
from jigcell.config.calibration import Step, TaskReply, TaskRequest
from jigcell.drivers.registry import DriverFactory
from jigcell.events import Event, LoadAnswer, LoadRequested
from jigcell.manipulation.verdict_rule import VerdictRule
from jigcell.matching import Matcher
from jigcell.ownership import output_folder

AnyPath = str | PathLike[str]
Size = tuple[int, int] | str
Lengths = tuple[float, float] | str
NextLoad = Callable[[LoadRequested], LoadAnswer]
OnEvent = Callable[[Event], object]


class _SimulateKeywords(TypedDict, total=False):
    """Lets a type checker see that only `seeds=` makes `simulate` return a sweep."""

    out: AnyPath | None
    junit: AnyPath | None
    size: Size | Sequence[Size] | None
    cut: AnyPath | Iterable[AnyPath] | None
    seed: int
    outline_noise: float
    protocol: str
    camera: str | None
    rig: AnyPath | None
    world: AnyPath
    picture: AnyPath | None
    pitch: float
    table: Lengths | None
    faults: float
    fault_kinds: str | Iterable[str] | None
    touching: int | None
    face_down: int
    missing: int
    policy: str
    no_feedback: bool
    no_withdrawal: bool
    no_calibration: bool
    console: bool
    speed: float | None
    host: str | None
    port: int | None
    on_event: OnEvent | None
    matcher: Matcher | None
    verdict_rule: VerdictRule | None


@overload
def simulate(*, seeds: None = None, **keywords: Unpack[_SimulateKeywords]) -> SimulationResult: ...
@overload
def simulate(*, seeds: Iterable[int] | str, **keywords: Unpack[_SimulateKeywords]) -> SweepResult: ...
def simulate(
    *,
    seeds: Iterable[int] | str | None = None,
    out: AnyPath | None = None,
    junit: AnyPath | None = None,
    size: Size | Sequence[Size] | None = None,
    cut: AnyPath | Iterable[AnyPath] | None = None,
    seed: int = 1,
    outline_noise: float = DEFAULT_NOISE_MM,
    protocol: str = "grbl",
    camera: str | None = None,
    rig: AnyPath | None = None,
    world: AnyPath = "ideal",
    picture: AnyPath | None = None,
    pitch: float = DEFAULT_PITCH_MM,
    table: Lengths | None = None,
    faults: float = 0.0,
    fault_kinds: str | Iterable[str] | None = None,
    touching: int | None = None,
    face_down: int = 0,
    missing: int = 0,
    policy: str = "beliefs",
    no_feedback: bool = False,
    no_withdrawal: bool = False,
    no_calibration: bool = False,
    console: bool = False,
    speed: float | None = None,
    host: str | None = None,
    port: int | None = None,
    on_event: OnEvent | None = None,
    matcher: Matcher | None = None,
    verdict_rule: VerdictRule | None = None,
) -> SimulationResult | SweepResult:
    """Calibrate a simulated rig, and let the cell assemble a puzzle on it. `on_event` gets the journal's events.

    With `seeds`, run each seed in a worker process and in `out/seed-N`. `on_event` then gets only `StageProgress`.
    """
    given = Arguments.checked(locals())
    with calling_back(given, with_progress=given.seeds is not None) as frontend:
        if given.seeds is None:
            return simulate_one(given.out, given.junit, given.world_options(), given.trial(), given.view(), frontend)
        return sweep(given.seeds, given.out, given.junit, given.world_options(), given.trial(), given.view(), frontend)


def solve_photos(
    paths: AnyPath | Iterable[AnyPath],
    *,
    out: AnyPath | None = None,
    metric: str = "auto",
    strategy: str = "beam",
    positions: AnyPath | None = None,
    lid: AnyPath | None = None,
    size: Size | None = None,
    pieces: int | None = None,
    on_event: OnEvent | None = None,
    matcher: Matcher | None = None,
) -> SolveResult:
    """Solve a puzzle from photos or scans of its pieces, or folders of them. Nothing is written without `out`."""
    given = BoxArguments.checked(locals())
    with calling_back(given, with_progress=True) as frontend:
        box = given.box()
        if given.out is None:
            photos = read_photos(given.paths, given.positions, frontend, box)
            solved = solve(photos, given.metric, given.strategy, frontend)
        else:
            folder = output_folder(given.out, "solve", frontend.say)
            solved = solve_into(folder, given.paths, given.positions, given.metric, given.strategy, frontend, box)
    return TypeAdapter(SolveResult).validate_python({**solved.to_json(), "folder": given.out})


def calibrate(
    rig: AnyPath | None = None,
    *,
    out: AnyPath | None = None,
    step: str | Iterable[str] | None = None,
    photos: AnyPath | None = None,
    sim: bool = False,
    size: Size | Sequence[Size] | None = None,
    cut: AnyPath | Iterable[AnyPath] | None = None,
    seed: int = 1,
    protocol: str = "grbl",
    camera: str | None = None,
    world: AnyPath = "ideal",
    on_event: OnEvent | None = None,
    driver: DriverFactory | None = None,
    operator: Callable[[TaskRequest], TaskReply | None] | None = None,
    in_place: bool = False,
) -> CalibrationResult:
    """Calibrate the rig that a rig file describes, or with `sim=True` a simulated one.

    On a real rig, `operator` is called for each manual task, and must return only when all hands are clear.
    """
    given = Arguments.checked(locals())
    with calling_back(given, with_progress=True) as frontend:
        return calibrate_rig(
            given.out,
            set(given.step or Step),
            given.photos,
            given.sim,
            given.world_options(),
            frontend,
            in_place=given.in_place,
        )


def run(
    rig: AnyPath,
    *,
    out: AnyPath | None = None,
    lid: AnyPath | None = None,
    size: Size | None = None,
    pieces: int | None = None,
    policy: str = "beliefs",
    console: bool = False,
    host: str | None = None,
    port: int | None = None,
    on_event: OnEvent | None = None,
    matcher: Matcher | None = None,
    verdict_rule: VerdictRule | None = None,
    driver: DriverFactory | None = None,
    loads: bool = False,
    supply: NextLoad | None = None,
) -> RunResult:
    """Assemble the pieces that lie in a calibrated rig's supply area. `on_event` gets the journal's events.

    With `loads`, the table holds only part of the box, and `supply` or the console is asked for each further load.
    """
    given = BoxArguments.checked(locals())
    if given.rig is None:
        raise InputError("rig=None cannot be used. Give the path of a rig file.")
    with calling_back(given, with_progress=False) as frontend:
        return runs.run(given.rig, given.out, given.view(), frontend, given.box(), given.policy, given.loads)


def plan(rig: AnyPath, *, pieces: int, puzzle: Lengths) -> TablePlan:
    """Whether a puzzle of so many pieces and that finished size fits a rig, in how many loads, and in what time."""
    given = Arguments.checked(locals())
    if given.rig is None or given.pieces is None or given.puzzle is None:
        raise InputError("None cannot be used. Give the rig file, the count of pieces and the puzzle's size.")
    with calling_back(given, with_progress=False):
        return planning.plan(given.rig, given.pieces, given.puzzle)


def resume(
    folder: AnyPath,
    *,
    rig: AnyPath | None = None,
    console: bool = False,
    speed: float | None = None,
    host: str | None = None,
    port: int | None = None,
    on_event: OnEvent | None = None,
    matcher: Matcher | None = None,
    verdict_rule: VerdictRule | None = None,
    driver: DriverFactory | None = None,
    supply: NextLoad | None = None,
) -> RunResult:
    """Continue a run that was stopped, killed or left incomplete. A simulated one gives a `SimulationResult`.

    The folder does not store `matcher`, `verdict_rule`, `driver` or `supply`, so pass them again.
    """
    given = Arguments.checked(locals())
    with calling_back(given, with_progress=False) as frontend:
        return runs.resume(given.folder, given.rig, given.view(), frontend)
