import os
import sys

import pytest

from jigcell.config import InputError
from jigcell.drivers import RigFault, open_arm
from jigcell.drivers.grbl.driver import Grbl
from jigcell.drivers.serial_port import SerialPort
from jigcell.sim.serve.wires import TcpWire, TerminalWire
from tests.drivers.bench import bench, changed


@pytest.fixture(params=["tcp", "terminal"] if os.name == "posix" else ["tcp"])
def wire(request, tmp_path):
    made = TcpWire() if request.param == "tcp" else TerminalWire(tmp_path / "port")
    made.close_once, made.close = made.close, lambda: None
    yield made
    if made.close_once:
        made.close_once()


def test_a_second_jigcell_cannot_take_the_port_until_the_first_lets_go(wire):
    rig = changed("grbl", arm={"port": wire.name})
    first = open_arm(rig)
    with pytest.raises(InputError, match="another program has it"):
        open_arm(rig)
    first.close()
    open_arm(rig).close()


def test_bytes_pass_both_ways_and_a_lost_port_is_a_fault(wire):
    port = SerialPort(wire.name, 115200)
    assert (port.open(), port.open()) == (True, False)
    port.write(b"\x18\r\n\xaa")
    assert (wire.read(5) or wire.read(5)) == b"\x18\r\n\xaa"
    assert port.read(60) == b""
    wire.write(b"\x03\r\x11")
    assert next(filter(None, (port.read(1) for _ in range(500)))) == b"\x03\r\x11"
    wire.close_once = wire.close_once()
    with pytest.raises(RigFault, match="was lost"):
        any(port.read(1) for _ in range(500))
    with pytest.raises(RigFault, match="Cannot open"):
        port.open()


def test_a_port_that_is_not_there_is_bad_input(tmp_path):
    (tmp_path / "plain").touch()
    for name, cause in (
        (tmp_path / "missing", "no such device"),
        (tmp_path / "plain", "Check arm.port"),
        ("loop://", "socket://HOST:PORT"),
        ("socket://127.0.0.1", "socket://HOST:PORT"),
    ):
        with pytest.raises(InputError, match=cause):
            open_arm(changed("grbl", arm={"port": str(name)}))


def test_another_package_adds_a_driver_and_its_emulator(tmp_path, monkeypatch):
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        f"[jigcell.drivers]\nacme = {Grbl.__module__}:Grbl\nbroken = acme_missing:Arm\n"
        "[jigcell.emulators]\nacme = jigcell.sim.firmware.machines:grbl_board\n"
    )
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    b = bench("grbl", arm={"protocol": "acme", "options": {"colour": "red"}})
    b.pick()
    assert b.head.held
    with pytest.raises(InputError, match="does not load"):
        open_arm(changed("grbl", arm={"protocol": "broken"}))
