"""A camera wrapper that rejects black and stale frames."""

from collections.abc import Callable

import numpy as np

from jigcell.drivers import Camera, RigFault
from jigcell.vision.raster import Image

_MAX_TRIES, _BLACK_LEVEL = 4, 3
"""The most frames taken for one picture, and the highest grey level in a black frame. Both are assumed."""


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
