"""Locks a device's exposure, focus and white balance, and reads them back."""

import math
from collections.abc import Callable, Iterator

import cv2

from jigcell.config.camera import CameraSettings

CONTROLS = {
    "exposure": (cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE),
    "focus": (cv2.CAP_PROP_AUTOFOCUS, cv2.CAP_PROP_FOCUS),
    "white_balance": (cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_WB_TEMPERATURE),
}


def lock_controls(
    device: cv2.VideoCapture, settings: CameraSettings, locked: dict[str, float], answered: Callable[[], None]
) -> Iterator[str]:
    """Yields a warning for each control that does not take.

    `locked` keeps the values, for a device that is opened again. `answered` is called each time the device has
    answered a request, which can take seconds.
    """

    def read(control: int) -> float:
        value = device.get(control)
        answered()
        return value

    for name, (automatic, control) in CONTROLS.items():
        given: float | None = getattr(settings, name)
        wanted = locked.setdefault(name, read(control) if given is None else given)
        # Video4Linux numbers its exposure modes, and manual is 1.
        manual = 1 if name == "exposure" and device.getBackendName() == "V4L2" else 0
        for key, value in ((automatic, manual), (control, wanted)):
            device.set(key, value)
            answered()
        if not math.isclose(got := read(control), wanted, rel_tol=0.05):
            yield f"The camera ignores camera.{name}: it reads {got:g}, not {wanted:g}. Try a value in its range."
        elif read(automatic) != manual:
            words = name.replace("_", " ")
            yield f"The camera does not confirm that its {words} is locked. If it is automatic, lock it by other means."
