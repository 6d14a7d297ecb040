"""One request at a time to a Magician. Frames have no sequence number, so a queued one is never sent again."""

import struct

from jigcell.config.arm import ArmSettings
from jigcell.drivers.dobot.frames import QUEUE, READ, WRITE, Command, Frame, FrameSplitter
from jigcell.drivers.errors import RigFault
from jigcell.drivers.link import Link

_TRIES = 4


class Session:
    def __init__(self, link: Link, settings: ArmSettings) -> None:
        self._link, self._timeout_s = link, settings.reply_timeout_s

    def read(self, command: Command, size: int, params: bytes = b"") -> bytes:
        """The first `size` bytes of the answer."""
        return self._insist(Frame(command, READ, params), size)[:size]

    def write(self, command: Command, params: bytes = b"") -> None:
        """Only for commands that can safely run twice."""
        self._insist(Frame(command, WRITE, params), 0)

    def offer(self, request: Frame, size: int = 0) -> bytes | None:
        """Try a command that some models ignore."""
        return self._ask(request, size, self._timeout_s / _TRIES)

    def queue(self, command: Command, params: bytes) -> int:
        """Returns its index in the queue."""
        answer = self._ask(Frame(command, QUEUE, params), 8, self._timeout_s)
        if answer is None:
            raise RigFault("The Dobot's answer to a move was missing or garbled. Check the cable and the power.")
        return int(struct.unpack_from("<Q", answer)[0])

    def _insist(self, request: Frame, size: int) -> bytes:
        for _ in range(_TRIES):
            if (answer := self.offer(request, size)) is not None:
                return answer
        raise RigFault(
            f"The Dobot ignores command {request.command}. Check its power and cable, arm.port and arm.protocol."
        )

    def _ask(self, request: Frame, size: int, timeout_s: float) -> bytes | None:
        self._link.read(0)  # Whatever is here answers something older.
        self._link.write(request.encoded())
        splitter, deadline_s = FrameSplitter(), self._link.after(timeout_s)
        while not self._link.passed(deadline_s):
            for frame in splitter.feed(self._link.read(deadline_s)):
                if (frame.command, frame.control) == (request.command, request.control) and len(frame.params) >= size:
                    return frame.params
        return None
