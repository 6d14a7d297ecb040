"""The first release's `calibration`. See compat/README.md."""

from _jigcell_aliases import add_old_members
from jigcell.calibration import Calibration, CalibrationRefused, Station, View, load_calibration, save_calibration
from jigcell.calibration.model import Lens, PixelPoints, TablePoint, TablePoints
from jigcell.calibration.station import CameraMoved

add_old_members(Lens, slopes="unproject", pixels="project")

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
