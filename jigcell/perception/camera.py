"""Keeps black and stale frames from the cell."""

from collections.abc import Callable

import numpy as np

from jigcell.drivers import Camera, RigFault
from jigcell.vision.raster import Image

_TRIES = 4
_BLACK = 3


class CheckedCamera:
    """Implements `Camera`. A sensor's noise never repeats, so a frame just like the last one is taken again."""

    def __init__(self, camera: Camera) -> None:
        self.on_bad_frame: Callable[[str], None] | None = None
        self.latest: Image | None = None
        self._camera = camera

    def capture(self) -> Image:
        flaws = []
        for _ in range(_TRIES):
            frame = self._camera.capture()
            if frame[::8, ::8].max() <= _BLACK:
                flaws.append("black")
            elif self.latest is not None and np.array_equal(frame[::8, ::8], self.latest[::8, ::8]):
                flaws.append("stale")
            else:
                break
        else:
            # A camera that smooths its noise away repeats a still scene. If it has frozen, the looks will not add up.
            if flaws[-1] == "black":
                raise RigFault("The camera gives only black frames. Check the lens cap, the light and the cable.")
            flaws = []
        if flaws and self.on_bad_frame:
            self.on_bad_frame(f"a {flaws[0]} frame")
        self.latest = frame
        return frame

    def close(self) -> None:
        self._camera.close()
