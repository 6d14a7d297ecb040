"""One line at a time to a Grbl, so that nothing is ever queued behind a line that it rejects.

A reset clears every hold, so one is sent only after a status report has shown that no person is holding the machine.
The exceptions are a board that is homing or in an alarm, and one that stays silent after its port is opened.
"""

from collections.abc import Iterable, Iterator

from jigcell.config.arm import ArmSettings
from jigcell.drivers.errors import Held, NeedsOperator, RigFault
from jigcell.drivers.gcode import boot_limit_s, garbled, no_firmware, out_of_step, overdue, restarted, unanswered
from jigcell.drivers.grbl.replies import (
    GARBLED_LINE,
    Alarm,
    Banner,
    Error,
    Garbled,
    Ok,
    Reply,
    Status,
    alarm_text,
    error_text,
    hold_text,
    parse,
)
from jigcell.drivers.link import Lines, Link

_STATUS, _HOLD, _RESET = b"?", b"!", b"\x18"
_LINE_EDITING_OFF = b"\x0c"
"""FluidNC starts to edit and echo lines when it gets any other control character, as from a terminal's keys."""
_POLL_S = 0.5
"""How often the state is asked for while a line waits for its `ok`."""
_BRAKING_S = 2.0
"""The longest wait for a feed hold to bring the axes to rest."""
_STATUS_REPLY_S = 0.25
"""Grbl answers within 20 ms. The rest allows for FluidNC over Wi-Fi."""
_QUIET_S = 0.1
"""How long startup blocks and late answers may follow the banner."""
_RESET_TRIES = 4
"""Grbl ignores a reset for half a second after a critical alarm. This many tries outlast that."""
_UNSUPPORTED = 20
"""Grbl's error code for a command that it does not have."""


class GrblSession:
    def __init__(self, link: Link, settings: ArmSettings) -> None:
        self.family = "Grbl"
        self.offset: tuple[float, ...] | None = None
        """The work offset, which only some status reports carry."""
        self.started = False
        """Whether each `ok` can be matched with its line."""
        self.moving_until_s = 0.0
        """When the move under way must be over; 0 if there is none."""
        self.was_editing = False
        """Whether FluidNC's line editing had to be switched off."""
        self.slow_boot_s: float | None = None
        """How long the board took to start, if that was longer than `arm.boot_s`."""
        self._link, self._lines, self._settings = link, Lines(link), settings
        self._homing = self._alarmed = False
        """In either state, stock Grbl answers nothing but a reset."""

    def start(self) -> list[Reply]:
        """Reset the firmware from whatever a program left it doing, and return its answer to $I."""
        self.started, self.offset = False, None
        timeout_s, began_s = self._settings.reply_timeout_s, self._link.after(0)
        limit_s = began_s + boot_limit_s(self._settings)
        if opened := self._link.just_opened():  # That restarts an Arduino, whose bootloader must not be talked to.
            self._await_banner(self._settings.boot_s)
        silences = 0
        while not self._link.passed(limit_s):
            self._lines.discard()
            if status := self._ask_state(within_s=timeout_s):
                if opened and silences > 1:
                    self.slow_boot_s = self._link.after(0) - began_s
                if replies := self._reset_and_identify(status):
                    self.started = True
                    return replies
                continue
            silences += 1
            # A held board would have answered. An earlier program may have left this one homing or in an alarm.
            if (self._homing or self._alarmed or (opened and silences == 2)) and self._reset():
                silences = 0
        raise no_firmware("Grbl 1.1", self._settings, "release any emergency stop")

    def send(self, command: str, *, moves: bool = False) -> list[Reply]:
        """Wait for the line's `ok`, and return what came before it. One that `moves` may take while the axes run."""
        self._write(command)
        replies: list[Reply] = []
        limit_s, last, stalled = self._link.after(self._settings.motion_timeout_s), None, self._stall_deadline()
        while not self._link.passed(limit_s):
            for reply in self._replies(command, self._link.after(_POLL_S)):
                if isinstance(reply, Ok):
                    self.moving_until_s = 0.0 if moves else self.moving_until_s
                    return replies
                replies.append(reply)
                if moves and isinstance(reply, Status) and self._is_moving(reply, last):
                    last, stalled = reply.position, self._stall_deadline()
                    self.moving_until_s = max(self.moving_until_s, stalled + _BRAKING_S)  # Slower than reckoned.
            if self._link.passed(stalled):
                raise unanswered(command)
            self._link.write(_STATUS)  # A hold withholds the `ok` of any line, and only a report shows it.
        raise overdue(command)

    def query(self, command: str) -> list[str] | None:
        """The lines that answer a `$` command, whatever text they hold. None if the firmware rejects it."""
        self._write(command)
        lines: list[str] = []
        for line in self._lines.until(self._link.after(self._settings.reply_timeout_s)):
            if line == "ok" or line.startswith("error:"):
                return lines if line == "ok" else None
            lines.append(line)
        self.status()
        raise unanswered(command)

    def home(self) -> None:
        """Grbl is deaf to status requests and holds while it homes."""
        self.status()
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

    def send_unconfirmed(self, commands: Iterable[str]) -> None:
        """Send lines without waiting. In a hold, the firmware runs them once the person releases it."""
        self._link.write("".join(f"{command}\n" for command in commands).encode("ascii"))

    def halt(self) -> None:
        """Hold, so that no steps are lost; then reset, so that nothing can resume the move."""
        if not self.started:
            return
        self.started = False
        if self._homing or self._alarmed:
            self._reset()
            return
        self._lines.discard()
        if self._link.stopped and self.moving_until_s:
            # A stop must not wait. The report is made before the hold takes effect, so it still shows a person's.
            self._respect_hold(status := self._ask_state(_STATUS + _HOLD, self._settings.reply_timeout_s))
        else:
            self._respect_hold(status := self._ask_state() or self._ask_state())
            if status or not self._link.passed(self.moving_until_s):
                self._link.write(_HOLD)
        if status:
            self._await_standstill()
            self._reset()

    def _reset(self) -> bool:
        """Reset, and return whether the banner came. Until then, FluidNC goes on reporting the hold before it."""
        tries = _RESET_TRIES if self._alarmed else 1
        self._homing = self._alarmed = False
        self.moving_until_s = 0.0
        for _ in range(tries):
            self._link.write(_RESET)
            if self._await_banner(_STATUS_REPLY_S):
                return True
        return False

    def _reset_and_identify(self, status: Status) -> list[Reply]:
        self._respect_hold(status)
        if status.state == "Run":
            self._link.write(_HOLD)
            self._await_standstill()
        if not self._reset():
            self._await_banner(self._settings.reply_timeout_s)
        # Startup blocks, alarms and late answers follow the banner. $I's own answer marks the end of them.
        self._link.wait(_QUIET_S)
        self._lines.discard()
        self._link.write(b"$I\n")
        replies: list[Reply] = []
        echoed = False
        for line in self._lines.until(self._link.after(self._settings.reply_timeout_s)):
            echoed |= line.endswith("$I")
            if line.startswith("[VER:") or replies:
                replies.append(parse(line))
            if replies and line == "ok":
                if echoed:
                    self.was_editing = True
                    self._link.write(_LINE_EDITING_OFF)
                return replies
        return []

    def _ask_state(self, request: bytes = _STATUS, within_s: float = _STATUS_REPLY_S) -> Status | None:
        """A report, with whatever else comes ignored. Grbl gives none while it homes or after a critical alarm."""
        self._link.write(request)
        replies = map(parse, self._lines.until(self._link.after(within_s)))
        return next((reply for reply in replies if isinstance(reply, Status)), None)

    def _respect_hold(self, status: Status | None) -> None:
        if status and (text := hold_text(status.state, status.pins)):
            self.started = self._homing = False
            raise Held(text)

    def _await_standstill(self) -> None:
        limit_s = self._link.after(_BRAKING_S)
        while (status := self._ask_state()) and status.state in ("Run", "Hold:1") and not self._link.passed(limit_s):
            self._link.wait(0.02)
        if status and not status.state.startswith("Hold"):  # Such as a door that was opened meanwhile.
            self._respect_hold(status)

    def _await_banner(self, seconds: float) -> bool:
        """FluidNC's can be changed to anything, so it is not insisted on."""
        return any("Grbl" in line for line in self._lines.until(self._link.after(seconds)))

    def _stall_deadline(self) -> float:
        return self._link.after(self._settings.reply_timeout_s + _POLL_S)

    def _is_moving(self, status: Status, last: tuple[float, ...] | None) -> bool:
        if status.state == "Alarm":
            raise NeedsOperator("The firmware stopped the move with an alarm. Check the limit switches and the e-stop.")
        return status.position != last

    def _after_banner(self) -> RigFault:
        """A restart loses the position and locks the machine. A person's reset button does neither."""
        self._link.wait(_QUIET_S)
        status = self._ask_state()
        self._respect_hold(status)
        if status and status.state == "Idle" and any(status.position):
            return NeedsOperator("The firmware was reset, as by its abort button. Resume when all is clear.")
        return restarted()

    def _write(self, command: str | None) -> None:
        """What came unasked, such as a banner, is dealt with before anything more is sent."""
        if not self.started:
            raise RigFault("The firmware has been reset. Home the arm.")
        if any(isinstance(reply, Ok) for reply in self._replies("an earlier line", 0)):
            raise out_of_step()
        self._link.write(_STATUS if command is None else f"{command}\n".encode("ascii"))

    def _replies(self, command: str, deadline_s: float) -> Iterator[Reply]:
        for line in self._lines.until(deadline_s):
            match reply := parse(line):
                case Error(code):
                    # Every Grbl knows the driver's own G-code, so it is unsupported only if it arrived damaged.
                    if code in GARBLED_LINE or (code == _UNSUPPORTED and command.startswith("G")):
                        raise RigFault(f"{command} reached the firmware damaged (error {code}). Check the cable.")
                    raise NeedsOperator(f"The firmware rejected {command} with error {code}: {error_text(code)}.")
                case Alarm(code):
                    self._alarmed = True
                    raise NeedsOperator(f"The firmware raised alarm {code}: {alarm_text(code, self.family)}.")
                case Banner():
                    raise self._after_banner()
                case Garbled():
                    raise garbled(line)
                case Status():
                    self.offset = reply.offset or self.offset
                    self._respect_hold(reply)
            yield reply
