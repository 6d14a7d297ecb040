"""A camera worked by another program, such as gphoto2 for a DSLR."""

import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from jigcell.config.camera import CameraSettings
from jigcell.drivers.errors import RigFault
from jigcell.drivers.interfaces import Image
from jigcell.programs import run_program


class CommandCamera:
    """Implements `Camera`. Each photo gets a new folder, so that an old one can never be taken for it."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings, self._name = settings, settings.command[0]
        if shutil.which(self._name) is None:
            raise RigFault(f"The camera's program {self._name} was not found. Install it, or correct camera.command.")

    def capture(self) -> Image:
        time.sleep(self._settings.settle_s)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            photo = Path(folder, "photo.jpg")
            self._run(photo, Path(folder, "log"))
            data = np.fromfile(photo, np.uint8) if photo.is_file() else np.zeros(0, np.uint8)
        # A camera that points down guesses its orientation, and may guess differently each time.
        frame = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION) if data.size else None
        if frame is None:
            raise RigFault(
                f"{self._name} wrote no JPEG or PNG to {{path}}. Check camera.command, and the image format."
            )
        return np.asarray(frame, np.uint8)

    def close(self) -> None:
        """The program holds the camera only while it runs."""

    def _run(self, photo: Path, log: Path) -> None:
        words = [word.replace("{path}", str(photo)) for word in self._settings.command]
        try:
            with log.open("wb") as output:
                status = run_program(words, self._settings.timeout_s, output=output)
        except OSError as error:
            raise RigFault(f"Cannot run {self._name}: {error.strerror}. Correct camera.command.") from None
        if status is None:
            raise RigFault(f"{self._name} took no photo in time. Wake the camera, or raise camera.timeout_s.")
        if status:
            said = " ".join(log.read_text(errors="replace").split())[-200:] or f"exit status {status}"
            raise RigFault(f"{self._name} failed ({said}). Check the camera, and camera.command.")
