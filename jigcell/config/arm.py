"""The rig file's `arm`, `nozzle` and `vacuum` sections."""

from importlib.metadata import entry_points
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticKnownError

from jigcell.config.commands import code_of
from jigcell.config.section import Commands, Conflict, Lower, Positive, Seconds, Section, Span, Upper

DRIVERS_GROUP = "jigcell.drivers"
"""The entry point by which other packages add protocols."""
PYTHON_PROTOCOL = "python"
"""Stands for a driver that is passed to the Python API."""
_SHIPPED_PROTOCOLS = ("grbl", "marlin", "dobot", "klipper", "printer")
PRINTERS = ("klipper", "printer")
"""The protocols of 3D printers."""
API_KEY = r"[A-Za-z0-9._-]+"

Letter = Annotated[Literal["X", "Y", "Z", "A", "B", "C", "U", "V", "W"], Upper]
Speed = Annotated[float, Field(ge=0.1, le=100_000)]


def is_web_address(port: str) -> bool:
    return port.lower().startswith(("http://", "https://"))


def _has_driver(protocol: str) -> str:
    known = [*_SHIPPED_PROTOCOLS, PYTHON_PROTOCOL]
    if protocol not in known and protocol not in (known := known + sorted(entry_points(group=DRIVERS_GROUP).names)):
        raise ValueError(f"there is no such driver, so write one of {', '.join(known)}")
    return protocol


class Ring(Section):
    """The part of a ring round the origin that an arm on a turning base reaches."""

    radius_mm: Span
    bearing_deg: Span


class Workspace(Section):
    """Where the nozzle may go, in the arm's coordinates."""

    x_mm: Span
    y_mm: Span
    z_mm: Span
    turn_deg: Span = (-360.0, 360.0)
    """With a ring this is the wrist's range, which turns with the base."""
    ring: Ring | None = None

    @property
    def spans(self) -> dict[str, tuple[float, float]]:
        """The range of x, y, z and the turn, by its key in the rig file."""
        return {"x_mm": self.x_mm, "y_mm": self.y_mm, "z_mm": self.z_mm, "turn_deg": self.turn_deg}


class Axes(Section):
    """The firmware's letter for each axis."""

    x: Letter = "X"
    y: Letter = "Y"
    z: Letter = "Z"
    turn: Letter = "A"

    @property
    def letters(self) -> str:
        return self.x + self.y + self.z + self.turn

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.letters)) < 4:
            raise ValueError("give each axis a letter of its own")
        return self


class Switch(Section):
    """The nozzle's contact switch."""

    step_mm: Annotated[float, Field(ge=0.01, le=1)] = 0.1
    """How far the nozzle descends between readings, with `sensing: switch`."""
    coarse_step_mm: Annotated[float, Field(ge=0.1, le=10)] | None = None
    """A long descent first goes in steps of this size, and then repeats the last in small ones."""
    endstop: Annotated[str, Field(pattern=r"^\w+$")] = "z_probe"
    """Marlin: its name in the answer to M119."""
    pin: Annotated[int, Field(ge=1, le=20)] = 15
    """Dobot: its extended I/O pin."""
    closed_level: Annotated[int, Field(ge=0, le=1)] = 0
    """Dobot: what the pin reads on contact."""


class ArmSettings(Section):
    protocol: Annotated[str, Lower, AfterValidator(_has_driver)] = "grbl"
    port: Annotated[str, Field(min_length=1)] | None = Field(default=None, validate_default=True)
    """None for a driver that uses an SDK."""
    baud: Annotated[int, Field(ge=1200, le=12_000_000)] = 115200
    api_key: Annotated[str, Field(pattern=f"^{API_KEY}$")] | None = Field(default=None, exclude=True, repr=False)
    """Moonraker's. It is left out of `model_dump`, so that it does not reach a run's folder."""
    workspace: Workspace
    safe_z_mm: float
    speed_mm_s: Speed = 500.0
    acceleration_mm_s2: Speed = 3000.0
    z_speed_mm_s: Speed = 100.0
    turn_speed_deg_s: Speed = 720.0
    turn_acceleration_deg_s2: Speed = 10_000.0
    press_speed_mm_s: Speed = 20.0
    sensing: Annotated[Literal["probe", "switch", "camera"], Lower] = "probe"
    switch: Switch = Switch()
    axes: Axes = Axes()
    servo_s: tuple[Positive, Positive] | None = None
    """Grbl: a servo on the spindle output turns the nozzle. The S values at the two ends of `turn_deg`."""
    turn_steps: Annotated[float, Field(ge=360, le=1_000_000)] = 3200.0
    """A Marlin printer: the steps of the extruder's motor for one turn of the nozzle."""
    moving_bed: bool = True
    """A printer: whether its bed moves sideways, which can slide the pieces."""
    z_home_mm: tuple[float, float] | None = None
    """A printer: where homing lowers the nozzle to the bed, if the firmware does not tell."""
    start_commands: Commands = ()
    """Sent before each homing, such as to switch a light on."""
    allow_commands: tuple[Annotated[str, Upper, Field(pattern=r"^[GM]\d{1,4}$"), AfterValidator(code_of)], ...] = ()
    """Codes that the owner allows in the lists of commands, beyond those known to be safe."""
    boot_s: Seconds = 2.5
    """How long a board that resets when its port is opened takes to start."""
    reply_timeout_s: Annotated[Seconds, Field(gt=0)] = 2.0
    motion_timeout_s: Annotated[Seconds, Field(gt=0)] = 120.0
    """The longest that homing, or any one move, may take."""
    options: dict[str, str | int | float] = Field(default_factory=dict)
    """For drivers from other packages."""

    @property
    def driven_letters(self) -> str:
        """The axes that the firmware drives. A servo's turn is not one of them."""
        return self.axes.letters[: 3 if self.servo_s else 4]

    @field_validator("port")
    @classmethod
    def _port_if_needed(cls, port: str | None, info: ValidationInfo) -> str | None:
        if port is None and info.data.get("protocol") in _SHIPPED_PROTOCOLS:
            raise PydanticKnownError("missing")
        return port

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = self.workspace.z_mm
        if not low < self.safe_z_mm <= high:
            raise Conflict("safe_z_mm", f"it must lie within workspace.z_mm, {low:g} to {high:g}")
        if self.protocol == "dobot" and self.sensing == "probe":
            raise Conflict("sensing", "a Dobot has no probing move, so write switch or camera")
        if self.protocol == "dobot" and self.workspace.ring is None:
            raise Conflict("workspace", "a Dobot reaches a ring, so add ring, with radius_mm and bearing_deg")
        if self.servo_s and self.protocol in _SHIPPED_PROTOCOLS and self.protocol != "grbl":
            raise Conflict("servo_s", "only the grbl driver turns a servo, so remove it")
        if self.servo_s and self.servo_s[0] == self.servo_s[1]:
            raise Conflict("servo_s", "give two different S values")
        return self

    @model_validator(mode="after")
    def _suits_a_printer(self) -> Self:
        if self.protocol in _SHIPPED_PROTOCOLS and self.protocol != "klipper" and is_web_address(self.port or ""):
            raise Conflict("port", "a web address is Moonraker's, so write protocol: klipper, or give a serial port")
        if self.protocol == "klipper" and self.sensing == "probe":
            raise Conflict("sensing", "Klipper's probing move cannot be given a depth, so write switch or camera")
        if self.protocol in PRINTERS and not self.axes.letters.startswith("XYZ"):
            raise Conflict("axes", "a printer's axes are X, Y and Z, so remove it")
        return self


class NozzleSettings(Section):
    cup_diameter_mm: Positive = 6.0
    spring_travel_mm: Positive = 4.0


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
