"""What calibration, and the check after each homing, raise."""

from jigcell.config import InputError
from jigcell.drivers import RigFault


class CalibrationRefused(InputError):
    """The measurements cannot give a calibration to trust. The earlier one stays."""


class CameraMoved(RigFault):
    """The calibration no longer holds, and homing again will not mend it."""

    needs_operator = True
