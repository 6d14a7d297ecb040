"""The whole rig file."""

from typing import Literal

from config.arm import ArmSettings, NozzleSettings
from config.camera import CameraSettings
from config.section import Section
from config.table import CellSettings, PieceSettings, TableSettings


class Rig(Section):
    format: Literal[1] = 1
    arm: ArmSettings
    nozzle: NozzleSettings = NozzleSettings()
    camera: CameraSettings
    table: TableSettings
    pieces: PieceSettings = PieceSettings()
    cell: CellSettings = CellSettings()
    calibration: str = "calibration.json"
    """The calibration file, relative to the rig file."""
