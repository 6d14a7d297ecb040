"""What the cell asks of the person who runs it, and what that person can tell it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from jigcell.cell.trial import Trial

Answer = Literal["correct", "incorrect", "retry", "skip"]
Order = Literal[Answer, "unmark"]


@dataclass(frozen=True)
class Question:
    """Asks the operator to judge a placement that has stayed undecidable."""

    piece: int
    trial: int
    text: str


@dataclass(frozen=True)
class OperatorCommand:
    """`correct` and `incorrect` overrule the trial of that number, and `unmark` takes back the mark of that number.

    `skip` and `retry` are about the piece.
    """

    answer: Order
    piece: int
    trial: int | None = None

    def names(self, trial: Trial) -> bool:
        return (self.piece, self.trial) == (trial.piece, trial.number)


class Cancelled(Exception):
    """Raised in guided assembly when the person undoes an answer or skips the piece. The cell chooses again."""


class Operator:
    """This base class is for a cell that runs unattended."""

    def ask(self, question: Question) -> Answer | None:
        """Return None to leave the question open. The piece is then set aside, and the cell goes on."""
        return None

    def wants_to_add_pieces(self) -> bool:
        """Whether the person has asked, since the last call, to add pieces to the table. This must not block."""
        return False

    def pending_commands(self) -> Iterable[OperatorCommand]:
        """The commands given since the last call. This must not block."""
        return ()
