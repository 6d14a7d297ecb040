"""Calibration's manual tasks, asked through the setup page."""

from jigcell.app.setup.session import Session
from jigcell.config.calibration import OperatorTask, TaskReply, TaskRequest
from jigcell.console.setup_page import Jog, Prompt
from jigcell.drivers import ArmPoint

_HANDS_CLEAR = "Done, and my hands are clear"


class PageOperator:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._pieces_laid = 0
        self._rehearsing_jog = False

    def __call__(self, request: TaskRequest) -> TaskReply:
        session, at = self._session, complex(*request.at_mm)
        match request.task:
            case OperatorTask.PREPARE:
                text = "Take everything off the table but the fiducials. The machine homes next, at its full speed."
                session.confirm("Clear the table", text, button="Done. Home it")
            case OperatorTask.LAY_TARGET:
                self._lay_target(at)
            case OperatorTask.CLEAR:
                session.confirm("Take the target away", "Leave the fiducials.", button=_HANDS_CLEAR)
            case OperatorTask.LAY_PIECE:
                self._lay_piece()
            case OperatorTask.JOG:
                return TaskReply(nudge_mm=self._nudge())
            case OperatorTask.JOG_REFUSED:
                session.page.notify("Not moved: that is beyond the travel, or too far below the table.")
            case OperatorTask.FINISH:  # The next step says what to do with the table.
                return TaskReply()
        session.rehearse(request.task, at)
        session.page.working("Working")
        return TaskReply()

    def _lay_target(self, at: complex) -> None:
        """The nozzle points at the place if it can, so that the owner has nothing to measure."""
        session, where = self._session, "at the ring on the map"
        if session.arm.reaches(ArmPoint(at.real, at.imag)):
            session.go(at)
            where = "under the cup"
        text = [f"Tape the page with the large chessboard down flat, with the chessboard's middle {where}."]
        session.ask(Prompt("Lay the target", text, {"next": _HANDS_CLEAR}, show=["target"], ring_mm=(at.real, at.imag)))

    def _lay_piece(self) -> None:
        self._pieces_laid += 1
        text = (
            "Choose a piece with a broad middle, in a colour that stands out from the mat. Put that under the cup."
            if self._pieces_laid == 1
            else "That piece is too narrow for the cup. Take it away, and put a broader one's middle under the cup."
        )
        self._session.confirm("Lay one piece under the cup", text, button=_HANDS_CLEAR)

    def _nudge(self) -> tuple[float, float, float] | None:
        """Calibration makes the move itself, so that it can hold the nozzle above the table."""
        if not self._rehearsing_jog:
            text = ["Bring the cup down on the middle of the fiducial, until it just drags on a slip of paper."]
            prompt = Prompt("Touch the fiducial", text, {"next": "It just touches"}, jog=["x", "y", "z"])
            if isinstance(jog := self._session.ask_or_jog(prompt), Jog):
                x, y, z = (jog.by_mm * (axis == jog.axis) for axis in "xyz")
                return x, y, z
        nudge = self._session.rehearse(OperatorTask.JOG)
        self._rehearsing_jog = nudge is not None
        return nudge
