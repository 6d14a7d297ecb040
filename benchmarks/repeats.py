"""Photographs pieces a second time, and counts the views that are merged, as Markdown.

JIGCELL_DATA=... python -m benchmarks.repeats [SET | SEED]...

A generated puzzle is rendered twice: all of it, then some pieces at another scale, turn and light. A real set has no
repeats, so every merge in it is wrong.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.photos import data
from benchmarks.solving import header
from jigcell.sim.cut import cut_puzzle
from jigcell.sim.photo import Conditions, photograph
from jigcell.sim.picture import generate_picture
from jigcell.vision.dataset import find_pieces
from jigcell.vision.detect import Detection
from jigcell.vision.repeats import merge_repeats
from tests.scenes import save

SETS = ("backs-49a+backs-49b", "floor-48", "fronts-208", "owl-300", "butterfly-513", "backs-1008", "white-1000")
SEEDS = ("300", "301", "302", "303")
"""None was used to set the limits."""
AGAIN = 24
SECOND_TIME = Conditions(surface=(0.2, 0.7, 0.1), falloff=0.4, light=-0.25j, blur=0.008)


def generated(seed: int) -> str:
    rng = np.random.default_rng(seed)
    cut, picture = cut_puzzle(8, 12, rng), generate_picture(rng, 800, 1200)
    rendered = [*photograph(cut, picture, rng, 110), photograph(cut, picture, rng, 150, AGAIN, SECOND_TIME)[0]]
    photos = {f"{number}.png": photo for number, photo in enumerate(rendered)}
    with TemporaryDirectory() as folder:
        detections = find_pieces([save(Path(folder, name), photo.image) for name, photo in photos.items()])

    def true_piece(view: Detection) -> int:
        photo = photos[view.image]
        return photo.pieces[np.argmin([abs(ring.mean() - complex(view.x, view.y)) for ring in photo.rings_px])]

    right = sum(true_piece(view.kept) == true_piece(view.dropped) for view in detections.merged)
    missed = len(detections.pieces) - len(set(map(true_piece, detections.pieces)))
    return f"| 8x12, seed {seed} | {right + missed} | {right} | {len(detections.merged) - right} | |"


def real(name: str) -> str:
    detections = find_pieces([data() / "puzzles" / part / "images" for part in name.split("+")])
    started_s = time.process_time()
    merge_repeats(detections.photos)
    return f"| {name} | 0 | 0 | {len(detections.merged)} | {time.process_time() - started_s:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=SEEDS + SETS, help="a set, or the seed of a generated puzzle")
    print(header("Photos", "Repeats", "Merged rightly", "Merged wrongly", "CPU s"))
    for case in parser.parse_args().cases:
        print(generated(int(case)) if case.isdigit() else real(case), flush=True)


if __name__ == "__main__":
    main()
