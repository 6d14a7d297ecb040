"""Calls the owner when the cell needs a person, stops or finishes. Nothing here can delay or stop the run."""

import math
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from jigcell.app.notify_channels import Channel, Message, NotSent, Occasion, channels_for
from jigcell.cell import State
from jigcell.config import InputError, Rig
from jigcell.console.wording import counted, duration
from jigcell.drivers import RigFault, Stopped
from jigcell.events import CellStarted, Event, LoadRequested, QuestionAsked, StateEntered

# All assumed.
LAST_MESSAGE_S = 10.0  # How long an ending run waits for its messages to get out.
_QUESTIONS_APART_S = 600.0  # Questions come in bursts, and one call brings the owner for all of them.
_MAX_TO_DO = 3  # More lines of an incomplete run's to-do list are left to the report.
_MAX_CHARACTERS = 1_000  # Several services refuse a longer message.
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")


class Notifier:
    """An event listener that decides what the owner is told. `send` must not block."""

    def __init__(self, folder: Path, send: Callable[[Message], None]) -> None:
        self._folder, self._send = folder.resolve(), send
        self._working = False
        """Whether the cell has started or resumed, and its end has not been told yet."""
        self._asked_s = -math.inf

    def __call__(self, event: Event) -> None:
        match event:
            case CellStarted():
                self._working, self._asked_s = True, -math.inf
            case LoadRequested():
                self._tell("load", "The cell needs pieces", event.text)
            case QuestionAsked() if event.t >= self._asked_s + _QUESTIONS_APART_S:
                self._asked_s = event.t
                self._tell("question", "The cell has a question", event.text)
            case StateEntered(state=State.STOPPED):
                self.stopped(event.reason)

    def stopped(self, reason: str) -> None:
        """One stop can come here three times: from the journal, with the summary, and as an exception."""
        self._end("stopped", "The cell has stopped", reason or "No reason was recorded.")

    def finished(self, summary: Mapping[str, Any]) -> None:
        """Take the content of `summary.json`, however the run ended."""
        to_do, taken = summary["to_do"], duration(summary["machine_time_s"])
        placed = f"{summary['placed']:,} of {counted(summary['pieces'], 'piece')} placed, in {taken}."
        if summary["status"] == "stopped":
            self.stopped(" ".join(to_do))
        elif summary["status"] == "complete":
            self._end("complete", "The puzzle is complete", placed)
        else:
            rest = [f"And {len(to_do) - _MAX_TO_DO} more, in the report."] if len(to_do) > _MAX_TO_DO else []
            self._end("incomplete", "The puzzle is incomplete", "\n".join([placed, *to_do[:_MAX_TO_DO], *rest]))

    def _end(self, occasion: Occasion, title: str, text: str) -> None:
        if self._working:
            self._working = False
            self._tell(occasion, title, text)

    def _tell(self, occasion: Occasion, title: str, text: str) -> None:
        # A fault can quote the camera's URL, or any bytes that the firmware sent.
        text = "".join(c if c.isprintable() or c == "\n" else "?" for c in _URL_PASSWORD.sub("", text))
        self._send(Message(occasion, f"jigcell: {title}", text[:_MAX_CHARACTERS], self._folder))


class _Outbox:
    """Sends one channel's messages in order, on a thread of its own, so that a slow channel holds up no other."""

    def __init__(self, channel: Channel, warn: Callable[[str], None], give_up: threading.Event) -> None:
        self.messages: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        """None ends the thread."""
        self._channel, self._warn, self._give_up = channel, warn, give_up
        self._warned = False
        self.thread = threading.Thread(target=self._work, name="notify", daemon=True)
        self.thread.start()

    def _work(self) -> None:
        while (message := self.messages.get()) and not self._give_up.is_set():
            try:
                self._channel.send(message, self._give_up)
            except Exception as error:
                # Only the text of `NotSent` is known to hold no secret.
                self._warn_once(str(error) if isinstance(error, NotSent) else f"failed ({type(error).__name__}).")

    def _warn_once(self, why: str) -> None:
        if not self._warned:
            self._warned = True
            with suppress(Exception):  # The terminal may be gone, and the next message may still get through.
                self._warn(f"A notification was not sent: {self._channel.name} {why}")


@contextmanager
def notifying(rig: Rig, folder: Path, warn: Callable[[str], None]) -> Iterator[Notifier]:
    """A listener for the journal of the run in `folder`. `warn` may be called on another thread, within the block."""
    channels, left_out = channels_for(rig.notify)
    if left_out:
        warn(left_out)
    give_up = threading.Event()
    outboxes = [_Outbox(channel, warn, give_up) for channel in channels]

    def send(message: Message | None) -> None:
        for outbox in outboxes:
            outbox.messages.put(message)

    def wait(seconds: float) -> None:
        deadline_s = time.monotonic() + seconds
        with suppress(KeyboardInterrupt):  # Ctrl-C only cuts the wait short.
            for outbox in outboxes:
                outbox.thread.join(max(deadline_s - time.monotonic(), 0))

    notifier = Notifier(folder, send)
    try:
        yield notifier
    except BaseException as error:
        notifier.stopped(str(error) if isinstance(error, InputError | RigFault | Stopped) else f"Stopped by {error!r}.")
        raise
    finally:
        send(None)
        wait(LAST_MESSAGE_S)
        give_up.set()
        wait(1)  # For each thread to kill its process.
