"""A request for pieces that is waiting for its answer, from the page or from the terminal."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from jigcell.console.shared_state import POLL_S
from jigcell.drivers import SafeArm
from jigcell.events import LoadAnswer, LoadRequested


@runtime_checkable
class PolledSupply(Protocol):
    """A supply that can wait for its answer while the page does too."""

    def show(self, request: LoadRequested) -> None:
        """Begin to ask, or begin again."""

    def poll(self) -> LoadAnswer | None:
        """The answer, if it has come. This must not block."""


@dataclass
class OpenLoad:
    request: LoadRequested
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    """Random, so that a page left open from an earlier process cannot answer this request either."""
    answer: LoadAnswer | None = None
    """The page's answer."""

    def wait(self, arm: SafeArm, other: PolledSupply | None) -> LoadAnswer:
        if other:
            other.show(self.request)
        while True:
            pausing = arm.pausing
            arm.checkpoint()
            if other and pausing:  # What was typed during the pause is not an answer.
                other.show(self.request)
            if answer := self.answer or (other.poll() if other else None):
                return answer
            time.sleep(POLL_S)
