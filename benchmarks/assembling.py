"""The whole cell in the simulator, judged by the simulator's ground truth.

python -m benchmarks.assembling [GROUP]... [--seeds FIRST LAST] [--jobs N]

The real cuts are read from $JIGCELL_DATA/cuts. Each line gives the machine time, and a lower bound on it for that rig.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from jigcell.cell import read_journal
from jigcell.sim.persistence import load_world
from jigcell.sim.simulation import Simulation

CUTS = Path(os.environ.get("JIGCELL_DATA", ".")) / "cuts"


def cut(name: str) -> list[str]:
    return ["--cut", str(CUTS / f"{name}.json")]


def noisy(name: str, mm: float) -> list[str]:
    return [*(["--size", name] if name[0].isdigit() else cut(name)), "--outline-noise", str(mm)]


def world(name: str) -> list[str]:
    return ["--world", str(Path(__file__).parent / "worlds" / f"{name}.yaml")]


CARDBOARD, SMALL = ["--world", "cardboard"], ["--size", "4x6"]
GROUPS = {
    "cardboard": [("8x13 printed", CARDBOARD, 20), ("8x13 ideal", [], 3)],
    "cardboard-blank": [("8x13 blank", world("blank"), 20)],
    "cardboard-faults": [("8x13 printed --faults 0.1", [*CARDBOARD, "--faults", "0.1"], 20)],
    "cardboard-mats": [
        ("4x6 green-mat", SMALL + CARDBOARD, 10),
        *((f"4x6 {mat}-mat", SMALL + world(f"{mat}-mat"), 10) for mat in ("black", "white", "blue", "pink")),
    ],
    "cardboard-seating": [(f"4x6 {name}", SMALL + world(name), 10) for name in ("small-capture", "strong-creep")],
    "cardboard-rigs": [
        (f"4x6 printed {rig}", [*SMALL, *CARDBOARD, *rig.split()], 10)
        for rig in ("--protocol marlin", "--protocol dobot", "--camera fixed")
    ],
    "cardboard-printers": [
        (f"4x6 printed {name}", [*SMALL, *CARDBOARD, "--protocol", name], 10) for name in ("klipper", "printer")
    ],
    "cardboard-thousand": [
        ("backs-1008 printed", cut("backs-1008") + CARDBOARD, 1),
        ("white-1000 blank", cut("white-1000") + world("blank"), 1),
    ],
    "demo": [("8x13", [], 10), ("8x13 --no-calibration", ["--no-calibration"], 1)],
    "rigs": [
        ("4x6 fixed camera", ["--size", "4x6", "--camera", "fixed"], 1),
        ("4x6 marlin", ["--size", "4x6", "--protocol", "marlin"], 1),
        ("4x6 dobot", ["--size", "4x6", "--protocol", "dobot"], 1),
    ],
    "cuts": [(name, cut(name), 1) for name in ("backs-49a", "backs-208")],
    "mixed": [
        ("8x13 and 8x13", ["--size", "8x13"] * 2, 1),
        ("backs-49a and backs-49b", cut("backs-49a") + cut("backs-49b"), 1),
    ],
    "thousand": [(name, cut(name), 1) for name in ("white-1000", "backs-1008")],
    "worn": [("backs-208 0.15 mm", noisy("backs-208", 0.15), 10), ("backs-1008 0.15 mm", noisy("backs-1008", 0.15), 1)],
    "cardboard-noisy": [
        (f"{name} blank {mm} mm", noisy(name, mm) + world("blank"), seeds)
        for name, mm, seeds in (("8x13", 0.22, 10), ("8x13", 0.3, 10), ("20x20", 0.15, 3), ("backs-208", 0.4, 5))
    ],
    "faults": [("8x13 --faults 0.1", ["--faults", "0.1"], 50)],
}
"""For each line: its name, its options, and how many seeds it runs. Groups not named cardboard use the ideal world."""


@dataclass(frozen=True)
class Result:
    seed: int
    cpu_s: float
    peak_mb: float
    passed: bool = False
    false_claim: bool = False
    joins: float = 0.0
    collisions: int = 0
    picks: float = math.nan
    """This and the times below are for one piece, and not a number if the run never began."""
    machine_s: float = math.nan
    bound_s: float = math.nan
    incorrect: int = 0
    withdrawn: int = 0
    waited_s: float = 0.0
    wait_95_s: float = 0.0
    """The 95th percentile of the waits for a revised plan."""


def move_s(distance_mm, speed_mm_s: float, acceleration_mm_s2: float):
    """The time for a move from rest to rest, with a trapezoidal speed profile."""
    top_mm_s = np.minimum(speed_mm_s, np.sqrt(distance_mm * acceleration_mm_s2) + 1e-9)
    return distance_mm / top_mm_s + top_mm_s / acceleration_mm_s2


def bound_s(start: Simulation, end: Simulation) -> float:
    """One pick, carry and press a piece at the rig's limits, with the shortest return trips and no pictures."""
    arm, vacuum, physics = start.rig.arm, start.rig.vacuum, start.table.physics
    sources, goals = (np.array([body.position for body in world.bodies]) for world in (start, end))
    travel_s = move_s(np.abs(goals[:, None] - sources), arm.speed_mm_s, arm.acceleration_mm_s2)
    stroke_mm = arm.safe_z_mm - start.rig.table.z_mm - physics.thickness_mm
    waits_s = max(vacuum.grip_s, physics.vacuum_s) + max(vacuum.release_s, physics.vacuum_s)
    at_ends_s = 4 * move_s(stroke_mm, arm.z_speed_mm_s, arm.acceleration_mm_s2) + waits_s
    return float(travel_s.trace() + travel_s[linear_sum_assignment(travel_s)].sum() + len(sources) * at_ends_s)


def run(options: list[str], seed: int) -> Result:
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as errors:
        folder = Path(name)
        command = [sys.executable, "-m", "jigcell.cli", "simulate", "--out", name, "--seed", str(seed), *options]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        _, _, usage = os.wait4(process.pid, 0)
        cpu_s, peak_mb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        if not (folder / "summary.json").exists():
            errors.seek(0)
            print(f"{' '.join(command)} did not begin: {errors.read()[-2000:]}", file=sys.stderr)
            return Result(seed, cpu_s, peak_mb)
        summary, world = (json.loads((folder / file).read_text()) for file in ("summary.json", "world.json"))
        start, end = (load_world(folder / "world", as_begun=begun)[0] for begun in (True, False))
        waits_s = [event.waited_s for event in read_journal(folder) if event.kind == "plan"]
    made, joins = end.joins()
    count, complete = len(end.bodies), summary["status"] == "complete"
    return Result(
        seed,
        cpu_s,
        peak_mb,
        passed=complete and made == joins and not world["collisions"],
        false_claim=complete and made < joins,
        joins=made / joins,
        collisions=world["collisions"],
        picks=world["picks"] / count,
        machine_s=world["machine_time_s"] / count,
        bound_s=bound_s(start, end) / count,
        incorrect=summary["verdicts"]["incorrect"],
        withdrawn=summary["withdrawn"],
        waited_s=math.fsum(waits_s[1:]),
        wait_95_s=float(np.quantile(waits_s[1:] or [0], 0.95)),
    )


def line(name: str, results: list[Result]) -> str:
    def mean(field: str) -> float:
        return float(np.nanmean([getattr(result, field) for result in results]))

    failed = [str(result.seed) for result in results if not result.passed]
    return (
        f"{name}: {len(results) - len(failed)} of {len(results)} pass"
        f"{' (failed: ' + ', '.join(failed) + ')' if failed else ''}, {mean('joins'):.1%} of joins, "
        f"{sum(r.false_claim for r in results)} false claims, {sum(r.collisions for r in results)} collisions; "
        f"{mean('picks'):.3f} picks (median {np.nanmedian([r.picks for r in results]):.2f}) and "
        f"{mean('machine_s'):.2f} s a piece, {mean('machine_s') / mean('bound_s'):.2f} "
        f"times the bound of {mean('bound_s'):.2f} s; {mean('incorrect'):.1f} incorrect, {mean('withdrawn'):.1f} "
        f"withdrawn, {mean('waited_s'):.1f} s waiting for plans (95% of waits under "
        f"{max(r.wait_95_s for r in results):.2f} s); {mean('cpu_s'):.0f} CPU s, "
        f"{max(r.peak_mb for r in results):.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; default all")
    parser.add_argument("--seeds", type=int, nargs=2, metavar=("FIRST", "LAST"))
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        started = [
            (name, [pool.submit(run, options, seed) for seed in range(first, last + 1)])
            for group in args.groups or GROUPS
            for name, options, count in GROUPS[group]
            for first, last in [args.seeds or (1, count)]
        ]
        for name, runs in started:
            print(line(name, [each.result() for each in runs]), flush=True)


if __name__ == "__main__":
    main()
