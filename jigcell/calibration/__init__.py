"""Transforms between pixel, table and arm, and the procedures that measure them."""

from jigcell.calibration.evidence import CalibrationRefused
from jigcell.calibration.model import Calibration, View
from jigcell.calibration.station import Station
from jigcell.calibration.storage import load_calibration, save_calibration

__all__ = ["Calibration", "CalibrationRefused", "Station", "View", "load_calibration", "save_calibration"]
