"""The LumenPnP's vacuum sensors."""

from jigcell.config.vacuum import VacuumSensor
from jigcell.drivers.link import Link
from jigcell.drivers.marlin.replies import converter_value, i2c_byte
from jigcell.drivers.marlin.session import Session

_COMMAND_REGISTER, _CONVERT = 48, 27
_PRESSURE_REGISTERS = (6, 7, 8)
_CONVERSION_S = 0.03


def read_vacuum(sensor: VacuumSensor, session: Session, link: Link) -> float | None:
    """None if the sensor does not answer."""
    if sensor.kind == "m3426":
        return converter_value(session.send(f"M3426 G{sensor.gain} C{sensor.channel} I1 A{sensor.i2c_address}"))
    session.send(f"M260 A{sensor.multiplexer_address} B{sensor.channel} S1")
    for words in (f"A{sensor.i2c_address}", f"B{_COMMAND_REGISTER}", f"B{_CONVERT}", "S1"):
        session.send(f"M260 {words}")
    link.wait(_CONVERSION_S)
    count = bytearray()
    for register in _PRESSURE_REGISTERS:
        session.send(f"M260 A{sensor.i2c_address} B{register} S1")
        if (byte := i2c_byte(session.send(f"M261 A{sensor.i2c_address} B1 S1"))) is None:
            return None
        count.append(byte)
    return int.from_bytes(count, "big", signed=True)
