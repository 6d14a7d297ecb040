"""What the G-code drivers share."""

from collections.abc import Iterable

from jigcell.config.arm import ArmSettings
from jigcell.drivers.errors import NeedsOperator, RigFault
from jigcell.drivers.interfaces import ArmPose, Check

NUMBER = r"-?\d{1,9}(?:\.\d{1,9})?"
"""A number as firmware prints it: never an exponent or NaN."""
_BOOT_LIMIT_S = 20.0
"""How long a silent board is waited for. A board that joins a Wi-Fi network first can take 12 s."""


class UnknownCommand(NeedsOperator):
    """The firmware was built or configured without that command."""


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


def boot_limit_s(settings: ArmSettings) -> float:
    return max(_BOOT_LIMIT_S, settings.boot_s + 4 * settings.reply_timeout_s)


def no_firmware(name: str, settings: ArmSettings, release: str) -> RigFault:
    """It needs the operator, because opening the port again would restart a board that a person has halted."""
    return NeedsOperator(
        f"No {name} answers on {settings.port}. Check arm.port, arm.baud and arm.protocol, and {release}. If the board "
        f"takes over {boot_limit_s(settings):g} s to start, raise arm.boot_s."
    )


def slow_boot(seconds: float) -> Check:
    return Check("warning", f"The board first answered after {seconds:.0f} s. Raise arm.boot_s to {seconds:.0f}.")


def overdue(command: str) -> RigFault:
    return NeedsOperator(f"{command} did not finish in time. Free the machine, or raise arm.motion_timeout_s.")


def out_of_step() -> RigFault:
    return RigFault("The firmware answered a line that was not sent. Close any other program that talks to it.")
