"""Accuracy and CPU time of matching and solving, from outlines, as Markdown tables.

JIGCELL_DATA=... python -m benchmarks.solving [photos | noise | doubt | large]... [--only NAME]...
"""

import argparse
import json
import math
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.photos import data
from jigcell.geometry.curves import Curve, as_curve, resample_curve
from jigcell.matching import Matches, match
from jigcell.options import Metric, Strategy
from jigcell.sim.cut import load_cut
from jigcell.solver import Slot, Solution, Verdict, solve
from jigcell.solver.costs import JoinVerdict
from jigcell.vision.dataset import find_pieces
from jigcell.vision.piece import SideKind
from tests.boxes import KnownPiece, box_of, in_place, matched, new_box

SETS = (
    *("backlit-20", "green-24", "black-48", "touching-48", "backs-49a", "backs-49b", "backs-49a+backs-49b"),
    *("backs-208", "card-324", "white-1000", "backs-1008"),
)
CUTS = ("8x13", "20x20", "backs-208", "white-1000", "backs-1008")
PLAIN_PAIRS = 100_000
"""The plain matcher is timed on about this many pairs, and its time scaled up to all of them."""


def timed(call: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    started = time.process_time()
    return call(*args, **options), time.process_time() - started


def photographed(name: str) -> tuple[list[KnownPiece], list[int]]:
    """The pieces of a set, or of several joined by +, and the photo that each is in."""
    folders = [data() / "puzzles" / part for part in name.split("+")]
    truth = [
        (n, t) for n, folder in enumerate(folders) for t in json.loads((folder / "truth.json").read_text())["pieces"]
    ]
    detections, box = find_pieces([folder / "images" for folder in folders]), []
    for seen in detections.pieces:
        here = [(puzzle, true) for puzzle, true in truth if true["image"] == Path(seen.image).name]
        puzzle, true = min(here, key=lambda entry: math.dist((entry[1]["x"], entry[1]["y"]), (seen.x, seen.y)))
        box.append(KnownPiece(seen.piece, Slot(puzzle, true["row"], true["col"])))
    return box, detections.photo_numbers


def sides_of_kind(box: Sequence[KnownPiece], kind: SideKind) -> list[int]:
    return [4 * n + side for n, known in enumerate(box) for side in range(4) if known.piece.kinds[side] == kind]


def share_on_neighbours(box: Sequence[KnownPiece], best_mates: dict[int, int]) -> str:
    slots = [(box[side // 4].slot, box[mate // 4].slot) for side, mate in best_mates.items()]
    return f"{np.mean([a.puzzle == b.puzzle and math.dist(a, b) == 1 for a, b in slots]):.1%}"


def ranked_first(box: Sequence[KnownPiece], matches: Matches) -> str:
    tabs = sides_of_kind(box, SideKind.TAB)
    return share_on_neighbours(box, {tab: next(iter(matches.table.mates[tab]), tab) for tab in tabs})


def plain_distance(u: Curve, v: Curve) -> float:
    """Schwartz-Sharir as it is usually written: one pair, and one sliding offset, at a time."""
    distances = []
    for slide in (-1, 0, 1):
        a, b = u[1:-1], v[1 + slide : len(v) - 1 + slide]
        a, b = a - a.mean(), b - b.mean()
        distances.append(np.vdot(a, a).real + np.vdot(b, b).real - 2 * abs(np.vdot(b, a)))
    return float(min(distances))


def plain_matcher(box: Sequence[KnownPiece]) -> str:
    """Two columns: the tabs whose first choice is right, and the CPU seconds for every tab against every blank."""
    tabs, blanks = sides_of_kind(box, SideKind.TAB), sides_of_kind(box, SideKind.BLANK)
    curves = {side: resample_curve(as_curve(box[side // 4].piece.side(side)), 64) for side in tabs + blanks}
    tried = tabs[:: math.ceil(len(tabs) * len(blanks) / PLAIN_PAIRS)]
    best, spent_s = timed(
        lambda: {tab: min(blanks, key=lambda blank: plain_distance(curves[tab], curves[blank][::-1])) for tab in tried}
    )
    about = "~" * (len(tried) < len(tabs))
    return f"{about}{share_on_neighbours(box, best)} | {about}{spent_s * len(tabs) / len(tried):.2f}"


def graded(box: Sequence[KnownPiece], solution: Solution, spent_s: float) -> str:
    right = in_place(box, solution.layouts)
    mark = "*" if not solution.complete else "" if right == len(box) else " FALSELY COMPLETE"
    return f"{right}{mark} ({spent_s:.2f})"


def header(*titles: str) -> str:
    return f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}"


def photos(only: list[str]) -> Iterator[str]:
    yield header("Set", "Metric", "First choice right", "Matching s", *Strategy)
    for name in only or SETS:
        box, photo_numbers = photographed(name)
        yield f"| **{name}** | pair by pair | {plain_matcher(box)} |{' |' * len(Strategy)}"
        for metric in Metric:
            matches, spent_s = timed(match, [known.piece for known in box], metric, photo_numbers)
            entries = " | ".join(graded(box, *timed(solve, matches, strategy)) for strategy in Strategy)
            yield f"| | {metric} | {ranked_first(box, matches)} | {spent_s:.2f} | {entries} |"


def cut_box(name: str, noise_mm: float) -> list[KnownPiece]:
    if name[0].isdigit():
        return list(new_box(*map(int, name.split("x")), noise_mm=noise_mm))
    return list(box_of(load_cut(data() / "cuts" / f"{name}.json"), noise_mm))


def noise(only: list[str]) -> Iterator[str]:
    """What the robot cell's solver is given. Solving again follows an incorrect verdict on the costliest join."""
    yield header("Cut", "Noise mm", "First choice right", "Matching s", *Strategy, "Solving again s")
    for name, noise_mm in ((name, noise_mm) for name in only or CUTS for noise_mm in (0.05, 0.15, 0.2)):
        box = cut_box(name, noise_mm)
        matches, spent_s = timed(matched, box)
        results = [timed(solve, matches, strategy) for strategy in Strategy]
        first = results[0][0]
        ban = JoinVerdict(*max(first.joins, key=first.joins.get), Verdict.INCORRECT)
        again_s = timed(solve, matches, verdicts=[ban], previous=first.layouts)[1]
        entries = " | ".join(graded(box, *result) for result in results)
        yield f"| {name} | {noise_mm} | {ranked_first(box, matches)} | {spent_s:.2f} | {entries} | {again_s:.2f} |"


def doubt(only: list[str]) -> Iterator[str]:
    """Small generated puzzles with so much noise that many come out wrong."""
    yield header("Size", "Noise mm", "Right, complete", "Right, in doubt", "Wrong, in doubt", "Wrong, complete")
    for name, noise_mm in ((name, noise_mm) for name in only or ("2x3", "3x4", "5x6") for noise_mm in (0.15, 0.3)):
        outcomes = []
        for seed in range(40):
            box = new_box(*map(int, name.split("x")), noise_mm=noise_mm, seed=seed)
            solution = solve(matched(box))
            outcomes.append((in_place(box, solution.layouts) == len(box), solution.complete))
        counts = (outcomes.count(outcome) for outcome in ((True, True), (True, False), (False, False), (False, True)))
        yield f"| {name} | {noise_mm} | {' | '.join(map(str, counts))} |"


def large(only: list[str]) -> Iterator[str]:
    """The memory is the whole process's peak, so this table is best run alone."""
    yield header("Size", "Pair by pair: right", "and s", "First choice right", "Matching s", "beam", "Peak MB")
    for name in only or ["100x100"]:
        box = cut_box(name, 0.05)
        matches, spent_s = timed(matched, box)
        entry = graded(box, *timed(solve, matches))
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        yield f"| {name} | {plain_matcher(box)} | {ranked_first(box, matches)} | {spent_s:.1f} | {entry} | {peak_mb} |"


def main() -> None:
    tables = {table.__name__: table for table in (photos, noise, doubt, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--only", action="append", default=[], help="a set, a cut, or a size such as 8x13")
    args = parser.parse_args()
    for name in args.tables or tables:
        if name not in tables:
            parser.error(f"no table is called {name}")
        print()
        for line in tables[name](args.only):
            print(line, flush=True)


if __name__ == "__main__":
    main()
