"""What a photo of the lid adds, as Markdown tables.

JIGCELL_DATA=... python -m benchmarks.lid [solving | wrong | real | recognition | cost]... [--seeds N...]

The method was developed on seeds 1 to 4.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.photos import data
from jigcell.lid import Place, lid_layouts, piece_images, places_on_lid, read_lid, with_lid
from jigcell.lid.recognition import Content, content_of
from jigcell.matching import Matches, match
from jigcell.sim.lid import LidView, photograph_lid
from jigcell.sim.picture import generate_picture
from jigcell.solver import Layout, solve
from jigcell.vision.dataset import Detections, find_pieces
from jigcell.vision.detect import detect_pieces
from tests.lids import FADED, PrintedPuzzle, printed_puzzle

VIEWS = {
    "Square on": LidView(),
    "Tilted": LidView(quarter_turns=1, roll_deg=12, tilt_deg=28, field=1.3),
    "Poor light": LidView(quarter_turns=2, roll_deg=3, tilt_deg=8, light=0.6),
    "From afar": LidView(quarter_turns=1, roll_deg=25, tilt_deg=15, field=2.2, margin=0.15),
    "Logo": LidView(roll_deg=-6, tilt_deg=12, logo=0.15),
    "Half cropped": LidView(quarter_turns=3, roll_deg=5, tilt_deg=10, field=0.7),
}
PUZZLES = {
    "10x14, a third missing": {"rows": 10, "cols": 14, "piece_px": 50, "wear_mm": 0.3, "missing": 0.33},
    "10x14, faded edges": {"rows": 10, "cols": 14, "piece_px": 50, "wear_mm": 0.5, "conditions": FADED},
}


@dataclass(frozen=True)
class Case:
    detections: Detections
    matches: Matches
    puzzle: PrintedPuzzle | None = None

    @classmethod
    def in_folder(cls, folder: Path, puzzle: PrintedPuzzle | None = None) -> "Case":
        found = find_pieces([folder])
        return cls(found, match([seen.piece for seen in found.pieces], photos=found.photo_numbers), puzzle)

    @classmethod
    def generated(cls, seed: int, **options) -> "Case":
        with TemporaryDirectory() as folder:
            return cls.in_folder(Path(folder), printed_puzzle(Path(folder), seed=seed, **options))

    def places(self, lid: np.ndarray) -> list[Place]:
        return places_on_lid(lid, self.matches, piece_images(self.detections))

    def in_place(self, layouts: Sequence[Layout], quarter_turns: int | None = None) -> int:
        spots = [(seen.image, seen.x, seen.y) for seen in self.detections.pieces]
        slots = [(p.piece, p.row, p.col) for layout in layouts[:1] for p in layout.placements]
        return self.puzzle.in_place(spots, slots, quarter_turns)


def table(header: Sequence[str], rows: Iterator[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def solving(seeds: Sequence[int]) -> None:
    """Pieces in place for each seed. With a lid, they count only if the layout is turned as the lid lies."""
    tally: Counter[str] = Counter()

    def rows() -> Iterator[list[str]]:
        for name, options in PUZZLES.items():
            cases = {seed: Case.generated(seed, **options) for seed in seeds}
            found = " ".join(str(len(case.matches.pieces)) for case in cases.values())
            yield [name, found, *(" ".join(placed(case, seed, view) for seed, case in cases.items()) for view in views)]

    def placed(case: Case, seed: int, view: LidView | None) -> str:
        places = case.places(photograph_lid(case.puzzle.picture, view, np.random.default_rng(seed))) if view else []
        sure = lid_layouts(places)
        solution = solve(with_lid(case.matches, places), previous=sure)
        right = case.in_place(solution.layouts, view and view.quarter_turns)
        if view:
            tally["lids ignored"] += not places
            tally["sure places on a lid"] += sum(len(layout.placements) for layout in sure)
            tally["of them right"] += case.in_place(sure, view.quarter_turns)
            tally["wrong and complete"] += solution.complete and right < case.puzzle.rows * case.puzzle.cols
        return f"{right}{'' if solution.complete else '*'}"

    views = [None, *VIEWS.values()]
    table(["Puzzle", "Found", "No lid", *VIEWS], rows())
    print(dict(tally))


def wrong(seeds: Sequence[int]) -> None:
    used: Counter[str] = Counter()
    for seed in seeds:
        for rows, cols in ((2, 3), (3, 4), (5, 7), (9, 12)):
            case, rng = Case.generated(seed, rows=rows, cols=cols), np.random.default_rng([seed, 1])
            picture = case.puzzle.picture
            for name, shown in {
                "The right lid": picture,
                "Another picture": generate_picture(rng, *picture.shape[:2], 80),
                "The picture mirrored": picture[:, ::-1],
                "A blank wall": np.full_like(picture, 200),
            }.items():
                used[name] += bool(case.places(photograph_lid(shown, LidView(roll_deg=4, tilt_deg=10), rng)))
    table(["Lid", "Used"], ([name, f"{count} of {4 * len(seeds)}"] for name, count in used.items()))


def real(seeds: Sequence[int]) -> None:
    """lid-100's lid, as it is and photographed again, against its own layout; and with other sets' pieces."""
    sets = data() / "puzzles"
    lid, case = read_lid(sets / "lid-100" / "lid.jpg"), Case.in_folder(sets / "lid-100" / "images")

    # The first photo's first piece is from the sky, which is at the right of lid.jpg.
    first = [(seen.x + seen.y, n) for n, seen in enumerate(case.detections.pieces) if seen.image == "lid-100-01.jpg"]

    def rows() -> Iterator[list[object]]:
        rng = np.random.default_rng(seeds[0])
        lids = {name: photograph_lid(lid, view, rng) for name, view in VIEWS.items()}
        for name, photo in {"As it is": lid, "Grey": cv2.cvtColor(lid, cv2.COLOR_BGR2GRAY), **lids}.items():
            sure = lid_layouts(places := case.places(photo))
            solution = solve(with_lid(case.matches, places), previous=sure)
            layout = solution.layouts[0]
            for _ in range(-VIEWS.get(name, LidView()).quarter_turns % 4):
                layout = layout.turned()
            upright = any((p.piece, p.col) == (min(first)[1], 9) for p in layout.placements)
            yield [f"lid-100: {name}", len(sure[0].placements) if sure else "ignored", solution.complete and upright]
        for name in ("green-24", "black-48", "backs-49a", "table-54"):
            yield [name, "used" if Case.in_folder(sets / name / "images").places(lid) else "ignored", ""]

    table(["Pieces", "Sure places", "Complete, as the lid lies"], rows())


def recognition(seeds: Sequence[int]) -> None:
    def rows() -> Iterator[list[object]]:
        for folder in sorted((data() / "puzzles").glob("**/images")):
            yield row(folder.parent.name, find_pieces([folder]).photos)
        with TemporaryDirectory() as scratch:
            path, photos = Path(scratch, "lid.jpg"), []
            for rng in map(np.random.default_rng, seeds):
                picture = generate_picture(rng, 700, 1000, 60)
                for view in VIEWS.values():
                    cv2.imwrite(str(path), photograph_lid(picture, view, rng))
                    photos.append(detect_pieces(path, path.name))
        yield row("Rendered lids", photos)

    def row(name: str, photos: Sequence) -> list[object]:
        counts = Counter(map(content_of, photos))
        return [name, *(counts[content] for content in Content)]

    table(["Photos", *(content.name.capitalize() for content in Content)], rows())


def cost(seeds: Sequence[int]) -> None:
    def rows() -> Iterator[list[object]]:
        for size in ((10, 10), (20, 25), (28, 36)):
            case = Case.generated(seeds[0], rows=size[0], cols=size[1], piece_px=60)
            lid = photograph_lid(case.puzzle.picture, VIEWS["Tilted"], np.random.default_rng(seeds[0]))
            started_s = time.process_time()
            with_lid(case.matches, places := case.places(lid))
            spent_s = time.process_time() - started_s
            yield [len(case.matches.pieces), case.in_place(lid_layouts(places), 1), f"{spent_s:.1f}"]

    table(["Pieces", "Sure and right", "CPU s"], rows())


def main() -> None:
    parts = {part.__name__: part for part in (solving, wrong, real, recognition, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102])
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.seeds)


if __name__ == "__main__":
    main()
