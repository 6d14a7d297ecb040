"""Sends Klipper one short script at a time, and stops it. Nothing is ever sent again.

Each script ends with an echo of a fresh token, since Moonraker passes on no `ok`, and other programs share the output.
"""

import re
import secrets

from jigcell.config.arm import ArmSettings
from jigcell.drivers.errors import Held, NeedsOperator, RigFault
from jigcell.drivers.gcode import UnknownCommand, boot_limit_s, overdue
from jigcell.drivers.link import Lines, Link

STATE, ERROR = "// Klipper state: ", "!! "
FROM_MOONRAKER = "Moonraker: "
"""Starts the text of an error that is Moonraker's, such as that it cannot reach Klipper."""
_READY = "Ready"
_NOT_YET = re.compile(f"Printer is not ready|{FROM_MOONRAKER}")
_EMERGENCY_STOP = re.compile("Shutdown due to (M112 command|webhooks request)")
_UNKNOWN = re.compile(r'// Unknown command:"(.*)"')
_RETRY_S = 0.5
"""Between questions to a Klipper that is starting."""


class KlipperSession:
    def __init__(self, link: Link, settings: ArmSettings) -> None:
        self.started = False
        self.moving = False
        """Whether a move may be under way, so that halting needs the emergency stop."""
        self._link, self._lines, self._settings = link, Lines(link), settings
        self._stop_note = f"jigcell's emergency stop of Klipper, on {settings.port}"

    def start(self) -> None:
        """Wait until Klipper is ready. It is restarted only from a shutdown that jigcell itself asked for."""
        link, self.started, self.moving = self._link, False, False
        limit_s = link.after(boot_limit_s(self._settings))
        while (state := self._ask_state()) != _READY:
            if state and not _NOT_YET.match(state):
                if not (_EMERGENCY_STOP.match(state) and link.notes.read(self._stop_note)):
                    raise _shut_down(state)
                self._restart()
            elif link.passed(limit_s):
                raise NeedsOperator(
                    f"No Klipper is ready on {self._settings.port}{f' ({state})' if state else ''}. Check arm.port and "
                    "arm.protocol, that Klipper is running, and that it is not busy with a macro."
                )
            link.wait(_RETRY_S)
        link.notes.remove(self._stop_note)
        self.started = True

    def send(self, *commands: str, lasts_s: float = 0.0, optional: bool = False) -> list[str]:
        """Run the commands, and return what they print. With `optional`, those that Klipper lacks are skipped."""
        if not self.started:
            raise RigFault("Klipper has been stopped. Home the arm.")
        for line in self._lines.until(0):
            self._raise_on_fault(line, "an earlier command")
        echo, lines = _new_echo(), list[str]()
        self.send_unconfirmed(*commands, echo)
        for line in self._lines.until(self._link.after(self._settings.reply_timeout_s + lasts_s)):
            if line == f"// {echo}":
                if not optional:
                    _require_known(commands, lines)
                return lines
            self._raise_on_fault(line, commands[0])
            lines.append(line)
        if lasts_s >= self._settings.motion_timeout_s:
            raise overdue(commands[0])
        raise RigFault(f"Klipper did not answer {commands[0]}. Check that it runs, and that nothing else drives it.")

    def send_unconfirmed(self, *commands: str) -> None:
        self._link.write("".join(f"{command}\n" for command in commands).encode("ascii"))

    def halt(self) -> None:
        """Only M112 ends a move. It shuts Klipper down, which also switches the motors and the vacuum off."""
        was_started, self.started = self.started, False
        if was_started and self.moving:
            self.send_unconfirmed("M112")
            self._link.notes.write(self._stop_note, "sent")

    def _restart(self) -> None:
        """Until it has disconnected, Klipper goes on answering with the old state."""
        self._link.notes.remove(self._stop_note)
        self.send_unconfirmed("FIRMWARE_RESTART")
        for line in self._lines.until(self._link.after(self._settings.reply_timeout_s)):
            if line == f"{STATE}Disconnect":
                return

    def _ask_state(self) -> str | None:
        """`Ready`, or why it is not; None for silence."""
        echo, echoed = _new_echo(), False
        self._lines.discard()
        self.send_unconfirmed("?")  # A half line that a killed program left is spoilt, where a newline would run it.
        self.send_unconfirmed(echo, "STATUS")
        for line in self._lines.until(self._link.after(2 * self._settings.reply_timeout_s)):
            if line.startswith(ERROR + FROM_MOONRAKER) or (echoed and line.startswith(ERROR)):
                return line.removeprefix(ERROR)[:160]
            if echoed and line == STATE + _READY:
                return _READY
            echoed |= line == f"// {echo}"
        return None

    def _raise_on_fault(self, line: str, command: str) -> None:
        if line == f"{STATE}Shutdown":
            self.started = False
            raise _shut_down(self._ask_state() or "it gives no reason")
        if line == f"{STATE}Disconnect":
            self.started = False
            raise RigFault("Klipper restarted. Keep other programs from restarting it, and check its computer's power.")
        if line.startswith(ERROR):
            text = line.removeprefix(ERROR)[:100]
            fault = RigFault if text.startswith(("Must home", FROM_MOONRAKER)) else NeedsOperator
            raise fault(f"Klipper answered {command} with {text!a}. Check the machine, and what else drives it.")


def _new_echo() -> str:
    return f"ECHO JIGCELL={secrets.token_hex(4)}"


def _require_known(commands: tuple[str, ...], lines: list[str]) -> None:
    names = {command.split()[0] for command in commands}
    for line in lines:
        if (found := _UNKNOWN.fullmatch(line)) and found[1] in names:
            raise UnknownCommand(f"Klipper does not know {found[1]}. Correct the rig file, or printer.cfg.")


def _shut_down(reason: str) -> Held:
    return Held(f"Klipper has stopped: {reason!a}. Remove the cause, and send it FIRMWARE_RESTART. Then resume.")
