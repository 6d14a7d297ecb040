"""Vacuum sensors, as the firmwares pass them on."""

import math

from jigcell.config.vacuum import VacuumSensor
from jigcell.sim.mechanism import Mechanism

_CONVERSION_S = 0.02


def vacuum_reading(sensor: VacuumSensor | None, sucking: bool, mechanism: Mechanism) -> int:
    """With the pump off, the reading is further from sealed than an open cup's."""
    if sensor is None:
        return 0
    sealed = 1.0 if mechanism.sealed else 0.0 if sucking else -0.3
    return round(sensor.open_reading + sealed * (sensor.sealed_reading - sensor.open_reading))


class I2cBus:
    """The LumenPnP's: a pressure sensor behind a multiplexer, or the older boards' converter."""

    def __init__(self, sensor: VacuumSensor | None) -> None:
        self._sensor = sensor
        self._address = self._channel = self._register = 0
        self._message: list[int] = []
        self._previous = self._latest = bytes(3)
        self._ready_s = -math.inf

    def run(self, code: str, words: dict[str, float], reading: int, now_s: float) -> list[str] | None:
        """The lines that come before `ok`; None for a command that this board lacks."""
        if self._sensor is None:
            return None
        if self._sensor.kind == "m3426":
            answer = [f"V:{reading} C:{words.get('C', 1):.0f} G:{words.get('G', 1):.0f} I:1"]
            return answer * (words.get("A") == self._sensor.i2c_address) if code == "M3426" else None
        if code == "M260":
            self._write(words, reading, now_s)
            return []
        if code != "M261":
            return None
        address = self._sensor.i2c_address
        if words.get("A") != address or self._channel != self._sensor.channel or self._register not in (6, 7, 8):
            return []
        count = self._latest if now_s >= self._ready_s else self._previous
        return [f"echo:i2c-reply: from:{address} bytes:1 data:{count[self._register - 6]:02X}"]

    def _write(self, words: dict[str, float], reading: int, now_s: float) -> None:
        self._address = int(words.get("A", self._address))
        self._message += [int(words["B"])] if "B" in words else []
        if "S" not in words or not self._message:
            return
        message, self._message = self._message, []
        if self._sensor and self._address == self._sensor.multiplexer_address:
            self._channel = message[0]
        elif message == [48, 27]:
            self._previous, self._latest = self._latest, (reading % 2**24).to_bytes(3, "big")
            self._ready_s = now_s + _CONVERSION_S
        else:
            self._register = message[0]
