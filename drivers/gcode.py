"""What the G-code drivers share."""

from collections.abc import Iterable

from drivers.errors import NeedsOperator, RigFault
from drivers.pose import ArmPose

NUMBER = r"-?\d{1,9}(?:\.\d{1,9})?"
"""A number as firmware prints it: never an exponent or NaN."""


def axis_words(letters: str, start: ArmPose, target: ArmPose) -> str:
    """The axes that move, in fixed decimals: firmware misreads exponents."""
    axes: Iterable[tuple[str, float, float]] = zip(letters, start.values, target.values, strict=False)
    return " ".join(f"{letter}{to:.3f}" for letter, was, to in axes if to != was)


def feed_word(per_second: float) -> str:
    return f"F{max(60 * per_second, 1):.0f}"


def garbled(line: str) -> RigFault:
    return RigFault(f"The firmware's reply was garbled: {line[:60]!a}. Check the cable, its shielding and arm.baud.")


def restarted() -> RigFault:
    return RigFault("The firmware restarted. Check its power supply, and noise from the pump or the valve.")


def unanswered(command: str) -> RigFault:
    return RigFault(f"The firmware did not answer {command}. Check the cable and the power.")


def overdue(command: str) -> RigFault:
    return NeedsOperator(f"{command} did not finish in time. Free the machine, or raise arm.motion_timeout_s.")


def out_of_step() -> RigFault:
    return RigFault("The firmware answered a line that was not sent. Close any other program that talks to it.")
