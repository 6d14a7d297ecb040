"""The rig file's `vacuum` section."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from jigcell.config.section import Commands, Conflict, Lower, Seconds, Section


def _converter_gain(gain: int) -> int:
    if gain not in (1, 2, 4, 8):
        raise ValueError("write 1, 2, 4 or 8")
    return gain


class VacuumSensor(Section):
    kind: Annotated[Literal["lumenpnp", "m3426", "analog"], Lower]
    """The LumenPnP's I2C sensor, its older boards' M3426 converter, or a Dobot's analogue input."""
    channel: Annotated[int, Field(ge=1, le=20)] = 1
    """The multiplexer's value (1 is the left nozzle), the converter's channel, or the pin."""
    address: Annotated[int, Field(ge=0, le=127)] | None = None
    """The sensor's I2C address, or the A value of M3426. By default the LumenPnP's: 109, or 6."""
    multiplexer_address: Annotated[int, Field(ge=8, le=127)] = 112
    gain: Annotated[int, AfterValidator(_converter_gain)] = 4
    """The G value of M3426."""
    open_reading: float
    """With the vacuum on and the cup empty."""
    sealed_reading: float
    """With the vacuum on and a piece on the cup."""

    @property
    def i2c_address(self) -> int:
        return (6 if self.kind == "m3426" else 109) if self.address is None else self.address

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.open_reading == self.sealed_reading:
            raise Conflict("sealed_reading", "it must differ from open_reading; jigcell jog shows both")
        return self


class VacuumSettings(Section):
    on_commands: Commands = ()
    """Empty means the driver's usual ones."""
    off_commands: Commands = ()
    grip_s: Seconds = 0.1
    """How long the vacuum takes to build."""
    release_s: Seconds = 0.1
    sensor: VacuumSensor | None = None

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if bool(self.on_commands) != bool(self.off_commands):
            given = "on_commands" if self.on_commands else "off_commands"
            raise Conflict(given, "give both on_commands and off_commands, or neither")
        return self
