"""The camera during setup. Every picture that it takes is also shown on the page."""

from collections.abc import Sequence

from jigcell.config import Rig
from jigcell.console.setup_page import SetupPage
from jigcell.drivers import Camera, Check, RigFault, open_camera
from jigcell.drivers.cameras.video import VideoCamera
from jigcell.drivers.interfaces import Image

_OPENING_KEYS = {"source", "command", "resolution_px", "exposure", "focus", "white_balance", "settle_s", "timeout_s"}
"""A change to any other key does not need the camera to be opened again."""


class LiveCamera:
    """Implements `Camera`."""

    def __init__(self, page: SetupPage) -> None:
        self.warnings: list[Check] = []
        """The settings that the camera ignored when it was opened."""
        self._page = page
        self._camera: Camera | None = None
        self._opened_with: dict[str, object] = {}

    @property
    def takes_photos(self) -> bool:
        """A camera that is driven by a command may wear its shutter, so it takes only one picture at each stop."""
        return not isinstance(self._camera, VideoCamera | None)

    @property
    def is_device(self) -> bool:
        return isinstance(self._camera, VideoCamera) and not self._camera.is_stream

    def adjust(self, names: Sequence[str]) -> dict[str, float]:
        """Have a device set those controls for what it now sees. Returns the values of those that it has locked."""
        if not (isinstance(self._camera, VideoCamera) and self.is_device):
            return {}
        self._page.working("Letting the camera adjust itself")
        return self._camera.adjust(names)

    def open(self, rig: Rig) -> None:
        if (wanted := rig.camera.model_dump(include=_OPENING_KEYS)) != self._opened_with:
            self.close()
            self._page.working("Opening the camera")
            self._camera = open_camera(rig, lambda text: self.warnings.append(Check("warning", text)))
            self._opened_with = wanted

    def capture(self) -> Image:
        assert self._camera
        self._page.show_frame(image := self._camera.capture())
        return image

    def preview(self) -> Image | None:
        """A picture for the owner to watch. If that fails, the page says why, and the step goes on."""
        if (camera := self._camera) is None:
            return None
        try:
            image = camera.preview() if isinstance(camera, VideoCamera) else camera.capture()
        except RigFault as fault:
            self._page.notify(str(fault))
            return None
        self._page.show_frame(image)
        return image

    def close(self) -> None:
        if self._camera:
            self._camera.close()
        self._camera, self._opened_with, self.warnings = None, {}, []
