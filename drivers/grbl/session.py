"""One line at a time to a Grbl, so that nothing is ever queued behind a line that it rejects."""

from collections.abc import Iterator

from config.arm import ArmSettings
from drivers.errors import NeedsOperator, RigFault
from drivers.gcode import garbled, out_of_step, overdue, restarted, unanswered
from drivers.grbl.codes import GARBLED_LINE, alarm_text, error_text
from drivers.grbl.replies import Alarm, Banner, Error, Garbled, Ok, Reply, Status, parse
from drivers.link import Lines, Link

_STATUS, _HOLD, _RESET = b"?", b"!", b"\x18"
_POLL_S = 0.5
_BRAKING_S = 2.0
_HOLD_REPLY_S = 0.1
_QUIET_S = 0.1


class Session:
    def __init__(self, link: Link, settings: ArmSettings) -> None:
        self.family = "Grbl"
        self.offset: tuple[float, ...] | None = None
        """The work offset, which only some status reports carry."""
        self._link, self._lines, self._settings = link, Lines(link), settings
        self._homing = self._started = False

    def start(self) -> list[Reply]:
        """Reset the firmware from whatever it was doing, and return its answer to $I."""
        self._started, self.offset = False, None
        if self._link.just_opened():  # That restarts an Arduino, whose bootloader must not be talked to.
            self._await_banner(self._settings.boot_s)
        self._lines.discard()
        self._brake()
        self._await_banner(self._settings.reply_timeout_s)
        # Startup blocks, alarms and late answers follow the banner. $I's own answer marks the end of them.
        for _ in range(3):
            self._link.wait(_QUIET_S)
            self._lines.discard()
            self._link.write(b"$I\n")
            replies: list[Reply] = []
            for line in self._lines.until(self._link.after(self._settings.reply_timeout_s)):
                if line.startswith("[VER:") or replies:
                    replies.append(parse(line))
                if replies and line == "ok":
                    self._started = True
                    return replies
        raise RigFault(
            f"No Grbl 1.1 answers on {self._settings.port}. "
            "Check arm.port, arm.baud and arm.protocol, and release any emergency stop or door switch."
        )

    def send(self, command: str, *, moves: bool = False) -> list[Reply]:
        """Wait for the line's `ok`, and return what came before it. One that `moves` may take while the axes run."""
        self._write(command)
        replies: list[Reply] = []
        limit_s, last, stalled = self._link.after(self._settings.motion_timeout_s), None, self._patience()
        while not self._link.passed(limit_s):
            for reply in self._replies(command, self._link.after(_POLL_S)):
                if isinstance(reply, Ok):
                    return replies
                replies.append(reply)
                if moves and isinstance(reply, Status) and self._is_moving(reply, last):
                    last, stalled = reply.position, self._patience()
            if self._link.passed(stalled):
                raise unanswered(command)
            if moves:
                self._link.write(_STATUS)
        raise overdue(command)

    def home(self) -> None:
        """Grbl is deaf to status requests and holds while it homes."""
        self._homing = True
        self._write("$H")
        replies = self._replies("$H", self._link.after(self._settings.motion_timeout_s))
        if not any(isinstance(reply, Ok) for reply in replies):
            raise overdue("Homing")
        self._homing = False

    def status(self) -> Status:
        """A fresh report."""
        self._write(None)
        for reply in self._replies("?", self._link.after(self._settings.reply_timeout_s)):
            if isinstance(reply, Status):
                return reply
            if isinstance(reply, Ok):
                raise out_of_step()
        raise unanswered("a status request")

    def halt(self) -> None:
        if self._started:
            self._started = False
            self._brake()

    def _brake(self) -> None:
        """Hold, so that no steps are lost; then reset, so that nothing can resume the move."""
        if not self._homing:
            limit_s = self._link.after(_BRAKING_S)
            self._link.write(_HOLD)
            while self._is_braking() and not self._link.passed(limit_s):
                self._link.wait(0.02)
        self._link.write(_RESET)
        self._homing = False

    def _is_braking(self) -> bool:
        self._link.write(_STATUS)
        replies = map(parse, self._lines.until(self._link.after(_HOLD_REPLY_S)))
        state = next((reply.state for reply in replies if isinstance(reply, Status)), "")
        return state.startswith(("Run", "Jog", "Hold:1"))

    def _await_banner(self, seconds: float) -> None:
        """FluidNC's can be changed to anything, so it is not insisted on."""
        any("Grbl" in line for line in self._lines.until(self._link.after(seconds)))

    def _patience(self) -> float:
        return self._link.after(self._settings.reply_timeout_s + _POLL_S)

    def _is_moving(self, status: Status, last: tuple[float, ...] | None) -> bool:
        if status.state.startswith(("Hold", "Door", "Alarm", "Sleep")):
            raise NeedsOperator(
                f"The firmware stopped the move in state {status.state}. Check the hold and door switches."
            )
        return status.position != last

    def _write(self, command: str | None) -> None:
        """What came unasked, such as a banner, is dealt with before anything more is sent."""
        if not self._started:
            raise RigFault("The firmware has been reset. Home the arm.")
        if any(isinstance(reply, Ok) for reply in self._replies("an earlier line", 0)):
            raise out_of_step()
        self._link.write(_STATUS if command is None else f"{command}\n".encode("ascii"))

    def _replies(self, command: str, deadline_s: float) -> Iterator[Reply]:
        for line in self._lines.until(deadline_s):
            match reply := parse(line):
                case Error(code):
                    fault = RigFault if code in GARBLED_LINE else NeedsOperator
                    raise fault(f"The firmware rejected {command} with error {code}: {error_text(code)}.")
                case Alarm(code):
                    raise NeedsOperator(f"The firmware raised alarm {code}: {alarm_text(code, self.family)}.")
                case Banner():
                    raise restarted()
                case Garbled():
                    raise garbled(line)
                case Status(offset=offset) if offset:
                    self.offset = offset
            yield reply
