"""One numbered line at a time to a Marlin. A line goes again only when the firmware says that it did not run it."""

import secrets
from collections.abc import Iterable

from jigcell.config.arm import ArmSettings
from jigcell.drivers.errors import Held, NeedsOperator, RigFault
from jigcell.drivers.gcode import (
    UnknownCommand,
    boot_limit_s,
    garbled,
    no_firmware,
    out_of_step,
    overdue,
    restarted,
    unanswered,
)
from jigcell.drivers.link import Lines, Link
from jigcell.drivers.marlin.replies import LineKind, kind_of, numbered, resend_number

_BUSY_EVERY_S = 2.0
"""Marlin's default interval between keep-alive lines."""
_MAX_SENDS = 4
"""How often one line is sent when the firmware reports it damaged."""
_HELD = {
    LineKind.HALTED: "The firmware has halted. Remove the cause, and press the board's reset button.",
    LineKind.WAITING: "The firmware is waiting for a press on its own panel. Press it, or reset the board.",
}


class MarlinSession:
    def __init__(self, link: Link, settings: ArmSettings) -> None:
        self.started = False
        """Whether each `ok` can be matched with its line."""
        self.slow_boot_s: float | None = None
        """How long the board took to start, if that was longer than `arm.boot_s`."""
        self._link, self._lines, self._settings = link, Lines(link), settings
        self._number = 0
        self._homing = False
        self._last_hold: LineKind | None = None

    def start(self) -> None:
        """Wait out whatever an earlier program left running, and start counting lines."""
        self.started, began_s = False, self._link.after(0)
        if opened := self._link.just_opened():  # A bootloader must not be talked to. Native USB boards have none.
            self._last_hold = None
            any(line.endswith("start") for line in self._lines.until(self._link.after(self._settings.boot_s)))
        while not self._synchronise():
            if self._link.passed(began_s + boot_limit_s(self._settings)):
                raise no_firmware("Marlin", self._settings, "press the board's reset button if it has halted")
            self.slow_boot_s = self._link.after(0) - began_s if opened else None
        self._lines.discard()
        self.started, self._homing, self._number = True, False, -1
        self.send("M110 N0")

    def send(self, command: str, lasts_s: float = 0.0) -> list[str]:
        """Wait for the line's `ok`, and return the lines up to it. `lasts_s` is how long it is expected to block."""
        if not self.started:
            raise RigFault("The firmware has been stopped. Home the arm.")
        for line in self._lines.until(0):
            if self._raise_on_fault(line, "an earlier line") is LineKind.OK:
                raise out_of_step()
        self._number += 1
        self._homing = command.startswith("G28")
        for _ in range(_MAX_SENDS):
            self._link.write(numbered(self._number, command))
            if (lines := self._answer(command, lasts_s)) is not None:
                self._homing = False
                if any(kind_of(line) is LineKind.UNKNOWN for line in lines):
                    raise UnknownCommand(
                        f"The firmware does not know {command.split()[0]}. Correct the rig file, or build it in."
                    )
                return lines
        raise RigFault(f"{command} reached the firmware damaged {_MAX_SENDS} times. Check the cable and its shielding.")

    def try_send(self, command: str) -> list[str] | None:
        """Send a command that the firmware may lack; None if it does."""
        try:
            return self.send(command)
        except UnknownCommand:
            return None

    def send_unconfirmed(self, commands: Iterable[str]) -> None:
        """Send without waiting. The newline first ends any half-sent line."""
        self._link.write("".join(f"\n{command}\n" for command in commands).encode("ascii"))

    def halt(self) -> None:
        """Only M112 ends homing, and then the board needs its reset button. So only the operator may ask for that."""
        was_started, self.started = self.started, False
        if was_started and not self._homing:
            self.send_unconfirmed(["M410"])
        elif was_started and self._link.stopped:
            self.send_unconfirmed(["M112"])

    def _synchronise(self) -> bool:
        """Without an emergency parser, a line that comes within a second of M410 runs twice, and is answered twice.

        The second token is sent after that second is over, so its echo follows every stray answer.
        """
        return self._echo_token() and self._echo_token()

    def _echo_token(self) -> bool:
        token, echoed = secrets.token_hex(4), False
        self.send_unconfirmed([f"M118 E1 {token}"])
        limit_s, alive = self._link.after(self._settings.motion_timeout_s), True
        while alive and not self._link.passed(limit_s):
            alive = False
            for line in self._lines.until(self._link.after(self._settings.reply_timeout_s + _BUSY_EVERY_S / 2)):
                if echoed and kind_of(line) is LineKind.OK:
                    self._last_hold = None
                    return True
                if kind_of(line) in (*_HELD, LineKind.START):  # A hold that a restart follows is over.
                    self._last_hold = kind_of(line)
                echoed |= token in line
                alive |= kind_of(line) is LineKind.BUSY
        self._respect_hold(self._last_hold)
        return False

    def _answer(self, command: str, lasts_s: float) -> list[str] | None:
        """None if the firmware wants the line again."""
        lines: list[str] = []
        limit_s, again = self._link.after(self._settings.motion_timeout_s), False
        silence_limit_s = self._settings.reply_timeout_s + (lasts_s + _BUSY_EVERY_S if lasts_s else 0)
        while not self._link.passed(limit_s):
            for line in self._lines.until(min(self._link.after(silence_limit_s), limit_s)):
                kind = self._raise_on_fault(line, command)
                if kind is LineKind.OK:
                    return None if again else [*lines, line]
                if kind is LineKind.RESEND and resend_number(line) != self._number:
                    raise RigFault("The firmware has lost count of the lines, as after a restart. Check its power.")
                if kind is LineKind.BUSY:
                    silence_limit_s = self._settings.reply_timeout_s + _BUSY_EVERY_S
                    break
                again |= kind is LineKind.RESEND
                lines.append(line)
            else:
                if not self._link.passed(limit_s):
                    raise unanswered(command)
        raise overdue(command)

    def _respect_hold(self, kind: LineKind | None) -> None:
        if kind in _HELD:
            self.started, self._last_hold = False, kind
            raise Held(_HELD[kind])

    def _raise_on_fault(self, line: str, command: str) -> LineKind:
        match kind := kind_of(line):
            case LineKind.START:
                raise restarted()
            case LineKind.GARBLED:
                raise garbled(line)
            case LineKind.HALTED | LineKind.WAITING:
                self._respect_hold(kind)
            case LineKind.ERROR:
                raise NeedsOperator(f"The firmware answered {command} with {line[:80]!r}. Check the machine.")
        return kind
