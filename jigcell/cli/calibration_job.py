"""One run of `jigcell calibrate`: what it reads, writes and says."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from jigcell.calibration import Calibration, save_calibration
from jigcell.calibration.boards import PAPERS_MM, target_pdf
from jigcell.calibration.evidence import Draft
from jigcell.calibration.picture import residuals_png
from jigcell.calibration.points import pair
from jigcell.calibration.procedure import RIG_STEPS, CalibrationOutcome, calibrate, check_plan, new_draft, with_step
from jigcell.calibration.session import Operator
from jigcell.calibration.steps.lens import lens_from_photos
from jigcell.calibration.storage import check_replaceable, draft_path, load_draft, save_draft
from jigcell.cli.terminal import Exit, complain, say
from jigcell.config import InputError, Rig
from jigcell.config.calibration import Step
from jigcell.config.files import write_atomically, write_json
from jigcell.drivers import Camera, SafeArm, obey_signals
from jigcell.outputs import TARGETS, VERIFICATION
from jigcell.vision.files import list_pages, read_photo

MOST_PHOTOS = 60


def write_targets(folder: Path) -> None:
    for paper in PAPERS_MM:
        write_atomically(folder / f"target-{paper}.pdf", target_pdf(paper))
    say(f"Wrote {folder / 'target-a4.pdf'} and target-letter.pdf")


class Job:
    """`path` is the calibration that runs use. Only a proof that passes replaces it."""

    def __init__(self, rig: Rig, path: Path, folder: Path, steps: Collection[Step]) -> None:
        self.steps = [step for step in RIG_STEPS if step in steps]
        """Those still to do."""
        self._rig, self._path, self._folder, self._asked, self._stage = rig, path, folder, set(steps), ""
        if not path.parent.is_dir() or path.is_dir():
            raise InputError(f"The calibration cannot be saved as {path}. Correct calibration in the rig file.")
        if self.steps:
            check_replaceable(path)
        goes_on = 0 < len(self.steps) < len(RIG_STEPS) and draft_path(path).exists()
        self._draft = load_draft(draft_path(path), rig) if goes_on else new_draft(rig)
        check_plan(rig, self._draft, self.steps)

    def result_names(self) -> list[str]:
        """What these steps write in the results folder, apart from the rig's own calibration and its draft."""
        names = [*TARGETS] if Step.TARGET in self._asked else []
        if Step.VERIFY in self._asked:
            names += VERIFICATION
            if (self._folder / "calibration.json").resolve() != self._path.resolve():
                names.append("calibration.json")
        return names

    def do_without_rig(self, photos: Path | None) -> None:
        if Step.TARGET in self._asked:
            write_targets(self._folder)
        if photos:
            self._fit_photos(photos)

    def _fit_photos(self, folder: Path) -> None:
        photos = list_pages([folder], complain)
        if len(photos) > MOST_PHOTOS:
            raise InputError(f"{folder} holds {len(photos)} photos, and the limit is {MOST_PHOTOS}. Five will do.")
        images = ((photo.label(str(photo.path)), read_photo(photo.path, photo.index)) for photo in photos)
        draft = lens_from_photos(self._rig, self._draft, images, complain)
        say(f"The target was found in {len(draft.evidence.lens)} of {len(photos)} photos.")
        self._keep(Step.LENS, Draft(with_step(draft.calibration, Step.LENS), draft.evidence))
        self.steps.remove(Step.LENS)

    def measure(self, arm: SafeArm, camera: Camera, operator: Operator) -> CalibrationOutcome:
        with obey_signals(arm):
            return calibrate(
                self._rig,
                arm,
                camera,
                operator,
                draft=self._draft,
                steps=self.steps,
                keep=self._keep,
                progress=self._announce,
            )

    def conclude(self, outcome: CalibrationOutcome | None) -> Exit:
        if self._asked == {Step.TARGET}:
            return Exit.DONE
        if outcome is None or not outcome.calibration.accuracy:
            left = " ".join(f"--step {step}" for step in RIG_STEPS if step not in self._draft.calibration.steps)
            say(f"Saved in {draft_path(self._path)}. Runs use it only once it is verified: go on with {left}")
            return Exit.DONE
        calibration, accuracy = outcome.calibration, outcome.calibration.accuracy
        if not outcome.shortfall:
            save_calibration(calibration, self._path)
            save_calibration(calibration, self._folder / "calibration.json")
        trials = [
            {"goal_mm": pair(trial.goal), "miss_mm": pair(trial.miss_mm), "miss_deg": trial.miss_deg}
            for trial in outcome.trials
        ]
        report = {"passed": not outcome.shortfall, **asdict(accuracy), "trials": trials}
        write_json(self._folder / "verification.json", report)
        write_atomically(self._folder / "residuals.png", residuals_png(self._rig, calibration, outcome.trials))
        say(
            f"Placing error over {accuracy.moves} moves: p95 {accuracy.p95_mm:.3f} mm and {accuracy.p95_deg:.2f} "
            f"degrees, max {accuracy.max_mm:.3f} mm. See {self._folder / 'residuals.png'}"
        )
        if outcome.shortfall:
            complain(f"{outcome.shortfall} Nothing was saved as {self._path}.")
            return Exit.INCOMPLETE
        say(f"Verified, and saved as {self._path}")
        return Exit.DONE

    def _keep(self, step: Step, draft: Draft) -> None:
        save_draft(draft, draft_path(self._path))
        self._draft = draft
        say(f"  {_findings(draft.calibration)[step]}")

    def _announce(self, stage: str, _done: int, _total: int) -> None:
        """Plain lines, because a progress bar would draw over the questions to the operator."""
        if stage != self._stage:
            say(stage)
        self._stage = stage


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
