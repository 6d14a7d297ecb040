"""Kills `jigcell run` at random moments against `jigcell emulate`, and resumes it each time.

python -m benchmarks.killing [--kills 20] [--protocol grbl] [--seed 1]
"""

import argparse
import json
import math
import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from jigcell.cell import read_journal
from tests.emulator import COMMAND, emulating, started, wait_until, world_in

SPEED = 10
PICK_AND_PLACE_S = 4.0
STARTING_S = 8.0


def count(journal: Path, kind: str) -> int:
    return journal.read_bytes().count(f'"kind":"{kind}"'.encode()) if journal.exists() else 0


def kill_somewhere(command: list[str | Path], journal: Path, rng: random.Random) -> bool:
    """Kill the run, usually in a pick-and-slot and else in homing or the survey. False if the run ended first."""
    moves, starts = count(journal, "moving"), count(journal, "state")
    with started(*command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        if rng.random() < 0.25:
            kind, goal, max_delay_s = "state", starts + 1, STARTING_S / 2
        else:
            kind, goal, max_delay_s = "moving", moves + rng.randint(1, 3), PICK_AND_PLACE_S / SPEED
        wait_until(lambda: count(journal, kind) >= goal or run.poll() is not None, 600)
        time.sleep(rng.uniform(0, max_delay_s))
        return run.poll() is None


def joins_made(world: dict) -> tuple[int, int]:
    at = {(piece["row"], piece["col"]): piece for piece in world["pieces"]}
    made = [
        piece["seated"]
        and other["seated"]
        and all(math.dist(piece["corners"][i], other["corners"][j]) < 1 for i, j in shared)
        for (row, col), piece in at.items()
        for slot, shared in (((row, col + 1), ((1, 0), (2, 3))), ((row + 1, col), ((3, 0), (2, 1))))
        if (other := at.get(slot))
    ]
    return sum(made), len(made)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--protocol", default="grbl")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng, options = random.Random(args.seed), ["--size", "4x6", "--protocol", args.protocol, "--seed", args.seed]
    with tempfile.TemporaryDirectory() as name, emulating(Path(name, "rig"), *options, "--speed", SPEED) as rig:
        folder, states = Path(name, "run"), Counter[str]()
        subprocess.run(
            [*COMMAND, "calibrate", rig, "--out", Path(name, "calibration")], capture_output=True, check=True
        )
        for kill in range(args.kills):
            if kill_somewhere(
                ["resume", folder] if kill else ["run", rig, "--out", folder], folder / "journal.jsonl", rng
            ):
                states[next(r.state for r in reversed(read_journal(folder)) if r.kind == "state")] += 1
        last = subprocess.run([*COMMAND, "resume", folder], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        world, summary = world_in(rig.parent), json.loads((folder / "summary.json").read_text())
    print(last.stdout, end="")
    print(f"Killed {states.total()} times, while: {', '.join(f'{state} {n}' for state, n in states.most_common())}.")
    print("{} of {} joins made,".format(*joins_made(world)), f"{world['collisions']} collisions, {summary['status']}.")


if __name__ == "__main__":
    main()
