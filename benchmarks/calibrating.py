"""How well calibration does on simulated rigs, beside the rig file's nominal numbers.

python benchmarks/calibrating.py [--rig NAME]... [--seeds N]
"""

import argparse
import cmath
import math
import statistics
import time
from dataclasses import dataclass

from jigcell.app.world import calibrate_simulation, true_errors
from jigcell.calibration import Calibration, CalibrationRefused, Station
from jigcell.calibration.model import TablePoint
from jigcell.calibration.session import spread_points
from jigcell.calibration.station import CameraMoved
from jigcell.config import load_profile
from jigcell.drivers import SafeArm, open_arm
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts

RIGS = {
    "head": ("grbl", (8, 13), 20),
    "head-1000": ("grbl", (25, 40), 2),
    "fixed": ("grbl", (4, 6), 5),
    "servo": ("grbl-servo", (4, 6), 2),
    "marlin": ("marlin", (4, 6), 3),
    "dobot": ("dobot", (4, 6), 3),
}
"""The profile, the puzzle that sizes the table, and how many seeds to run."""
HOMINGS, BUMPS, NOMINAL_MOVES = 10, 4, 12


@dataclass(frozen=True)
class Result:
    true_mm: float
    true_deg: float
    reported_mm: float
    nominal_mm: float
    height_mm: float
    false_alarms: int
    bumps_caught: int
    home_s: float
    machine_s: float
    cpu_s: float


def measure(name: str, seed: int) -> Result:
    profile, size, _ = RIGS[name]
    rig = None if profile == "grbl" else load_profile(profile)
    world = build_simulation(new_cuts([size], seed), seed, fixed_camera=name == "fixed", rig=rig)
    arm, started = open_arm(world.rig, world.port, world.clock), time.process_time()
    calibration = calibrate_simulation(world, arm, seed)
    cpu_s, machine_s = time.process_time() - started, world.clock.now_s()
    assert calibration.accuracy
    truth = true_errors(world, arm, calibration, seed)
    nominal_mm = uncalibrated_mm(world, arm, seed)
    station, before_s = Station(world.rig, arm, world.camera, calibration), world.clock.now_s()
    false_alarms = sum(alarmed(station) for _ in range(HOMINGS))
    home_s, height_mm = (world.clock.now_s() - before_s) / HOMINGS, worst_height_mm(world, station)
    mounted, caught = world.camera.offset_mm, 0
    for bump in range(BUMPS):
        world.camera.offset_mm = mounted + cmath.rect(1, seed + cmath.tau * bump / BUMPS)
        caught += alarmed(station)
    return Result(
        truth["placement_error_mm"]["p95"],
        truth["placement_error_deg"]["p95"],
        calibration.accuracy.p95_mm,
        nominal_mm,
        height_mm,
        false_alarms,
        caught,
        home_s,
        machine_s,
        cpu_s,
    )


def uncalibrated_mm(world: Simulation, arm: SafeArm, seed: int) -> float:
    """Infinite when the rig file is so far out that the piece is not even found."""
    try:
        truth = true_errors(world, arm, Calibration.nominal(world.rig), seed, NOMINAL_MOVES)
    except CalibrationRefused:
        return math.inf
    return float(truth["placement_error_mm"]["p95"])


def alarmed(station: Station) -> bool:
    try:
        station.home()
    except CameraMoved:
        return True
    return False


def worst_height_mm(world: Simulation, station: Station) -> float:
    """The height map against one touch each at 30 places, so the switch's own scatter is included."""
    world.table.bodies.clear()
    misses = []
    for place in spread_points(station, 30, world.rig.pieces.largest_mm / 2):
        point = TablePoint(place.real, place.imag)
        station.hover(point, sum(station.turn_range_deg(point)) / 2)
        misses.append(abs(station.table_z_mm(point) - world.mechanism.contact_z_mm()))
    return max(misses)


def row(name: str, results: list[Result]) -> str:
    def span(values: list[float], digits: int) -> str:
        return f"{min(values):.{digits}f} to {max(values):.{digits}f}"

    columns = [
        name,
        len(results),
        span([r.true_mm for r in results], 3),
        f"{max(r.true_deg for r in results):.3f}",
        span([r.reported_mm / r.true_mm for r in results], 2),
        f"{min(r.nominal_mm for r in results):.1f}".replace("inf", "piece lost"),
        f"{max(r.height_mm for r in results):.2f}",
        f"{sum(r.bumps_caught for r in results)}/{BUMPS * len(results)}",
        f"{sum(r.false_alarms for r in results)}/{HOMINGS * len(results)}",
        f"{statistics.mean(r.home_s for r in results):.0f}",
        f"{statistics.median(r.machine_s for r in results) / 60:.0f}",
        f"{statistics.median(r.cpu_s for r in results):.1f}",
    ]
    return f"| {' | '.join(map(str, columns))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig", action="append", choices=RIGS)
    parser.add_argument("--seeds", type=int, help="run seeds 1 to this")
    options = parser.parse_args()
    print(
        "| Rig | Seeds | True p95, mm | Worst p95, deg | Reported / true | Best nominal, mm | Worst height, mm "
        f"| Bumps caught | False alarms | Homing, s | Machine, min | CPU, s |\n{'|---' * 12}|"
    )
    for name in options.rig or RIGS:
        seeds = range(1, (options.seeds or RIGS[name][2]) + 1)
        print(row(name, [measure(name, seed) for seed in seeds]), flush=True)


if __name__ == "__main__":
    main()
