"""Real cameras (a device, a stream, or a program that takes a photo), and a check for black and stale frames."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from jigcell.config import InputError, Rig
from jigcell.drivers.errors import RigFault
from jigcell.drivers.interfaces import Camera, Image

_LOG = logging.getLogger(__name__)
_MAX_CAMERAS = 8
"""How many device numbers are tried where the system does not list its cameras."""

_MAX_TRIES, _BLACK_LEVEL = 4, 3
"""The most frames taken for one picture, and the highest grey level in a black frame. Both are assumed."""


def open_camera(rig: Rig, warn: Callable[[str], None] = _LOG.warning) -> Camera:
    """Raises `InputError` if it is not there. `warn` hears of each setting that the camera ignores."""
    # OpenCV is slow to import, and commands that only move the arm do not need it.
    from jigcell.drivers.cameras.command import CommandCamera
    from jigcell.drivers.cameras.video import VideoCamera

    try:
        return CommandCamera(rig.camera) if rig.camera.command else VideoCamera(rig.camera, warn)
    except RigFault as error:
        raise InputError(str(error)) from None


def camera_devices() -> list[str]:
    """Each camera's number, for `camera.source`, and its name where the system gives one."""
    if sys.platform == "linux":
        names = sorted(Path("/sys/class/video4linux").glob("video*/name"))
        return [f"{name.parent.name[5:]} ({name.read_text(errors='replace').strip()})" for name in names]
    import cv2

    if sys.platform == "win32":  # Opening each camera to find it would take seconds, and give no name.
        from cv2_enumerate_cameras import enumerate_cameras

        return [f"{camera.index} ({camera.name})" for camera in enumerate_cameras(cv2.CAP_MSMF)]
    from jigcell.drivers.cameras.video import silence_opencv_logs

    silence_opencv_logs()
    return [str(number) for number in range(_MAX_CAMERAS) if cv2.VideoCapture(number).isOpened()]


class CheckedCamera:
    """Implements `Camera`. A sensor's noise never repeats, so a frame that equals the last one is stale."""

    def __init__(self, camera: Camera) -> None:
        self.on_bad_frame: Callable[[str], None] | None = None
        self.latest: Image | None = None
        self._camera = camera

    def capture(self) -> Image:
        rejected = []
        for _ in range(_MAX_TRIES):
            frame = self._camera.capture()
            if frame[::8, ::8].max() <= _BLACK_LEVEL:
                rejected.append("black")
            elif self.latest is not None and np.array_equal(frame[::8, ::8], self.latest[::8, ::8]):
                rejected.append("stale")
            else:
                break
        else:
            # A denoising camera repeats a still scene, so accept the frame. A frozen one fails the later pose checks.
            if rejected[-1] == "black":
                raise RigFault("The camera gives only black frames. Check the lens cap, the light and the cable.")
            rejected = []
        if rejected and self.on_bad_frame:
            self.on_bad_frame(f"a {rejected[0]} frame")
        self.latest = frame
        return frame

    def close(self) -> None:
        self._camera.close()
