"""Holds a simulated machine to a speed that a person can watch."""

import time

from jigcell.drivers import Clock, Port

_SLICE_S = 0.02
"""The longest that a read waits in real time, and so that a stop goes unnoticed."""


class PacedPort:
    """Implements `Port`, over one on a virtual clock. With no speed it adds nothing."""

    def __init__(self, port: Port, clock: Clock) -> None:
        self.speed: float | None = None
        self._port, self._clock = port, clock

    def open(self) -> bool:
        return self._port.open()

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def read(self, timeout_s: float) -> bytes:
        if self.speed is None:
            return self._port.read(timeout_s)
        virtual_s, real_s = self._clock.now_s(), time.monotonic()
        data = self._port.read(min(timeout_s, _SLICE_S * self.speed))
        time.sleep(max(0.0, real_s + (self._clock.now_s() - virtual_s) / self.speed - time.monotonic()))
        return data

    def close(self) -> None:
        self._port.close()
