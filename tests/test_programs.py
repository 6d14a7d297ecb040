"""Running a camera's or a notifier's program."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from jigcell.programs import run_program
from tests.platforms import WINDOWS, needs_signals

PYTHON = [sys.executable, "-S", "-c"]


def test_a_script_is_found_on_the_path_without_its_suffix(tmp_path, monkeypatch):
    script = tmp_path / ("shoot.bat" if WINDOWS else "shoot")
    script.write_text("@exit %1\n" if WINDOWS else "#!/bin/sh\nexit $1\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert run_program(["shoot", "7"], 60) == 7


def test_a_program_that_hangs_is_killed_with_its_child():
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(60)
        child = [*PYTHON, f"import socket; socket.create_connection({server.getsockname()}).recv(1)"]
        give_up = threading.Event()
        status = pool.submit(run_program, [*PYTHON, f"import subprocess; subprocess.run({child})"], 60, give_up=give_up)
        with server.accept()[0] as line:
            line.settimeout(20)
            give_up.set()
            assert status.result() is None
            try:
                last_words = line.recv(1)
            except ConnectionResetError:  # As Windows hangs up for a killed process.
                last_words = b""
            assert last_words == b""


@needs_signals
def test_the_terminal_s_ctrl_c_does_not_reach_the_program():
    # Ctrl-C goes to the whole group of the process at the terminal, which this test starts in a session of its own.
    program = [*PYTHON, "import os, sys; os.killpg(int(sys.argv[1]), 2); sys.exit(7)"]
    script = (
        "import os, signal; from jigcell.programs import run_program;"
        "signal.signal(signal.SIGINT, lambda *_: print('paused'));"
        f"print(run_program([*{program}, str(os.getpid())], 60))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], start_new_session=True, text=True)
    assert printed.split() == ["paused", "7"]
