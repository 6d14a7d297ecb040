"""Runs in which the pieces come in loads, in the cardboard world, beside what `jigcell plan` said of them.

python -m benchmarks.loading [ROW]... [--seeds FIRST LAST] [--jobs N]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jigcell
from jigcell.sim.persistence import load_world

SMALL = "--size 8x13 --table 450x400"
ROWS = {
    "500": ("--size 20x25 --pitch 19 --table 750x750", 3, 0),
    "104": (SMALL, 10, 0),
    "faults": (f"{SMALL} --faults 0.05", 10, 0),
    "lumenpnp": ("--size 6x8 --protocol marlin", 10, 0),
    "kills": (SMALL, 1, 10),
}
"""For each row: its options, how many seeds it runs, and how often each run is killed."""
_MOVES_PER_PIECE = 1.9


def lines_of(journal: Path, kind: str) -> list[str]:
    return [line for line in journal.read_text().splitlines() if f'"{kind}"' in line[:25]] if journal.exists() else []


def run(row: str, seed: int, folder: Path) -> dict:
    options, _, kills = ROWS[row]
    command = ["simulate", "--world", "cardboard", "--seed", str(seed), "--out", str(folder), *options.split()]
    rng, journal, killed_in = random.Random(seed), folder / "journal.jsonl", []
    for moves in [*sorted(rng.sample(range(round(104 * _MOVES_PER_PIECE)), kills)), None]:
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = subprocess.Popen([sys.executable, "-m", "jigcell.cli", *command], **quiet)
        if moves is not None:
            while process.poll() is None and len(lines_of(journal, "moving")) <= moves:
                time.sleep(0.2)
            time.sleep(rng.uniform(0, 3))
            if process.poll() is None:
                process.kill()
                killed_in.append(json.loads(lines_of(journal, "state")[-1])["state"])
        process.wait()
        command = ["resume", str(folder)]
    if not (folder / "summary.json").exists():
        return {"row": row, "seed": seed, "passed": False}
    world = load_world(folder / "world")[0]
    report, count = world.world_report(), len(world.bodies)
    plan = jigcell.plan(folder / "world" / "rig.yaml", pieces=count, puzzle=[round(mm) for mm in world.cuts[0].size_mm])
    return {
        "row": row,
        "seed": seed,
        "passed": process.returncode == 0,
        "false_claim": process.returncode != 0
        and json.loads((folder / "summary.json").read_text())["status"] == "complete",
        "collisions": report["collisions"],
        "loads": report["loads"],
        "planned_loads": plan.loads,
        "picks": round(report["picks"] / count, 2),
        "minutes": round(report["machine_time_s"] / 60, 1),
        "planned_minutes": round(plan.machine_time_s / 60, 1),
        "last_load_share": round(report["last_load_s"] / report["machine_time_s"], 2),
    } | ({"killed_in": killed_in} if kills else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; default all")
    parser.add_argument("--seeds", type=int, nargs=2, metavar=("FIRST", "LAST"))
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(args.jobs) as pool:
        runs = [
            pool.submit(run, row, seed, Path(name) / f"{row}-{seed}")
            for row in args.rows or ROWS
            for first, last in [args.seeds or (1, ROWS[row][1])]
            for seed in range(first, last + 1)
        ]
        for each in runs:
            print(", ".join(f"{key} {value}" for key, value in each.result().items()), flush=True)


if __name__ == "__main__":
    main()
