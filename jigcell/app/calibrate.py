"""`calibrate`: what it reads, writes and reports, for a real rig or a simulated one."""

import urllib.request
from collections.abc import Collection
from contextlib import closing
from dataclasses import asdict, replace
from http.client import HTTPException
from pathlib import Path
from typing import cast

from jigcell.app.assembly import closing_arm
from jigcell.app.frontend import Frontend
from jigcell.app.options import Mount, WorldOptions
from jigcell.app.recalibrate import recalibrate_rig
from jigcell.app.results import CalibrationResult, WorldReport
from jigcell.app.world import make_world, simulated_operator, true_errors
from jigcell.calibration import Calibration, save_calibration
from jigcell.calibration.boards import PAPERS_MM, target_pdf
from jigcell.calibration.evidence import Draft
from jigcell.calibration.model import pair
from jigcell.calibration.procedure import RIG_STEPS, CalibrationOutcome, calibrate, check_plan, new_draft, with_step
from jigcell.calibration.session import OperatorCallback
from jigcell.calibration.steps.camera import lens_from_photos
from jigcell.calibration.steps.verify import residuals_png
from jigcell.calibration.storage import check_replaceable, draft_path, load_draft, save_draft
from jigcell.config import InputError, Rig, load_rig
from jigcell.config.calibration import SetupRequest, Step, TaskReply, TaskRequest
from jigcell.config.files import FORMAT, write_atomically, write_json
from jigcell.drivers import Camera, RigFault, SafeArm, Stopped, open_arm, open_camera
from jigcell.outputs import CALIBRATE, TARGETS, VERIFICATION
from jigcell.ownership import OutputFolder, output_folder
from jigcell.vision.files import list_pages, read_photo

MAX_PHOTOS = 60
"""A round limit that catches the wrong folder. A few photos are enough to fit a lens."""
_OPERATOR_TIMEOUT_S = 30.0
"""Generous: the emulator's operator answers at once."""


def calibrate_rig(
    out: Path | None,
    steps: set[Step],
    photos: Path | None,
    sim: bool,
    options: WorldOptions,
    frontend: Frontend,
    *,
    in_place: bool = False,
) -> CalibrationResult:
    """Do those steps on the rig in `options.rig`. With `sim`, do them on the simulated rig that `options` describe.

    With `in_place`, measure only a bumped camera's new pose, and leave the table as it is.
    """
    if in_place and (out or photos or sim or steps != set(Step) or not options.rig):
        raise InputError(
            "--in-place needs the rig file, and nothing else. Leave out --step, --photos, --sim and --out."
        )
    if not (options.rig or sim or steps == {Step.TARGET}):
        raise InputError("Name the rig file, or add --sim for a simulated rig.")
    if photos and Step.LENS not in steps:
        raise InputError("--photos is for the lens. Add --step lens, or leave it out.")
    if not sim and options != WorldOptions(rig=options.rig):
        raise InputError("--size, --cut, --seed, --protocol, --camera and --world describe a simulated rig. Add --sim.")
    try:
        if sim:
            return _calibrate_simulated(options, out, steps, photos, frontend)
        if options.rig and in_place:
            return recalibrate_rig(options.rig, frontend)
        if options.rig:
            return _calibrate_real(options.rig, out, steps, photos, frontend)
        folder = output_folder(out, "calibrate", frontend.say)
        with OutputFolder(folder, CALIBRATE).writing(TARGETS):
            _write_targets(folder, frontend)
        return CalibrationResult("complete", folder)
    except (RigFault, Stopped) as error:
        error.add_note("Any earlier calibration stays.")
        raise
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Give another folder with --out.") from error


def _calibrate_real(
    rig_file: Path, out: Path | None, steps: set[Step], photos: Path | None, frontend: Frontend
) -> CalibrationResult:
    rig = load_rig(rig_file)
    folder = output_folder(out, "calibrate", frontend.say)
    job = CalibrationJob(rig, rig_file.parent / rig.calibration, folder, steps, frontend)
    with OutputFolder(folder, CALIBRATE).writing(job.result_names(), [rig_file, photos]):
        job.do_steps_without_rig(photos)
        if not job.steps_left:
            return job.finish(None)
        url = rig.calibrating.operator_url
        operator = RemoteOperator(url) if url else frontend.calibration_operator(rig, folder)
        if operator is None:
            raise InputError("Calibration needs a person to lay the target down. Pass operator=, or use the command.")
        with (
            closing_arm(open_arm(rig, driver=frontend.extensions.driver)) as arm,
            closing(open_camera(rig, frontend.warn)) as camera,
        ):
            return job.finish(job.measure(arm, camera, operator))


def _calibrate_simulated(
    options: WorldOptions, out: Path | None, steps: set[Step], photos: Path | None, frontend: Frontend
) -> CalibrationResult:
    any_size = options.table_suits_puzzle and options.camera is not Mount.FIXED
    world = make_world(options if any_size else options.small_by_default())
    folder = output_folder(out, "calibrate", frontend.say)
    names = {path.name for path in folder.iterdir()}
    # A real rig's calibration is also written by calibrate, but must not be replaced by a simulated one.
    if names & {"rig.yaml", "summary.json"} or ("calibration.json" in names and "world.json" not in names):
        raise InputError(f"{folder} holds a rig or a run, whose files this would replace. Give another with --out.")
    with OutputFolder(folder, CALIBRATE).writing(inputs=[*options.input_files, photos]):
        job = CalibrationJob(world.rig, folder / "calibration.json", folder, steps, frontend)
        job.do_steps_without_rig(photos)
        if not job.steps_left:
            return job.finish(None)
        with closing_arm(open_arm(world.rig, world.port, world.clock, frontend.extensions.driver)) as arm:
            try:
                outcome = job.measure(arm, world.camera, simulated_operator(world, world.seed))
            finally:  # A refused calibration has moved the arm too.
                write_json(folder / "world.json", world.world_report())
            result, report = job.finish(outcome), world.world_report()
            if outcome.trials:
                with frontend.controlling(arm):
                    report |= true_errors(world, arm, outcome.calibration, world.seed)
                mm, deg = report["placement_error_mm"], report["placement_error_deg"]
                frontend.say(
                    f"True error over {mm['moves']} moves: p95 {mm['p95']:.3f} mm and {deg['p95']:.2f} degrees, "
                    f"max {mm['max']:.3f} mm"
                )
        write_json(folder / "world.json", report)
    return replace(result, world=cast(WorldReport, {"format": FORMAT, **report}))


class RemoteOperator:
    """Sends calibration's manual tasks to the simulated operator inside `jigcell emulate`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __call__(self, request: TaskRequest | SetupRequest) -> TaskReply:
        post = urllib.request.Request(
            self._url, request.model_dump_json().encode(), {"Content-Type": "application/json"}
        )
        try:
            with self._opener.open(post, timeout=_OPERATOR_TIMEOUT_S) as answer:
                return TaskReply.model_validate_json(answer.read(10_000))
        except (OSError, HTTPException, ValueError):
            raise RigFault(
                f"No operator answers at {self._url}. Start jigcell emulate again, or take calibrating.operator_url "
                "out of the rig file."
            ) from None


def _write_targets(folder: Path, frontend: Frontend) -> None:
    for paper in PAPERS_MM:
        write_atomically(folder / f"target-{paper}.pdf", target_pdf(paper))
    frontend.say(f"Wrote {folder / 'target-a4.pdf'} and target-letter.pdf")


class CalibrationJob:
    """Does the steps on one rig. `path` is the calibration that runs use, and only a verified one replaces it."""

    def __init__(self, rig: Rig, path: Path, folder: Path, steps: Collection[Step], frontend: Frontend) -> None:
        self.steps_left = [step for step in RIG_STEPS if step in steps]
        self._rig, self._path, self._folder = rig, path, folder
        self._asked, self._frontend = set(steps), frontend
        if not path.parent.is_dir() or path.is_dir():
            raise InputError(f"The calibration cannot be saved as {path}. Correct calibration in the rig file.")
        if self.steps_left:
            check_replaceable(path)
        continues = 0 < len(self.steps_left) < len(RIG_STEPS) and draft_path(path).exists()
        self._draft = load_draft(draft_path(path), rig) if continues else new_draft(rig)
        check_plan(rig, self._draft, self.steps_left)

    def result_names(self) -> list[str]:
        """What these steps write in the results folder, apart from the rig's own calibration and its draft."""
        names = [*TARGETS] if Step.TARGET in self._asked else []
        if Step.VERIFY in self._asked:
            names += VERIFICATION
            if (self._folder / "calibration.json").resolve() != self._path.resolve():
                names.append("calibration.json")
        return names

    def do_steps_without_rig(self, photos: Path | None) -> None:
        if Step.TARGET in self._asked:
            _write_targets(self._folder, self._frontend)
        if photos:
            self._fit_photos(photos)

    def _fit_photos(self, folder: Path) -> None:
        photos = list_pages([folder], self._frontend.warn)
        if len(photos) > MAX_PHOTOS:
            raise InputError(f"{folder} holds {len(photos)} photos, and the limit is {MAX_PHOTOS}. Five will do.")
        images = ((photo.label(str(photo.path)), read_photo(photo.path, photo.index)) for photo in photos)
        draft = lens_from_photos(self._rig, self._draft, images, self._frontend.warn)
        self._frontend.say(f"The target was found in {len(draft.evidence.lens)} of {len(photos)} photos.")
        self._save_draft(Step.LENS, Draft(with_step(draft.calibration, Step.LENS), draft.evidence))
        self.steps_left.remove(Step.LENS)

    def measure(self, arm: SafeArm, camera: Camera, operator: OperatorCallback) -> CalibrationOutcome:
        with self._frontend.controlling(arm):
            return calibrate(
                self._rig,
                arm,
                camera,
                operator,
                draft=self._draft,
                steps=self.steps_left,
                keep=self._save_draft,
                progress=self._frontend.progress,
            )

    def finish(self, outcome: CalibrationOutcome | None) -> CalibrationResult:
        if self._asked == {Step.TARGET}:
            return CalibrationResult("complete", self._folder)
        if outcome is None or not outcome.calibration.accuracy:
            left = " ".join(f"--step {step}" for step in RIG_STEPS if step not in self._draft.calibration.steps)
            self._frontend.say(
                f"Saved in {draft_path(self._path)}. Runs use it only once it is verified: go on with {left}"
            )
            return CalibrationResult("complete", self._folder)
        calibration, accuracy = outcome.calibration, outcome.calibration.accuracy
        if not outcome.shortfall:
            save_calibration(calibration, self._path)
            save_calibration(calibration, self._folder / "calibration.json")
        trials = [
            {"goal_mm": pair(trial.goal), "miss_mm": pair(trial.miss_mm), "miss_deg": trial.miss_deg}
            for trial in outcome.trials
        ]
        report = {"format": FORMAT, "passed": not outcome.shortfall, **asdict(accuracy), "trials": trials}
        write_json(self._folder / "verification.json", report)
        write_atomically(self._folder / "residuals.png", residuals_png(self._rig, calibration, outcome.trials))
        self._frontend.say(
            f"Placing error over {accuracy.moves} moves: p95 {accuracy.p95_mm:.3f} mm and {accuracy.p95_deg:.2f} "
            f"degrees, max {accuracy.max_mm:.3f} mm. See {self._folder / 'residuals.png'}"
        )
        if outcome.shortfall:
            self._frontend.warn(f"{outcome.shortfall} Nothing was saved as {self._path}.")
            return CalibrationResult("incomplete", self._folder, None, report, outcome.shortfall)
        self._frontend.say(f"Verified, and saved as {self._path}")
        return CalibrationResult("complete", self._folder, self._path, report)

    def _save_draft(self, step: Step, draft: Draft) -> None:
        save_draft(draft, draft_path(self._path))
        self._draft = draft
        self._frontend.say(f"  {_findings(draft.calibration)[step]}")
        if step is Step.NOZZLE:
            for key in ("grip_s", "release_s"):
                if (needed_s := getattr(draft.calibration, key)) > (given_s := getattr(self._rig.vacuum, key)):
                    self._frontend.say(
                        f"  vacuum.{key} in the rig file, {given_s:.3g} s, is too short. Runs will wait {needed_s:g} s."
                    )


def _findings(c: Calibration) -> dict[Step, str]:
    lens, references = c.lens, c.references
    scatter_mm, repeats_mm = (references.scatter_mm, references.repeatability_mm) if references else (0, 0)
    return {
        Step.LENS: f"lens: {lens.px_per_mm:.2f} px/mm, tilt {abs(complex(*lens.tilt_deg)):.1f} degrees, "
        f"radial distortion {lens.radial[0]:+.3f}",
        Step.AXES: f"axes: the picture is turned {lens.roll_deg:.1f} degrees{', and mirrored' * lens.mirrored}",
        Step.FIDUCIALS: f"fiducials: homing scatters by {scatter_mm:.2f} mm, and arriving by {repeats_mm:.3f} mm",
        Step.TABLE: f"table: on average at z {c.datum_z_mm + c.surface.terms_mm[0]:.2f}",
        Step.NOZZLE: f"nozzle: camera at x {c.camera_mm[0]:.2f}, y {c.camera_mm[1]:.2f}; runout "
        f"{abs(complex(*c.runout_mm)):.2f} mm; pieces {c.thickness_mm:.2f} mm thick; axes {c.axis_scale[0] - 1:+.2%} "
        f"and {c.axis_scale[1] - 1:+.2%} long, {c.squareness_deg:+.2f} degrees out of square",
        Step.BACKLASH: f"backlash: {c.backlash_mm[0]:.2f} mm in x, {c.backlash_mm[1]:.2f} mm in y, "
        f"{c.backlash_deg:.2f} degrees",
    }
