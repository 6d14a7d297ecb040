"""`jigcell emulate` and its clients, each in a process of its own."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.platforms import WINDOWS

COMMAND = [sys.executable, "-m", "jigcell.cli"]


def wait_until(condition, seconds=120):
    deadline_s = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def world_in(folder):
    return json.loads((folder / "world.json").read_text())


@contextmanager
def started(*args, **options):
    with subprocess.Popen([*COMMAND, *map(str, args)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def emulating(folder, *args):
    """Yields the rig file, and checks that the emulator outlived its clients and ends cleanly."""
    with started("emulate", "--out", folder, *args, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        wait_until(lambda: (folder / "rig.yaml").exists() or server.poll() is not None)
        assert server.poll() is None, server.stderr.read()
        yield folder / "rig.yaml"
        assert server.poll() is None, server.stderr.read()
        server.terminate()  # On Windows this kills it.
        assert (server.communicate(timeout=60)[1], server.returncode) == ("", 1 if WINDOWS else 0)
