"""Real cameras: a device, a stream, or a program that takes a photo."""

import logging
from collections.abc import Callable

from jigcell.config import InputError, Rig
from jigcell.drivers.errors import RigFault
from jigcell.drivers.interfaces import Camera

_LOG = logging.getLogger(__name__)


def open_camera(rig: Rig, warn: Callable[[str], None] = _LOG.warning) -> Camera:
    """Raises `InputError` if it is not there. `warn` hears of each setting that the camera ignores."""
    # OpenCV is slow to import, and commands that only move the arm do not need it.
    from jigcell.drivers.cameras.command import CommandCamera
    from jigcell.drivers.cameras.video import VideoCamera

    try:
        return CommandCamera(rig.camera) if rig.camera.command else VideoCamera(rig.camera, warn)
    except RigFault as error:
        raise InputError(str(error)) from None
