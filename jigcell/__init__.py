"""Photographs jigsaw pieces, works out the puzzle and drives the arm. See docs/python.md.

`__all__` is the whole public interface. Its names load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AnswerUndone",
    "Arm",
    "ArmPose",
    "Board",
    "CalibrationRefused",
    "CalibrationResult",
    "CellStarted",
    "Check",
    "DriverFactory",
    "Event",
    "FaultNoticed",
    "Held",
    "InputError",
    "Inspected",
    "Island",
    "IslandPiece",
    "Jogged",
    "LidUse",
    "LikelyCause",
    "Link",
    "LoadAnswered",
    "LoadRequested",
    "MarkUndone",
    "Matcher",
    "Matches",
    "NeedsOperator",
    "Notice",
    "ObstaclesSeen",
    "OperatorTask",
    "Paused",
    "PhotosTaken",
    "PictureTurned",
    "PieceChosen",
    "PieceEvent",
    "PieceFound",
    "PieceLocated",
    "PieceLost",
    "PieceMoving",
    "PieceSetAside",
    "PieceStacked",
    "PieceUnlocated",
    "PlanRevised",
    "Pose",
    "PuzzleSize",
    "QuestionAsked",
    "RejectedObject",
    "RepeatedPhoto",
    "RepeatedPiece",
    "Rig",
    "RigFault",
    "RunResult",
    "RunResumed",
    "RunStarted",
    "SeamMeasurement",
    "SeatingLearnt",
    "SectionMoved",
    "SidesMatched",
    "SimulationResult",
    "SolveResult",
    "SolvedPiece",
    "SolvedSlot",
    "StageProgress",
    "StateEntered",
    "StepAnswered",
    "Stopped",
    "Summary",
    "SweepResult",
    "TablePlan",
    "TaskReply",
    "TaskRequest",
    "Unpaused",
    "Verdict",
    "VerdictEvent",
    "VerdictGiven",
    "VerdictOverruled",
    "VerdictRule",
    "Warned",
    "WorldReport",
    "calibrate",
    "default_verdict_rule",
    "load_rig",
    "plan",
    "resume",
    "run",
    "simulate",
    "solve_photos",
]

if TYPE_CHECKING:
    from jigcell.api.callbacks import Notice, StageProgress
    from jigcell.api.functions import calibrate, plan, resume, run, simulate, solve_photos
    from jigcell.api.solution import (
        Island,
        IslandPiece,
        LidUse,
        LikelyCause,
        PuzzleSize,
        RejectedObject,
        RepeatedPhoto,
        RepeatedPiece,
        SolvedPiece,
        SolvedSlot,
        SolveResult,
    )
    from jigcell.app.planning import TablePlan
    from jigcell.app.results import CalibrationResult, RunResult, SimulationResult, Summary, SweepResult, WorldReport
    from jigcell.calibration import CalibrationRefused
    from jigcell.config import InputError, Rig, load_rig
    from jigcell.config.calibration import OperatorTask, TaskReply, TaskRequest
    from jigcell.drivers import Arm, ArmPose, Check, Link, NeedsOperator, RigFault, Stopped
    from jigcell.drivers.errors import Held
    from jigcell.drivers.registry import DriverFactory
    from jigcell.events import (
        AnswerUndone,
        CellStarted,
        Event,
        FaultNoticed,
        Inspected,
        Jogged,
        LoadAnswered,
        LoadRequested,
        MarkUndone,
        ObstaclesSeen,
        Paused,
        PhotosTaken,
        PictureTurned,
        PieceChosen,
        PieceEvent,
        PieceFound,
        PieceLocated,
        PieceLost,
        PieceMoving,
        PieceSetAside,
        PieceStacked,
        PieceUnlocated,
        PlanRevised,
        QuestionAsked,
        RunResumed,
        RunStarted,
        SeatingLearnt,
        SectionMoved,
        SidesMatched,
        StateEntered,
        StepAnswered,
        Unpaused,
        VerdictEvent,
        VerdictGiven,
        VerdictOverruled,
        Warned,
    )
    from jigcell.geometry import Pose
    from jigcell.manipulation.verdict_rule import SeamMeasurement, VerdictRule, default_verdict_rule
    from jigcell.matching import Matcher, Matches
    from jigcell.sim.firmware import Board
    from jigcell.solver import Verdict
else:
    # The modules that are searched for a name, the quickest to import first.
    _MODULES = (
        "config",
        "config.calibration",
        "drivers",
        "drivers.errors",
        "drivers.registry",
        "geometry",
        "app.results",
        "api.solution",
        "events",
        "matching",
        "calibration",
        "manipulation.verdict_rule",
        "sim.firmware",
        "api.callbacks",
        "api.functions",
    )

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'jigcell' has no attribute {name!r}")
        modules = (import_module(f"jigcell.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return __all__
