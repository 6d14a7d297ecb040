"""How well a photo of a partly built puzzle is read, and its gaps are filled, as Markdown tables.

JIGCELL_DATA=... python -m benchmarks.built [generated | real-cuts | pasted | some-loose]... [--seeds N...]

The method was developed on seeds 1 to 9.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.lid import table
from benchmarks.pasted import SolvedSet
from benchmarks.photos import data
from jigcell.matching import match
from jigcell.sim.cut import Cut, cut_puzzle, load_cut
from jigcell.sim.picture import generate_picture
from jigcell.solver import solve
from jigcell.vision.built import detect_built
from jigcell.vision.detect import Detection, detect_pieces
from tests.half_built import SHAPES, Seen, built_places, half_built, in_right_gaps, is_read_exactly, nearest
from tests.scenes import save
from training.scenes import random_conditions

SIZES = {"4x6": (4, 6), "8x12": (8, 12), "20x25": (20, 25)}
REAL_CUTS = {
    "backs-49a": (7, 7),
    "backs-49b": (7, 7),
    "backs-208": (13, 16),
    "backs-1008": (10, 14),
    "white-1000": (10, 14),
}
"""Of the two large cuts, only the top left part is used, so two of its borders have tabs."""
PASTED = ("green-24", "black-48", "lid-100", "backs-208", "card-324")


@dataclass(frozen=True)
class Case:
    image: np.ndarray
    """Of the built part."""
    truth: list[Seen]
    """Of that photo."""
    loose: Callable[[], list[tuple[Detection, Seen]]]


def _view(rng: np.random.Generator, pieces: int) -> dict[str, float]:
    """A phone's view from any direction. The more pieces there are, the fewer pixels each has."""
    built_px = rng.uniform(0.6, 1) * min(220, 2000 / np.sqrt(pieces))
    return {
        "built_px": built_px,
        "turn_deg": rng.uniform(0, 360),
        "tilt_deg": rng.uniform(0, 20),
        "margin": rng.uniform(0.3, 1.5),
    }


def rendered(make_cut: Callable[[np.random.Generator], Cut], shape: str, seed: int, loose_share: float = 1.0) -> Case:
    """The surface, the light, the seams and the camera's faults are drawn as for the outline network's training."""
    rng = np.random.default_rng([seed, SHAPES.index(shape)])
    cut = make_cut(rng)
    rng = np.random.default_rng([seed, SHAPES.index(shape), len(cut.pieces), round(cut.size_mm[0])])
    picture = generate_picture(rng, 80 * cut.rows, 80 * cut.cols, 80)
    places, view = built_places(shape, cut.rows, cut.cols, rng), _view(rng, len(cut.pieces))
    options = {"beside": 3, "loose_share": loose_share, "conditions": random_conditions(rng)}
    puzzle = half_built(cut, picture, places, rng, **view, **options)

    def loose() -> list[tuple[Detection, Seen]]:
        with TemporaryDirectory() as folder:
            photos = [detect_pieces(path, path.name) for path in puzzle.save(Path(folder))[1:]]
        return [(d, nearest(puzzle.truth, k, d.x, d.y)) for k, photo in enumerate(photos, 1) for d in photo.detections]

    return Case(puzzle.images[0], puzzle.truth, loose)


def pasted(solved: SolvedSet, shape: str, seed: int) -> Case:
    rng = np.random.default_rng([seed, SHAPES.index(shape), len(solved.homes)])
    places = built_places(shape, solved.rows, solved.cols, rng)
    image, truth = solved.photo_of(places, rng, **_view(rng, len(solved.homes)))
    loose = [
        (d, Seen(1 + solved.photos[at], d.x, d.y, *at, False))
        for at, d in solved.detections.items()
        if at not in places
    ]
    return Case(image, truth + [seen for _, seen in loose], lambda: loose)


def score(case: Case) -> Counter:
    with TemporaryDirectory() as folder:
        photo = detect_built(save(Path(folder) / "built.jpg", case.image), "built.jpg")
    found = [(d, nearest(case.truth, 0, d.x, d.y)) for d in photo.detections]
    counts = Counter(photos=1, exact=is_read_exactly(found, case.truth), loose=sum(not s.built for s in case.truth))
    if not any(d.piece.built for d, _ in found):
        return counts + Counter(refused=1)
    found += case.loose()
    matches = match([d.piece for d, _ in found], photos=[seen.photo for _, seen in found])
    return counts + Counter(right=in_right_gaps(solve(matches), found))


def report(title: str, makers: dict[str, Callable[[str, int], Case]], seeds: Sequence[int]) -> None:
    """Each entry has the photos read exactly / refused / taken, and the share of loose pieces in the right gap."""

    def entry(counts: Counter) -> str:
        return f"{counts['exact']} / {counts['refused']} / {counts['photos']}, {counts['right'] / counts['loose']:.0%}"

    def rows() -> Iterator[list[str]]:
        totals = [Counter() for _ in SHAPES]
        for name, make in makers.items():
            counts = [sum((score(make(shape, seed)) for seed in seeds), Counter()) for shape in SHAPES]
            totals = [total + each for total, each in zip(totals, counts, strict=True)]
            yield [name, *map(entry, counts)]
        yield ["All", *map(entry, totals)]

    table([title, *SHAPES], rows())


def real_cut(name: str) -> Cut:
    cut, (rows, cols) = load_cut(data() / "cuts" / f"{name}.json"), REAL_CUTS[name]
    return replace(cut, rows=rows, cols=cols, pieces=tuple(p for p in cut.pieces if p.row < rows and p.col < cols))


def makers(part: str) -> dict[str, Callable[[str, int], Case]]:
    if part == "pasted":
        read = cache(lambda name: SolvedSet.read(data() / "puzzles" / name))
        return {name: lambda *case, name=name: pasted(read(name), *case) for name in PASTED}
    if part == "real-cuts":
        return {name: lambda *case, name=name: rendered(lambda _: real_cut(name), *case) for name in REAL_CUTS}
    share = 0.5 if part == "some-loose" else 1.0
    return {
        name: lambda *case, size=size: rendered(lambda rng: cut_puzzle(*size, rng), *case, share)
        for name, size in SIZES.items()
    }


def main() -> None:
    parts = ("generated", "real-cuts", "pasted", "some-loose")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=" | ".join(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[101])
    parser.add_argument("--only", nargs="+", help="The rows to run.")
    arguments = parser.parse_args()
    for part in arguments.parts:
        chosen = {name: make for name, make in makers(part).items() if name in (arguments.only or [name])}
        report(part, chosen, arguments.seeds)


if __name__ == "__main__":
    main()
