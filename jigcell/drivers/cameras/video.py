"""A device or a stream through OpenCV. Both buffer old frames, which must never be returned."""

import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.config.camera import CameraSettings
from jigcell.drivers.errors import RigFault
from jigcell.drivers.interfaces import Image

T = TypeVar("T")

_WARM_UP_S = 1.0
"""The time that the automatic controls get to find their values. Assumed."""
_WARM_UPS_TO_ADJUST = 3
"""A search for focus gets this many times as long. Assumed."""
_BUFFERED = (5, 100)
"""The fewest and the most frames to throw away. OpenCV's Video4Linux backend buffers four."""
_WAITED_S = 0.005
"""A grab that takes longer has waited for the sensor, so it did not come from the buffer."""
_SHRINK, _CHANGED_GREY, _CHANGED_PART = 4, 16, 5e-4
"""Two frames, shrunk by that factor, differ if that share of pixels changes by that many grey levels. Assumed."""


class VideoCamera:
    """Implements `Camera`. After a fault, the next capture connects again."""

    def __init__(self, settings: CameraSettings, warn: Callable[[str], None]) -> None:
        self._settings, self._warn = settings, warn
        self._name = re.sub(r"//[^/]*@", "//", str(settings.source))  # Without a password.
        self.is_stream = "://" in self._name
        self._device: cv2.VideoCapture | None = None
        self._locked: dict[str, float] = {}
        self._worker: threading.Thread | None = None
        self._deadline_s = 0.0
        self._setting_up = False
        """Whether the device is being opened or given a setting, as opposed to being asked for frames."""
        self._has_given_a_frame = False
        silence_opencv_logs()
        self._with_timeout(self._check_stream if self.is_stream else self._open_device)

    def capture(self) -> Image:
        return self._with_timeout(self._from_stream if self.is_stream else self._from_device)

    def preview(self) -> Image:
        """A recent frame for a person to watch. It need not have settled."""
        return self._with_timeout(self._glance)

    def adjust(self, names: Sequence[str]) -> dict[str, float]:
        """Switch a device's `CONTROLS` of those names to automatic for a while, and lock them again.

        Returns the values of those that did both. A device keeps its settings from one opening to the next.
        """
        return self._with_timeout(lambda: self._adjust(names))

    def close(self) -> None:
        """A device that is in the middle of a read is released when that ends."""
        if self._worker:
            self._worker.join(self._settings.timeout_s)
        self._device = None

    def _with_timeout(self, work: Callable[[], T]) -> T:
        """OpenCV's reads can hang, and a thread is the only timeout that all its backends allow.

        The limit is on the time since the camera last answered. Some Windows drivers restart the camera for every
        setting, so setting one up can take many times `timeout_s` in all.
        """
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except cv2.error:
                result.set_exception(self._no_picture())
            except Exception as error:
                result.set_exception(error)

        self._worker = threading.Thread(target=run, daemon=True)
        self._extend_deadline()
        self._worker.start()
        while not wait([result], max(self._deadline_s - time.monotonic(), 0)).done:
            if time.monotonic() >= self._deadline_s:
                self._device = self._worker = None
                raise self._too_slow() if self._setting_up else self._no_picture()
        return result.result()

    def _extend_deadline(self) -> None:
        self._deadline_s = time.monotonic() + self._settings.settle_s + self._settings.timeout_s + _WARM_UP_S

    def _open_stream(self) -> cv2.VideoCapture:
        limit_ms = round(1000 * self._settings.timeout_s)
        options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, limit_ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, limit_ms]
        # Each decoding thread would hold a frame back.
        stream = cv2.VideoCapture(str(self._settings.source), cv2.CAP_FFMPEG, [*options, cv2.CAP_PROP_N_THREADS, 1])
        if not stream.isOpened():
            raise RigFault(f"Cannot open the stream {self._name}. Start it, or correct camera.source.")
        return stream

    def _check_stream(self) -> None:
        self._open_stream().release()
        for name in CONTROLS:
            if getattr(self._settings, name) is not None:
                self._warn(f"A stream ignores camera.{name}. Lock it in the program that sends the stream.")

    def _from_stream(self) -> Image:
        """A connection made after the move cannot have buffered anything from before it."""
        time.sleep(self._settings.settle_s)
        stream = self._open_stream()

        def read() -> Image:
            nonlocal stream
            try:
                return self._read(stream)
            except RigFault:  # The address may serve one photo for each connection.
                stream.release()
                stream = self._open_stream()
                return self._read(stream)

        try:
            return self._settled(read)
        finally:
            stream.release()

    def _adjust(self, names: Sequence[str]) -> dict[str, float]:
        device, automatic = self._device or self._open_device(), []
        for name in names:
            switch, on = CONTROLS[name][0], _modes(device, name)[1]
            device.set(switch, on)
            automatic += [name] if device.get(switch) == on else []
            self._locked.pop(name, None)
            self._extend_deadline()
        self._drain(device, _WARM_UPS_TO_ADJUST * _WARM_UP_S)
        self._settings = self._settings.model_copy(update=dict.fromkeys(names))
        failed = dict(lock_controls(device, self._settings, self._locked, self._extend_deadline))
        return {name: self._locked[name] for name in automatic if name not in failed}

    def _glance(self) -> Image:
        if not self.is_stream:
            self._drain(device := self._device or self._open_device(), 0)
            return self._read(device)
        stream = self._open_stream()
        try:
            return self._read(stream)
        finally:
            stream.release()

    def _open_device(self) -> cv2.VideoCapture:
        self._setting_up = True
        device, (width, height) = cv2.VideoCapture(self._settings.source), self._settings.resolution_px
        if not device.isOpened():
            raise RigFault(
                f"Cannot open the camera {self._name}. Close other programs that use it, or correct camera.source."
            )
        self._extend_deadline()
        for key, value in (
            (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")),  # Raw frames of this size are slow over USB.
            (cv2.CAP_PROP_FRAME_WIDTH, width),
            (cv2.CAP_PROP_FRAME_HEIGHT, height),
        ):
            device.set(key, value)
            self._extend_deadline()
        self._warm_up(device)
        for _, warning in lock_controls(device, self._settings, self._locked, self._extend_deadline):
            self._warn(warning)
        self._device, self._setting_up = device, False
        return device

    def _warm_up(self, device: cv2.VideoCapture) -> None:
        """Prove that the device gives frames, and let its automatic controls find their values."""
        self._setting_up = False
        try:
            self._read(device)
            self._has_given_a_frame = True
            self._extend_deadline()
            self._drain(device, _WARM_UP_S)
        except RigFault:
            device.release()  # Another program, such as the one in camera.command, may need it.
            raise
        self._extend_deadline()
        self._setting_up = True

    def _from_device(self) -> Image:
        device = self._device or self._open_device()
        try:
            self._drain(device, self._settings.settle_s)
            return self._settled(lambda: self._read(device))
        except RigFault:
            self._device = None
            device.release()
            raise

    def _drain(self, device: cv2.VideoCapture, seconds: float) -> None:
        """Throw frames away for that long, and on until one has to be waited for: then the queue is empty."""
        # Before Python 3.13, `monotonic` ticks only every 16 ms on Windows, which is too coarse to time a grab.
        until_s, count = time.perf_counter() + seconds, 0
        while True:
            asked_s, count = time.perf_counter(), count + 1
            if not device.grab():
                raise self._no_picture()
            waited = time.perf_counter() - asked_s > _WAITED_S
            if asked_s >= until_s and count >= _BUFFERED[0 if waited else 1]:
                return

    def _read(self, capture: cv2.VideoCapture) -> Image:
        got, frame = capture.read()
        if not got:
            raise self._no_picture()
        return np.asarray(frame, np.uint8)

    def _settled(self, read: Callable[[], Image]) -> Image:
        """The first frame that shows the same as the one before it."""
        until_s, before = time.monotonic() + self._settings.timeout_s / 2, _shrunk(read())
        while True:
            now = _shrunk(frame := read())
            if now.shape == before.shape:
                change = np.abs(now - before * (now.mean() + 1) / (before.mean() + 1))  # Lamps flicker.
                if (change > _CHANGED_GREY).mean() <= _CHANGED_PART:
                    return frame
            if time.monotonic() > until_s:
                raise RigFault("The picture does not settle. Steady the camera and the light, and keep out of view.")
            before = now

    def _no_picture(self) -> RigFault:
        if self.is_stream:
            return RigFault(f"The stream {self._name} gives no picture. Check its sender and the network.")
        if self._has_given_a_frame:
            return RigFault(f"The camera {self._name} gives no picture any more. Check its cable.")
        width, height = self._settings.resolution_px
        return RigFault(
            f"The camera {self._name} opens but gives no picture. Close other programs that use it, and check "
            "camera.source. OpenCV cannot read a Raspberry Pi camera module: for one, set camera.command to "
            f'"rpicam-still --nopreview --immediate --width {width} --height {height} --output {{path}}".'
        )

    def _too_slow(self) -> RigFault:
        return RigFault(
            f"The camera {self._name} took more than {self._settings.timeout_s:g} s to open or to accept one setting. "
            "Raise camera.timeout_s, or close other programs that use the camera."
        )


def silence_opencv_logs() -> None:
    """Failures are reported in one line here. The probe's limits stop FFmpeg studying a stream for seconds."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_flags;prefer_tcp|fpsprobesize;0|analyzeduration;1")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def _shrunk(frame: Image) -> NDArray[np.float32]:
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) if frame.ndim == 3 else frame
    return np.asarray(cv2.resize(grey, None, fx=1 / _SHRINK, fy=1 / _SHRINK, interpolation=cv2.INTER_AREA), np.float32)


CONTROLS = {
    "exposure": (cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE),
    "focus": (cv2.CAP_PROP_AUTOFOCUS, cv2.CAP_PROP_FOCUS),
    "white_balance": (cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_WB_TEMPERATURE),
}


def lock_controls(
    device: cv2.VideoCapture, settings: CameraSettings, locked: dict[str, float], answered: Callable[[], None]
) -> Iterator[tuple[str, str]]:
    """Yields the name of each control that does not take, with a warning.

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
        manual = _modes(device, name)[0]
        for key, value in ((automatic, manual), (control, wanted)):
            device.set(key, value)
            answered()
        if not math.isclose(got := read(control), wanted, rel_tol=0.05):
            text = f"The camera ignores camera.{name}: it reads {got:g}, not {wanted:g}. Try a value in its range."
            yield name, text
        elif read(automatic) != manual:
            text = f"The camera does not confirm that its {name.replace('_', ' ')} is locked."
            yield name, f"{text} If it is automatic, lock it by other means."


def _modes(device: cv2.VideoCapture, name: str) -> tuple[int, int]:
    """The values that make a control manual and automatic. Video4Linux numbers its exposure modes."""
    return (1, 3) if name == "exposure" and device.getBackendName() == "V4L2" else (0, 1)
