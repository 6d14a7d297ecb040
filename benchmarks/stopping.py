"""How soon a stop that is sent to the console reaches the firmware, during a move.

python -m benchmarks.stopping [--protocol NAME]... [--stops N]

`jigcell run --console` drives an emulated rig from another process, over a serial line on loopback TCP, while a
page's requests for news and pictures keep coming. The baseline is a pause, which waits for a safe point.
"""

import argparse
import random
import re
import statistics
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from jigcell.app.world import calibrate_simulation
from jigcell.calibration import save_calibration
from jigcell.config import save_rig
from jigcell.drivers import open_arm
from jigcell.sim.serve import Server
from jigcell.sim.simulation import build_simulation, new_cuts
from tests.console.served import Served, request

LIMIT_MS = 200
HALTS = {"grbl": rb"[!\x18]", "marlin": rb"M410|M112", "dobot": rb"\xaa\xaa\x02\xf2"}
SPEED = 2.0
LONG_MOVE_S = 0.2
"""A stop is sent only into a move with this much real time still to run."""
WORK_S = 12.0
"""Each stop comes up to this long after the last resume."""


def watch(served: Served, done: threading.Event) -> None:
    with suppress(OSError):
        while not done.wait(0.2):
            request(served.url, "GET", "/api/news")
            request(served.url, "GET", "/api/camera.jpg")


def measure(protocol: str, stops: int, folder: Path) -> tuple[list[float], float]:
    """The milliseconds that each stop took, and that a pause did."""
    world = build_simulation(new_cuts([(4, 6)], 1), 1, protocol=protocol)
    with closing(open_arm(world.rig, world.port, world.clock)) as arm:
        save_calibration(calibrate_simulation(world, arm), folder / world.rig.calibration)
    board, halted_s, receive = world.port.board, list[float](), world.port.board.receive

    def listen(data: bytes) -> None:
        if re.search(HALTS[protocol], data):
            halted_s.append(time.perf_counter())
        receive(data)

    def into_a_move(served: Served, command: str) -> float:
        served.until(lambda status: status["mode"] == "running" and status["arm"])
        time.sleep(rng.uniform(0, WORK_S))
        while not any(move.end_s > board.now_s + LONG_MOVE_S * SPEED for move in list(board.motors.moves)):
            time.sleep(0.005)
        halted_s.clear()
        sent_s = time.perf_counter()
        served.post(command)
        return sent_s

    board.receive = listen
    emulator = Server(world, folder, SPEED, lambda _: b"", tcp=True)
    save_rig(emulator.rig, folder / "rig.yaml")
    done, rng = threading.Event(), random.Random(1)
    command = "run", folder / "rig.yaml", "--console", "--out", folder / "run"
    try:
        with emulator.in_background(), closing(Served(*command)) as served:
            threading.Thread(target=watch, args=[served, done], daemon=True).start()
            took_ms = []
            for _ in range(stops):
                sent_s = into_a_move(served, "stop")
                served.until(lambda status: status["mode"] == "stopped")
                took_ms.append(1000 * (halted_s[0] - sent_s))
                served.post("resume")
            sent_s = into_a_move(served, "pause")
            served.until(lambda status: status["mode"] == "paused")
            return took_ms, 1000 * (time.perf_counter() - sent_s)
    finally:
        done.set()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--protocol", action="append", choices=HALTS)
    parser.add_argument("--stops", type=int, default=10)
    options, worst_ms = parser.parse_args(), 0.0
    print("| Firmware | Stops | Median ms | Worst ms | Baseline: a pause, ms |\n|---|---|---|---|---|", flush=True)
    for protocol in options.protocol or HALTS:
        with tempfile.TemporaryDirectory() as folder:
            took_ms, pause_ms = measure(protocol, options.stops, Path(folder))
        worst_ms = max(worst_ms, *took_ms)
        row = protocol, len(took_ms), round(statistics.median(took_ms)), round(max(took_ms)), round(pause_ms)
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    sys.exit(worst_ms > LIMIT_MS and f"A stop took longer than {LIMIT_MS} ms.")


if __name__ == "__main__":
    main()
