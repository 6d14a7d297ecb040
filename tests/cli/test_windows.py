"""What Windows does differently. Each test runs on every system."""

import io
import os
import sys
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import oslex
import pytest

from jigcell.cli import keyboard, main
from jigcell.config import files, load_profile, save_rig
from jigcell.vision.dataset import find_pieces
from tests.drivers.bench import bench
from tests.scenes import save, scatter


@pytest.fixture
def console(monkeypatch):
    """The keys that wait in a Windows console, and what has been echoed."""
    keys, echoed = deque(), bytearray()
    msvcrt = SimpleNamespace(kbhit=lambda: bool(keys), getch=lambda: bytes([keys.popleft()]), putch=echoed.extend)
    monkeypatch.setattr(keyboard, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(keyboard, "msvcrt", msvcrt, raising=False)
    return keys, echoed


def test_a_console_s_keys_make_lines_and_half_a_line_does_not_block(console):
    (keys, echoed), typing = console, keyboard.Keyboard()
    keys.extend(b"\bmi\bo\xe0H")  # The last two bytes are the up arrow.
    assert typing.line(0.01) is None
    keys.extend(b"re\rlast\rno")
    assert [typing.line(), typing.line(), typing.line()] == ["more\n", "last\n", None]
    assert echoed == b"mi\b \bore\r\nlast\r\nno"
    keys.extend(b"ne\r")
    typing.discard()
    keys.extend(b"\r")
    assert typing.line() == "\n"


def test_the_null_device_is_no_terminal(monkeypatch):
    with Path(os.devnull).open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert not keyboard.has_terminal()


@pytest.fixture
def held_open(tmp_path, monkeypatch):
    """A file, and a list of the times that a reader is in the way of replacing it."""
    path, refusals, replace = tmp_path / "world.json", [], Path.replace
    path.write_bytes(b"old")

    def refusing(new, target):
        if refusals:
            error = PermissionError(13, "Access is denied")
            error.winerror = refusals.pop()
            raise error
        return replace(new, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(files, "_REPLACE_POLL_S", 0)
    return path, refusals


def test_a_file_is_replaced_once_its_reader_has_closed_it(held_open):
    path, refusals = held_open
    refusals += [5, 32, 5]
    files.write_atomically(path, b"new")
    assert (path.read_bytes(), refusals) == (b"new", [])


def test_a_file_that_stays_open_is_named_and_left_whole(held_open):
    path, refusals = held_open
    refusals += [5] * 1_000
    with pytest.raises(OSError, match=r"world\.json is open in another program"):
        files.write_atomically(path, b"new")
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


def test_a_name_that_the_code_page_lacks_is_printed_escaped(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["init", str(tmp_path / "\u62fc\u56fe.yaml")])
    assert rb"\u62fc\u56fe.yaml" in sys.stdout.buffer.getvalue()


def test_piped_jog_lines_are_utf_8_whatever_the_code_page(jigcell, tmp_path, monkeypatch):
    save_rig(load_profile("grbl"), tmp_path / "rig.yaml")
    monkeypatch.setattr("jigcell.cli.jogging.open_arm", lambda _: bench("grbl").arm)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\ufeffwhere\r\n".encode()), "cp1252"))
    status, printed, _ = jigcell("jog", tmp_path / "rig.yaml")
    assert (status, printed[:2]) == (0, "x ")


def test_a_suggested_command_can_be_pasted_into_the_shell(jigcell, tmp_path):
    save_rig(load_profile("grbl"), rig := tmp_path / "my rig.yaml")
    printed = jigcell("plan", rig, "--pieces", 12, "--puzzle", "100x75")[1]
    assert oslex.split(printed.splitlines()[-1])[:4] == ["Next:", "jigcell", "run", str(rig)]


def test_photos_of_one_name_are_told_apart_with_forward_slashes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = scatter(2, 2, 60)
    paths = [save(Path(folder, "a.png"), scene.only([number]).photo()) for number, folder in enumerate("xy")]
    assert [photo.name for photo in find_pieces(paths).photos] == ["x/a.png", "y/a.png"]
