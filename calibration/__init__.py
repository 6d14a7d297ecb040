"""Transforms between pixel, table and arm, and the procedures that measure them."""

from calibration.errors import CalibrationRefused, CameraMoved
from calibration.model import Calibration
from calibration.points import PixelPoints, TablePoint, TablePoints
from calibration.station import Station
from calibration.storage import load_calibration, save_calibration
from calibration.view import View

__all__ = [
    "Calibration",
    "CalibrationRefused",
    "CameraMoved",
    "PixelPoints",
    "Station",
    "TablePoint",
    "TablePoints",
    "View",
    "load_calibration",
    "save_calibration",
]
