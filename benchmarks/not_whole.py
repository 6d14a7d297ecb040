"""Spoils whole puzzles in every way that leaves a box incomplete, and counts what the solver says, as Markdown.

JIGCELL_DATA=... python -m benchmarks.not_whole [SET | ROWSxCOLS]...
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.photos import data
from benchmarks.solving import header
from jigcell.matching import match
from jigcell.solver import Slot, causes, likely_causes, solve
from jigcell.solver.missing_lines import MissingLine
from jigcell.vision.dataset import find_pieces
from tests.boxes import KnownPiece, mirrored, new_box

SETS = (
    *("green-24", "touching-48", "backs-49a", "tray-24", "mat-24"),
    *("backlit-20", "black-48", "backs-49b", "3x4", "5x7"),
)
SEEDS = range(200, 204)
"""Of the generated puzzles. None was used to set the solver's limits."""
NOISE_MM = 0.1
FAULTS = {
    "Row or column missing": MissingLine,
    "Piece mirrored": causes.MirroredPieces,
    "Photo mirrored": causes.MirroredPhotos,
}


@dataclass(frozen=True)
class Box:
    pieces: Sequence[KnownPiece]
    photos: Sequence[int]


def whole_boxes(name: str) -> list[Box]:
    """A real set's pieces get their slots from its complete solution, since not every set has labelled slots."""
    if name[0].isdigit():
        boxes = [new_box(*map(int, name.split("x")), NOISE_MM, seed) for seed in SEEDS]
        return [Box(box, [0] * len(box)) for box in boxes]
    detections = find_pieces([data() / "puzzles" / name / "images"])
    pieces = [detection.piece for detection in detections.pieces]
    solution = solve(match(pieces, photos=detections.photo_numbers))
    if not solution.complete:
        raise SystemExit(f"{name} is not complete even as it stands.")
    slots = {p.piece: Slot(0, p.row, p.col) for p in solution.layouts[0].placements}
    return [Box([KnownPiece(piece, slots[number]) for number, piece in enumerate(pieces)], detections.photo_numbers)]


def spoiled(box: Box) -> Iterator[tuple[str, Box]]:
    """Each row and column left out, each piece mirrored, and four halves of the box mirrored as a photo each."""
    slots = np.array([known.slot[1:] for known in box.pieces])
    for axis in (0, 1):
        for line in np.unique(slots[:, axis]):
            kept = np.flatnonzero(slots[:, axis] != line)
            yield "Row or column missing", Box([box.pieces[n] for n in kept], [box.photos[n] for n in kept])
    numbers = np.arange(len(slots))
    for number in numbers:
        yield "Piece mirrored", Box(with_mirrored(box, numbers == number), box.photos)
    halves = [slots[:, axis] > slots[:, axis].max() / 2 for axis in (0, 1)]
    halves += [np.random.default_rng(seed).permutation(numbers) % 2 == 0 for seed in (0, 1)]
    for half in halves:
        yield "Photo mirrored", Box(with_mirrored(box, half), (2 * np.array(box.photos) + half).tolist())


def with_mirrored(box: Box, chosen: np.ndarray) -> list[KnownPiece]:
    return [mirrored(known) if flip else known for known, flip in zip(box.pieces, chosen, strict=True)]


def row(name: str) -> str:
    tried, complete, named = Counter[str](), Counter[str](), Counter[str]()
    for whole in whole_boxes(name):
        for fault, box in spoiled(whole):
            matches = match([known.piece for known in box.pieces], photos=box.photos)
            solution = solve(matches)
            tried[fault] += 1
            complete[fault] += solution.complete
            named[fault] += FAULTS[fault] in map(type, likely_causes(matches, solution, box.photos))
    return f"| {name} | {' | '.join(f'{tried[fault]} / {complete[fault]} / {named[fault]}' for fault in FAULTS)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, help="a set, or a size such as 3x4")
    names = parser.parse_args().sets
    print("Each entry: boxes tried / called complete / with the right cause named.\n")
    print(header("Set", *FAULTS))
    for name in names:
        print(row(name), flush=True)


if __name__ == "__main__":
    main()
