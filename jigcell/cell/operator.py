"""What the cell asks of the person who runs it, and what that person can tell it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

Answer = Literal["correct", "incorrect", "retry", "skip"]


@dataclass(frozen=True)
class Question:
    """A placement has stayed undecidable."""

    piece: int
    trial: int
    text: str


@dataclass(frozen=True)
class OperatorCommand:
    """`correct` and `incorrect` overrule the trial of that number; `skip` and `retry` are about the piece."""

    answer: Answer
    piece: int
    trial: int | None = None


class Cancelled(Exception):
    """Raised by hands that are a person's, who has undone an answer or set the piece aside. The cell chooses again."""


class Operator(Protocol):
    def ask(self, question: Question) -> Answer | None:
        """None defers the question: the piece is set aside, and the cell goes on."""

    def orders(self) -> Iterable[OperatorCommand]:
        """What the operator has said since the last call. It must not wait."""


class NullOperator:
    """Implements `Operator` for a cell that runs unattended."""

    def ask(self, question: Question) -> Answer | None:
        return None

    def orders(self) -> Iterable[OperatorCommand]:
        return ()
