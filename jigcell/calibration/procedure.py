"""Runs the calibration's steps in order, and judges the verification."""

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from jigcell.calibration.evidence import Draft, Evidence
from jigcell.calibration.model import Calibration
from jigcell.calibration.session import CalibrationSession, OperatorCallback, ProgressCallback
from jigcell.calibration.station import Station
from jigcell.calibration.steps.camera import measure_axes, measure_lens
from jigcell.calibration.steps.nozzle import measure_backlash, measure_nozzle
from jigcell.calibration.steps.table import measure_fiducials, measure_table
from jigcell.calibration.steps.verify import VerificationMove, accuracy_of, verify
from jigcell.config import InputError, Rig
from jigcell.config.calibration import FIDUCIALS_APART_MM, OperatorTask, Step
from jigcell.drivers import Camera, SafeArm

_MEASURE = {
    Step.LENS: measure_lens,
    Step.AXES: measure_axes,
    Step.FIDUCIALS: measure_fiducials,
    Step.TABLE: measure_table,
    Step.NOZZLE: measure_nozzle,
    Step.BACKLASH: measure_backlash,
}
RIG_STEPS = (*_MEASURE, Step.VERIFY)
"""The steps that use the rig."""


@dataclass(frozen=True)
class CalibrationOutcome:
    calibration: Calibration
    trials: list[VerificationMove]
    """The verification's moves; empty if that step was not run."""
    shortfall: str | None
    """Why the verification failed, with the remedy."""


def new_draft(rig: Rig) -> Draft:
    return Draft(Calibration.nominal(rig), Evidence())


def check_plan(rig: Rig, draft: Draft, steps: Collection[Step]) -> None:
    """Before anything moves, refuse a rig with too few fiducials, or a step whose earlier steps are missing."""
    fiducials = [complex(*at) for at in rig.table.fiducials_mm]
    nearest_mm = min((abs(a - b) for a, b in itertools.combinations(fiducials, 2)), default=0.0)
    if Step.FIDUCIALS in steps and nearest_mm < FIDUCIALS_APART_MM:
        raise InputError(
            f"Calibration needs two or more fiducials, at least {FIDUCIALS_APART_MM:.0f} mm apart. "
            "List their places under table.fiducials_mm in the rig file."
        )
    done = set(draft.calibration.steps)
    for step in (step for step in RIG_STEPS if step in steps):
        if missing := [before for before in RIG_STEPS[: RIG_STEPS.index(step)] if before not in done]:
            raise InputError(f"The step {step} needs {', '.join(missing)} first. Name those too, or leave out --step.")
        done = set(_steps_after(step, done))


def calibrate(
    rig: Rig,
    arm: SafeArm,
    camera: Camera,
    operator: OperatorCallback,
    *,
    draft: Draft | None = None,
    steps: Collection[Step] = RIG_STEPS,
    keep: Callable[[Step, Draft], None] = lambda *_: None,
    progress: ProgressCallback = lambda *_: None,
) -> CalibrationOutcome:
    """Do those steps, starting from the draft. `keep` is called after each with the new draft, to save it."""
    draft = draft or new_draft(rig)
    check_plan(rig, draft, steps)
    session = CalibrationSession(Station(rig, arm, camera, draft.calibration), draft.evidence, operator, progress)
    if Step.FIDUCIALS in steps:
        # New fiducials mean a new origin, which invalidates what was measured from the old one.
        session.calibration = replace(session.calibration, references=None)
        session.evidence = Evidence(draft.evidence.lens, draft.evidence.axes)
    session.ask(OperatorTask.PREPARE)
    try:
        session.station.home()
        for step in (step for step in _MEASURE if step in steps):
            if step not in (Step.LENS, Step.AXES):
                session.take_target_away()
            _MEASURE[step](session)
            session.calibration = with_step(session.calibration, step)
            keep(step, Draft(session.calibration, session.evidence))
        session.take_target_away()
        trials = verify(session) if Step.VERIFY in steps else []
        arm.rise()
    finally:
        session.ask(OperatorTask.FINISH)
    if not trials:
        return CalibrationOutcome(session.calibration, trials, None)
    calibration = replace(with_step(session.calibration, Step.VERIFY), accuracy=accuracy_of(trials))
    return CalibrationOutcome(calibration, trials, _shortfall(rig, calibration))


def with_step(calibration: Calibration, step: Step) -> Calibration:
    """Record that a step is done. Any step makes the calibration unverified again."""
    return replace(calibration, steps=_steps_after(step, calibration.steps), accuracy=None)


def _steps_after(step: Step, done: Collection[Step]) -> tuple[Step, ...]:
    invalidated = RIG_STEPS[RIG_STEPS.index(step) :] if step is Step.FIDUCIALS else (Step.VERIFY,)
    return tuple(each for each in RIG_STEPS if each is step or (each in done and each not in invalidated))


def _shortfall(rig: Rig, calibration: Calibration) -> str | None:
    accuracy, limits = calibration.accuracy, rig.calibrating
    assert accuracy
    assert calibration.references
    if accuracy.p95_mm <= limits.tolerance_mm and accuracy.p95_deg <= limits.tolerance_deg:
        return None
    return (
        f"The trial moves missed by {accuracy.p95_mm:.2f} mm and {accuracy.p95_deg:.2f} degrees, and the limits are "
        f"{limits.tolerance_mm:g} and {limits.tolerance_deg:g}. The arm's own scatter accounts for about "
        f"{3.5 * calibration.references.repeatability_mm:.2f} mm. Tighten the machine and slow it down, or raise "
        "calibrating.tolerance_mm and tolerance_deg."
    )
