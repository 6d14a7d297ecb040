import sys
import threading
import time
from collections import deque
from contextlib import closing
from typing import ClassVar

import cv2
import numpy as np
import pytest

from jigcell.config import InputError
from jigcell.drivers import RigFault, open_camera
from jigcell.drivers.cameras import video
from jigcell.sim.serve.web import CAMERA_PATH, WebServer
from tests.drivers.bench import changed


def picture(place):
    image = np.full((120, 160, 3), 40, np.uint8)
    image[40:80, place : place + 30] = 200
    return image


def place_in(frame):
    return int(np.argmax(frame[60, :, 0] > 120))


def camera(warn=print, **keys):
    return closing(open_camera(changed("grbl", camera={"settle_s": 0, "timeout_s": 20} | keys), warn))


class Webcam:
    """As a USB camera behaves: its queue fills with old frames, and some controls do nothing."""

    scene: ClassVar = deque()
    plugged = hung = False
    opened = None

    def __init__(self, source):
        self.queue, self.frame = deque(), None
        self.controls = {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_EXPOSURE: 156, cv2.CAP_PROP_AUTO_WB: 1}
        Webcam.opened = self

    def isOpened(self):
        return self.plugged

    def getBackendName(self):
        return "V4L2"

    def get(self, control):
        return self.controls.get(control, -1)

    def set(self, control, value):
        if control in (cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE):
            self.controls[control] = value

    def grab(self):
        if not self.queue:
            time.sleep(1 if self.hung else 0.008)
            self.queue.append(self.scene.popleft() if len(self.scene) > 1 else self.scene[0])
        self.frame = self.queue.popleft()
        return self.plugged

    def read(self):
        return self.grab(), picture(self.frame)

    def release(self):
        pass


@pytest.fixture
def webcam(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    monkeypatch.setattr(video, "_WARM_UP_S", 0)
    monkeypatch.setattr(Webcam, "scene", deque([10]))
    monkeypatch.setattr(Webcam, "plugged", True)
    return Webcam


def test_a_devices_buffered_and_shaking_frames_are_passed_over(webcam):
    with camera() as device:
        webcam.opened.queue.extend([10] * 30)
        webcam.scene = deque([*range(20, 100, 4), 100])
        assert place_in(device.capture()) == 100


def test_a_picture_that_never_settles_is_a_fault(webcam):
    with camera(timeout_s=1) as device:
        webcam.scene = deque([10, 60] * 500)
        with pytest.raises(RigFault, match="does not settle"):
            device.capture()


def test_controls_are_locked_and_those_ignored_are_named(webcam):
    warnings = []
    with camera(warnings.append, focus=30):
        assert webcam.opened.get(cv2.CAP_PROP_AUTO_EXPOSURE) == 1
        assert webcam.opened.get(cv2.CAP_PROP_EXPOSURE) == 156
    assert len(warnings) == 2
    assert "ignores camera.focus: it reads -1, not 30" in warnings[0]
    assert "white balance" in warnings[1]


def test_a_locked_device_adjusts_itself_again_and_names_only_what_it_then_locked(webcam, monkeypatch):
    grab = Webcam.grab

    def grab_in_brighter_light(device):
        if device.controls[cv2.CAP_PROP_AUTO_EXPOSURE] == 3:
            device.controls[cv2.CAP_PROP_EXPOSURE] = 40
        return grab(device)

    with camera(exposure=80) as device:
        monkeypatch.setattr(Webcam, "grab", grab_in_brighter_light)
        assert device.adjust(["focus"]) == {}
        assert webcam.opened.get(cv2.CAP_PROP_EXPOSURE) == 80
        assert device.adjust(["exposure", "focus", "white_balance"]) == {"exposure": 40}
        assert webcam.opened.get(cv2.CAP_PROP_AUTO_EXPOSURE) == 1


def test_a_device_that_is_unplugged_is_a_fault_until_it_is_back(webcam):
    with camera(exposure=80) as device:
        webcam.plugged = False
        for cause in ("no picture", "Cannot open"):
            with pytest.raises(RigFault, match=cause):
                device.capture()
        webcam.plugged = True
        assert place_in(device.capture()) == 10
        assert webcam.opened.get(cv2.CAP_PROP_EXPOSURE) == 80


def test_a_device_that_hangs_times_out(webcam):
    with camera(timeout_s=0.5) as device:
        webcam.opened.hung = True
        with pytest.raises(RigFault, match="no picture"):
            device.capture()


def test_a_device_whose_settings_take_longer_than_the_timeout_in_all_works(webcam, monkeypatch):
    quick = webcam.set
    monkeypatch.setattr(webcam, "set", lambda *setting: (time.sleep(0.25), quick(*setting)))
    with camera(timeout_s=2, exposure=80) as device:  # There are nine settings.
        assert place_in(device.capture()) == 10
        assert webcam.opened.get(cv2.CAP_PROP_EXPOSURE) == 80


def test_a_device_that_hangs_on_one_setting_is_not_blamed_on_its_cable(webcam, monkeypatch):
    monkeypatch.setattr(webcam, "set", lambda *_: threading.Event().wait())
    with pytest.raises(InputError, match=r"one setting\. Raise camera\.timeout_s"):
        camera(timeout_s=0.2)


@pytest.mark.parametrize("read", [lambda _: (False, None), lambda _: threading.Event().wait()], ids=["fails", "hangs"])
def test_a_device_that_opens_but_gives_no_frames_is_pointed_to_a_command(read, webcam, monkeypatch):
    monkeypatch.setattr(webcam, "read", read)
    with pytest.raises(InputError, match=r"Raspberry Pi.*camera\.command") as raised:
        camera(timeout_s=1)
    assert "cable" not in str(raised.value)
    example = changed("grbl", camera={"command": str(raised.value).split('"')[1]}).camera.command
    assert (example[0], example[-1]) == ("rpicam-still", "{path}")


def test_a_missing_device_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="Cannot open the camera"):
        camera(source=str(tmp_path / "video9"))


@pytest.fixture
def stream():
    server = WebServer(lambda: cv2.imencode(".jpg", picture(server.place))[1].tobytes(), lambda: server.place, bytes)
    server.place = 10
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_stream_shows_the_present_scene(stream):
    warnings = []
    with camera(warnings.append, source=stream.url + CAMERA_PATH, exposure=5) as phone:
        for stream.place in (10, 90, 30):
            assert place_in(phone.capture()) == stream.place
    assert warnings == ["A stream ignores camera.exposure. Lock it in the program that sends the stream."]


def test_an_address_that_serves_single_photos_works(stream, monkeypatch):
    def one_photo(handler):
        handler._begin("image/jpeg")
        handler.wfile.write(stream.photograph())

    monkeypatch.setattr(stream.RequestHandlerClass, "do_GET", one_photo)
    with camera(source=f"{stream.url}/shot.jpg") as phone:
        stream.place = 70
        assert place_in(phone.capture()) == 70


def test_a_wrong_address_is_bad_input_and_its_password_is_not_shown(stream, capfd):
    with pytest.raises(InputError, match="Cannot open the stream") as raised:
        camera(source=stream.url.replace("//", "//me:secret@") + "/nothing")
    assert "secret" not in str(raised.value) + capfd.readouterr().err


def program(code):
    return [sys.executable, "-S", "-c", f"import shutil, sys, time; {code}", "{path}"]


def test_a_command_takes_the_photo(tmp_path):
    with camera(command=program(f"shutil.copy({str(tmp_path / 'a b.png')!r}, sys.argv[1])")) as dslr:
        for place in (10, 90):
            cv2.imwrite(str(tmp_path / "a b.png"), picture(place))
            assert place_in(dslr.capture()) == place


@pytest.mark.parametrize(
    ("code", "timeout_s", "cause"),
    [
        ("pass", 20, "wrote no JPEG"),
        ("open(sys.argv[1], 'w').write('raw')", 20, "wrote no JPEG"),
        ("sys.exit('Out of focus')", 20, "Out of focus"),
        ("time.sleep(30)", 0.2, "in time"),
    ],
)
def test_a_command_that_fails_is_a_fault(code, timeout_s, cause):
    with camera(command=program(code), timeout_s=timeout_s) as dslr, pytest.raises(RigFault, match=cause):
        dslr.capture()


def test_a_missing_program_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="was not found"):
        camera(command=[str(tmp_path / "shoot"), "{path}"])
