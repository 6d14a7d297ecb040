"""The whole rig file."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Annotated, Self

from pydantic import Field, model_validator

from jigcell.config.arm import PRINTERS, ArmSettings, NozzleSettings, VacuumSettings
from jigcell.config.calibration import CalibratingSettings
from jigcell.config.camera import CameraSettings
from jigcell.config.commands import HEATS, code_of, consent_for, hazard_of, is_known_safe
from jigcell.config.files import FORMAT
from jigcell.config.notify import NotifySettings
from jigcell.config.section import Conflict, Section
from jigcell.config.table import CellSettings, PieceSettings, TableSettings

_COMMAND_KEYS = ("arm.start_commands", "vacuum.on_commands", "vacuum.off_commands")
_SENSORS = {"grbl": (), "marlin": ("lumenpnp", "m3426"), "dobot": ("analog",), "klipper": (), "printer": ()}


class Rig(Section):
    format: Annotated[int, Field(ge=FORMAT, le=FORMAT)] = FORMAT
    arm: ArmSettings
    nozzle: NozzleSettings = NozzleSettings()
    vacuum: VacuumSettings = VacuumSettings()
    camera: CameraSettings
    table: TableSettings
    pieces: PieceSettings = PieceSettings()
    cell: CellSettings = CellSettings()
    calibrating: CalibratingSettings = CalibratingSettings()
    notify: NotifySettings = Field(NotifySettings(), exclude=True)
    """Left out of `model_dump`, so that its passwords do not reach the simulated rigs that are made from this one."""
    calibration: str = "calibration.json"
    """The calibration file, relative to the rig file."""

    def commands_without_consent(self) -> Iterator[tuple[str, str]]:
        """Each key and line that is neither known to be safe nor allowed by the owner. With any, `open_arm` refuses."""
        for key in _COMMAND_KEYS:
            for line in attrgetter(key)(self):
                if not is_known_safe(line) and code_of(line) not in self.arm.allow_commands:
                    yield key, line

    @model_validator(mode="after")
    def _heights_agree(self) -> Self:
        if self.table.z_mm <= self.arm.workspace.z_mm[0]:
            raise Conflict("table.z_mm", "the nozzle cannot reach it; correct it, or lower arm.workspace.z_mm")
        lowest_mm = self.table.z_mm + 3 * self.pieces.thickness_mm
        if self.arm.safe_z_mm <= lowest_mm:
            raise Conflict(
                "arm.safe_z_mm", f"a carried piece must clear two stacked ones, so raise it above {lowest_mm:g}"
            )
        return self

    @model_validator(mode="after")
    def _spring_takes_a_step(self) -> Self:
        if (self.arm.switch.coarse_step_mm or 0) > (most_mm := self.nozzle.spring_travel_mm / 2):
            raise Conflict(
                "arm.switch.coarse_step_mm", f"the spring must take a whole step, so give {most_mm:g} or less"
            )
        return self

    @model_validator(mode="after")
    def _commands_move_nothing(self) -> Self:
        for key, line in self.commands_without_consent():
            if hazard := hazard_of(line):
                raise Conflict(key, f"{line} {hazard}, so remove it; or, at your own risk, {consent_for(line)}")
        for key in _COMMAND_KEYS:  # Grbl takes an axis word on any line for a move.
            if self.arm.protocol == "grbl" and re.search("[ABCUVW]", " ".join(attrgetter(key)(self))):
                raise Conflict(key, "Grbl would move an axis, so remove the axis word")
            for line in attrgetter(key)(self) if self.arm.protocol in PRINTERS else ():
                if hazard_of(line) == HEATS or code_of(line) == "M500":
                    raise Conflict(key, f"jigcell never heats a printer or stores its settings, so remove {line}")
        return self

    @model_validator(mode="after")
    def _vacuum_suits_arm(self) -> Self:
        protocol, vacuum = self.arm.protocol, self.vacuum
        if vacuum.sensor and protocol in _SENSORS and vacuum.sensor.kind not in _SENSORS[protocol]:
            remedy = f"write {' or '.join(_SENSORS[protocol])}" if _SENSORS[protocol] else "remove the sensor"
            raise Conflict("vacuum.sensor.kind", f"the {protocol} driver cannot read it, so {remedy}")
        if protocol == "dobot" and (vacuum.on_commands or self.arm.start_commands):
            key = "vacuum.on_commands" if vacuum.on_commands else "arm.start_commands"
            raise Conflict(key, "a Dobot takes no G-code, so remove it")
        if self.arm.servo_s and any(re.match(r"M0?[345]\b", line) for line in vacuum.on_commands):
            raise Conflict("vacuum.on_commands", "the servo has the spindle output, so use M8 and M9")
        return self
