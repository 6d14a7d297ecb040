"""The ways of sending the owner a message: an Apprise URL, or a command. Each message is sent by a child process."""

import json
import re
import shutil
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, Protocol

from jigcell.app import apprise_sender
from jigcell.config.notify import NotifySettings
from jigcell.programs import run_program

Occasion = Literal["load", "question", "stopped", "complete", "incomplete", "test"]

_APPRISE_TYPES = {"complete": "success", "stopped": "failure", "test": "info"}


@dataclass(frozen=True)
class Message:
    occasion: Occasion
    title: str
    text: str
    folder: Path | None = None


class NotSent(Exception):
    """Its text completes a sentence that begins with the channel's name, and holds no secret."""


class Channel(Protocol):
    @property
    def name(self) -> str: ...

    def check(self) -> None:
        """Raise `NotSent` if it is plain, without sending, that this channel cannot work."""

    def send(self, message: Message, give_up: threading.Event) -> None:
        """Raises `NotSent` on a failure, after the timeout, or once `give_up` is set."""


class AppriseChannel:
    def __init__(self, number: int, url: str, timeout_s: float) -> None:
        scheme = re.match(r"([a-z0-9]{1,20})://", url)
        self.name = f"notify.urls[{number}]" + (f" ({scheme[1]})" if scheme else "")
        self._url, self._timeout_s = url, timeout_s

    def check(self) -> None:
        self._ask({}, threading.Event())

    def send(self, message: Message, give_up: threading.Event) -> None:
        kind = _APPRISE_TYPES.get(message.occasion, "warning")
        self._ask({"title": message.title, "body": message.text, "notify_type": kind}, give_up)

    def _ask(self, fields: Mapping[str, str], give_up: threading.Event) -> None:
        # -P keeps the script's folder off the import path. Other users can read arguments, so the URL is not one.
        words = [sys.executable, "-P", apprise_sender.__file__]
        status = _run(words, json.dumps({"url": self._url, **fields}), {}, self._timeout_s, give_up)
        if status == apprise_sender.UNKNOWN_URL:
            raise NotSent("is not a URL that Apprise can use. Compare it with Apprise's page for that service.")
        if status == apprise_sender.NOT_DELIVERED:
            raise NotSent("did not take the message. Check the URL and the network.")
        if status:
            raise NotSent("failed inside Apprise. Try: pip install --upgrade apprise")


class CommandChannel:
    name = "notify.command"

    def __init__(self, words: Sequence[str], timeout_s: float) -> None:
        self._words, self._timeout_s = words, timeout_s

    def check(self) -> None:
        if shutil.which(self._words[0]) is None:
            raise NotSent("names a program that was not found. Install it, or give its whole path.")

    def send(self, message: Message, give_up: threading.Event) -> None:
        self.check()
        variables = {
            "JIGCELL_EVENT": message.occasion,
            "JIGCELL_TITLE": message.title,
            "JIGCELL_MESSAGE": message.text,
            "JIGCELL_RUN": str(message.folder or ""),
        }
        if status := _run(self._words, f"{message.text}\n", variables, self._timeout_s, give_up):
            raise NotSent(f"failed with exit status {status}. Run it by hand to see why.")


def channels_for(settings: NotifySettings) -> tuple[list[Channel], str]:
    """The channels, and a line that says why any are left out."""
    channels: list[Channel] = [CommandChannel(settings.command, settings.timeout_s)] if settings.command else []
    if settings.urls and find_spec("apprise") is None:
        return channels, 'notify.urls needs Apprise, so nothing is sent to them. Run: pip install "jigcell[notify]"'
    return [*(AppriseChannel(n, url, settings.timeout_s) for n, url in enumerate(settings.urls)), *channels], ""


def _run(
    words: Sequence[str], text: str, variables: Mapping[str, str], timeout_s: float, give_up: threading.Event
) -> int:
    """The program's exit status. Its output is dropped, because it may quote a password."""
    try:
        with TemporaryFile() as stdin:  # Writing to a pipe could block on a program that does not read.
            stdin.write(text.encode(errors="replace"))
            stdin.seek(0)
            status = run_program(words, timeout_s, stdin=stdin, variables=variables, give_up=give_up)
    except OSError as error:
        raise NotSent(f"cannot be started: {error.strerror}.") from None
    if status is not None:
        return status
    if give_up.is_set():
        raise NotSent("had not sent the last message when jigcell ended.")
    raise NotSent(f"took over {timeout_s:g} s. Check the network, or raise notify.timeout_s.")
