"""The last steps: calibration, as `jigcell calibrate` does it, and a test placement."""

from contextlib import suppress

from jigcell.app.calibrate import CalibrationJob
from jigcell.app.frontend import Frontend
from jigcell.app.setup.session import Session, problem
from jigcell.app.setup.tasks import PageOperator
from jigcell.calibration import Station, load_calibration
from jigcell.calibration.model import table_point
from jigcell.calibration.procedure import RIG_STEPS
from jigcell.calibration.session import CalibrationPiece, spread_points
from jigcell.config import InputError
from jigcell.config.calibration import OperatorTask
from jigcell.console.setup_page import Prompt, SetupPage
from jigcell.drivers import Check
from jigcell.geometry import Pose, rotation
from jigcell.outputs import CALIBRATE
from jigcell.ownership import OutputFolder, output_folder

_TEST_TURN_DEG = 60.0  # Within a servo's sweep.
_INSET_SHARE = 0.7  # Of the distance across a piece: how far inside an area its middle is laid.
_TOLERANCES = 2.0
"""The test placement may miss by this multiple of calibration's tolerance, which holds for only 95% of moves."""


class _OnPage(Frontend):
    def __init__(self, page: SetupPage) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._page = page

    def say(self, line: str) -> None:
        self.lines.append(line.strip())

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        self._page.working(stage, done, total)


def calibrate(session: Session) -> None:
    rig, rig_path = session.file.load(), session.file.path
    path = rig_path.parent / rig.calibration
    with suppress(InputError):
        load_calibration(path, rig)
        text = [
            f"{path} suits this rig file. If the camera, the nozzle or a fiducial has moved since, calibrate again."
        ]
        choices = {"keep": "Keep it", "next": "Calibrate again"}
        if session.ask(Prompt("There is a calibration already", text, choices)).choice == "keep":
            return
    frontend = _OnPage(session.page)
    folder = output_folder(rig_path.with_name(f"{rig_path.stem}-calibration"), "calibrate", frontend.say)
    job = CalibrationJob(rig, path, folder, RIG_STEPS, frontend)
    session.camera.open(rig)
    with OutputFolder(folder, CALIBRATE).writing(job.result_names(), [rig_path]):
        result = job.finish(job.measure(session.connect(rig), session.camera, PageOperator(session)))
    if result.failure:
        raise problem(result.failure)
    *findings, accuracy, saved = frontend.lines
    checks = [Check("ok", line) for line in findings]
    session.ask(Prompt("The calibration is verified", [accuracy, saved], {"next": "Go on"}, checks=checks))


def place_test_piece(session: Session) -> None:
    """Carry a piece from the supply to the assembly area as a run does, with the files as they were saved."""
    rig = session.file.load()
    calibration = load_calibration(session.file.path.parent / rig.calibration, rig)
    text = "The machine homes, as it does before each run. Then it carries one piece across the table, and turns it."
    session.confirm("Clear the table for a test", text, "Leave the fiducials.", button="Done. Home it")
    session.rehearse(OperatorTask.PREPARE)
    session.camera.open(rig)
    station = Station(rig, session.connect(rig), session.camera, calibration)
    session.page.working("Homing, and looking at the fiducials")
    station.home()
    goal = Pose(complex(*rig.table.assembly.centre_mm), rotation(_TEST_TURN_DEG))
    start = spread_points(station, 1, _INSET_SHARE * rig.pieces.largest_mm, [goal.position])[0]
    station.hover(table_point(start), sum(station.turn_range_deg(table_point(start))) / 2)
    session.confirm("Lay one piece under the cup", "It need not be exact.", button="Done, and my hands are clear")
    session.rehearse(OperatorTask.LAY_PIECE)
    session.page.working("Placing the piece")
    piece = CalibrationPiece(station, start)
    if not piece.move(piece.look(start)[0], goal):
        raise problem("The nozzle cannot turn far enough between those places. Widen arm.workspace.turn_deg.")
    miss_mm, miss_deg = piece.look(goal.position)[0].distance_to(goal)
    result = f"The piece landed {miss_mm:.2f} mm and {miss_deg:.2f} degrees from its goal."
    limits = rig.calibrating
    if miss_mm > _TOLERANCES * limits.tolerance_mm or miss_deg > _TOLERANCES * limits.tolerance_deg:
        raise problem(f"{result} Check the cup, the belts and the camera's mount, and do the step Calibration again.")
    session.confirm("The test placement passed", result, button="Go on")
