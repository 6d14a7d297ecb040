"""How soon a stop reaches each firmware, and what each driver adds to a move. Run: python benchmarks/arms.py"""

import random
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import serial

from jigcell.drivers import ArmPoint, Stopped, open_arm
from jigcell.drivers.dobot.packets import WRITE, Command, Packet
from jigcell.drivers.interfaces import move_time_s
from jigcell.sim.serve import Server
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts

STOPS, MOVES = 20, 500
HALT = {"grbl": b"!", "marlin": b"\nM410\n", "dobot": Packet(Command.FORCE_STOP, WRITE).encoded()}
HALT |= {"klipper": b"M112\n", "printer": HALT["marlin"]}


def simulation(protocol: str) -> Simulation:
    return build_simulation(new_cuts([(4, 6)], 1), 1, protocol=protocol)


@contextmanager
def served(world: Simulation) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder, Server(world, Path(folder), 1, bytes).in_background() as server:
        yield server


def stop_delays_ms(protocol: str) -> tuple[list[float], list[float]]:
    """From `stop()` in another thread until the firmware has the bytes; and the same for a bare write of them."""
    world, rng = simulation(protocol), random.Random(1)
    board, receive, heard = world.port.board, world.port.board.receive, []

    def listen(data: bytes) -> None:
        if HALT[protocol] in data:
            heard.append(time.perf_counter())
        receive(data)

    board.receive = listen  # type: ignore[method-assign]
    stops, bare, asked = [], [], []
    with served(world) as server:
        with closing(open_arm(server.rig)) as arm:

            def stop() -> None:
                heard.clear()
                asked.append(time.perf_counter())
                arm.stop()

            for _ in range(STOPS):
                arm.clear_stop()
                server.speed = 1000
                arm.home()
                server.speed = 1
                threading.Timer(rng.uniform(0.1, 0.3), stop).start()
                with suppress(Stopped):
                    arm.travel(ArmPoint(*world.rig.table.fiducials_mm[-1 if protocol == "marlin" else 0]))
                time.sleep(0.3)
                stops.append(1000 * (heard[0] - asked[-1]))
        with serial.Serial(server.rig.arm.port) as port:
            for _ in range(STOPS):
                time.sleep(0.1)
                heard.clear()
                asked.append(time.perf_counter())
                port.write(HALT[protocol])
                while not heard:
                    time.sleep(0.001)
                bare.append(1000 * (heard[0] - asked[-1]))
    return stops, bare


def move_costs_ms(protocol: str) -> tuple[float, float, float]:
    """For a move of random length along x: its machine time, the least that the limits allow, and its CPU time."""
    world, rng = simulation(protocol), random.Random(1)
    arm, limits, area = open_arm(world.rig, world.port, world.clock), world.rig.arm, world.rig.table.assembly
    arm.home()
    arm.travel(ArmPoint(*area.centre_mm))
    least_s, start_s, cpu_s = 0.0, world.clock.now_s(), time.process_time()
    for _ in range(MOVES):
        was = arm.pose
        arm.travel(ArmPoint(rng.uniform(*area.x_mm), area.centre_mm[1]))
        least_s += move_time_s(was.distance_mm(arm.pose), limits.speed_mm_s, limits.acceleration_mm_s2)
    scale = 1000 / MOVES
    return scale * (world.clock.now_s() - start_s), scale * least_s, scale * (time.process_time() - cpu_s)


def main() -> None:
    print("| Driver, in ms | Stop: median, most | Bare write: median, most | Move | At the limits | CPU a move |")
    print("|---|---|---|---|---|---|")
    for protocol in HALT:
        delays = [f"{statistics.median(each):.1f}, {max(each):.1f}" for each in stop_delays_ms(protocol)]
        machine, least, cpu = move_costs_ms(protocol)
        print(f"| {protocol} | {' | '.join(delays)} | {machine:.0f} | {least:.0f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
