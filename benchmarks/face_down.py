"""Counts how often the cell's check names exactly the pieces that lie face down.

python -m benchmarks.face_down [--seed N]

Each puzzle is tried with 0 to 5 pieces face down, up to half of those on the table, and with 0 and 2 missing (1 of a
2x2). The pieces come straight from the cut, with no rig. Real cuts need $JIGCELL_DATA.
"""

import argparse
import os
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np

from jigcell.cell.face_down import FaceDown, find_face_down
from jigcell.matching import match
from jigcell.sim.cut import Cut, cut_puzzle, load_cut
from tests.boxes import box_of
from tests.face_down import laid_out, picture_for

PUZZLES = [  # The size or the cut's name, the outline noise in mm, whether it is printed, and the number of seeds.
    ((2, 2), 0.05, False, 8),
    ((2, 3), 0.05, False, 4),
    ((3, 4), 0.05, False, 4),
    ((4, 6), 0.05, False, 3),
    ((8, 13), 0.05, False, 1),
    ("backs-49a", 0.05, False, 1),
    ((4, 6), 0.15, False, 2),
    ((4, 6), 0.15, True, 2),
]


def outcome(found: FaceDown, down: set[int]) -> str:
    if not found.sure <= down or any({group & down for group in tie} - {frozenset(), *tie} for tie in found.ties):
        return "wrong"
    if not down <= found.reasons().keys():
        return "missed"
    if not found.suspects <= down:
        return "false suspect"
    return "tie" if found.ties else "suspected" if found.suspects else "exact"


def outcomes(cut: Cut, noise_mm: float, printed: bool, rng: np.random.Generator) -> Counter[str]:
    counts, picture = Counter[str](), picture_for(cut, rng) if printed else None
    for count, missing in product(range(6), (0, min(2, len(cut.pieces) // 3))):
        if 2 * count <= len(cut.pieces) - missing:
            box, down = box_of(cut, noise_mm, int(rng.integers(2**32)))[missing:], set(range(count))
            counts[outcome(find_face_down(match(laid_out(box, down, picture))), down)] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=301)
    rng, data = np.random.default_rng(parser.parse_args().seed), os.environ.get("JIGCELL_DATA")
    for puzzle, noise_mm, printed, seeds in PUZZLES:
        if isinstance(puzzle, str):
            cuts = [load_cut(Path(data, "cuts", f"{puzzle}.json"))] * seeds if data else []
        else:
            cuts = [cut_puzzle(*puzzle, rng) for _ in range(seeds)]
        counts = sum((outcomes(cut, noise_mm, printed, rng) for cut in cuts), Counter[str]())
        print(puzzle, f"{noise_mm} mm", "printed" if printed else "blank", dict(counts.most_common()), flush=True)


if __name__ == "__main__":
    main()
