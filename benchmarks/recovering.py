"""How the solver does on boxes that are spoiled or partial, and how far its confidence can be trusted, as Markdown.

JIGCELL_DATA=... python -m benchmarks.recovering [SET | ROWSxCOLS:NOISE_MM]...
"""

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.solving import header, photographed, timed
from jigcell.matching import Matches, match
from jigcell.options import Metric
from jigcell.solver import Solution, solve
from jigcell.solver.confidence import SURE
from jigcell.solver.layout import joins_of
from tests.boxes import KnownPiece, in_place, new_box

SETS = (
    *("backlit-20", "green-24", "black-48", "touching-48", "floor-48", "backs-49a", "backs-49b", "lid-100"),
    *("backs-208", "fronts-208", "card-324", "white-1000", "backs-1008", "fronts-1008"),
    *("5x6:0.3", "8x13:0.2", "15x15:0.17", "20x20:0.15"),
)
SEED = 300
"""Of the generated puzzles and the spoiling. It was not used to set the solver's constants."""
BLUR_NATS = 4.0
DAMAGED_SHARE = 0.1

Box = Sequence[KnownPiece]


def copies(box: Box, photos: Sequence[int]) -> Iterator[tuple[str, Box, Matches]]:
    """The box as it is, with fewer pieces, and with worse scores."""
    rng, count = np.random.default_rng(SEED), len(box)

    def matched(kept: Sequence[int], metric: Metric = Metric.AUTO) -> tuple[Box, Matches]:
        return [box[n] for n in kept], match([box[n].piece for n in kept], metric, [photos[n] for n in kept])

    whole = matched(range(count))[1]
    yield "As it is", box, whole
    yield "Shape alone", *matched(range(count), Metric.SHAPE)
    pairs, costs = whole.candidate_pairs()
    yield "Blurred scores", box, whole.with_costs(pairs, np.clip(costs + rng.normal(0, BLUR_NATS, len(costs)), 0, 30))
    damaged = np.isin(pairs, np.flatnonzero(rng.random(4 * count) < DAMAGED_SHARE)).any(axis=1)
    yield "A tenth of sides spoiled", box, whole.with_costs(pairs[damaged], np.full(damaged.sum(), 30))
    yield "A tenth missing", *matched(np.sort(rng.permutation(count)[count // 10 :]))
    yield "A third, scattered", *matched(np.sort(rng.permutation(count)[: count // 3]))
    yield "A third, from a corner", *matched(sorted(range(count), key=lambda n: sum(box[n].slot))[: count // 3])


def are_neighbours(box: Box, join: tuple[int, int]) -> bool:
    return math.dist(box[join[0] // 4].slot, box[join[1] // 4].slot) == 1


def wrongly_joined(box: Box, solution: Solution) -> set[int]:
    """The pieces with a wrong join to a sure piece, or with no more right joins than wrong ones."""
    votes, wrong = Counter[int](), set()
    for join in solution.joins:
        right = are_neighbours(box, join)
        for side, other in (join, join[::-1]):
            votes[side // 4] += 1 if right else -1
            if not right and solution.confidence[other // 4] > SURE:
                wrong.add(side // 4)
    return wrong | {piece for piece in range(len(box)) if votes[piece] <= 0}


def tally(box: Box, solution: Solution) -> Counter[str]:
    sure = set(np.flatnonzero(solution.confidence > SURE).tolist())
    joins = [join for island in solution.islands for join in joins_of(island.placements)]
    right = in_place(box, solution.layouts)
    return Counter(
        pieces=len(box),
        in_place=right,
        sure=len(sure),
        sure_and_right=len(sure - wrongly_joined(box, solution)),
        island_joins=len(joins),
        right_island_joins=sum(are_neighbours(box, join) for join in joins),
        holes=len(solution.holes),
        falsely_complete=int(solution.complete and right < len(box)),
    )


def row(name: str, counts: Counter[str]) -> str:
    shares = (
        f"{counts[part] / counts[whole]:.2%}" if counts[whole] else ""
        for part, whole in (("sure_and_right", "sure"), ("right_island_joins", "island_joins"))
    )
    cells = (name, counts["pieces"], counts["in_place"], counts["sure"], next(shares), counts["island_joins"])
    return f"| {' | '.join(map(str, (*cells, next(shares), counts['holes'], counts['falsely_complete'])))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, help="a labelled set, or a size and noise such as 8x13:0.2")
    titles = ("Pieces", "In place", "Sure", "Rightly joined", "Joins in islands", "Right", "Holes", "Falsely complete")
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    print(header("Box", *titles))
    for name in parser.parse_args().sets:
        if name[0].isdigit():
            size, noise_mm = name.split(":")
            whole = new_box(*map(int, size.split("x")), float(noise_mm), SEED)
            photos = [0] * len(whole)
        else:
            whole, photos = photographed(name)
        for spoiling, box, matches in copies(whole, photos):
            solution, spent_s = timed(solve, matches, keep_guesses=False)
            counts = tally(box, solution)
            totals[spoiling] += counts
            print(row(f"{name}: {spoiling.lower()} ({spent_s:.1f} s)", counts), flush=True)
    print(f"\n{header('All sets', *titles)}")
    for spoiling, counts in (*totals.items(), ("Total", sum(totals.values(), Counter()))):
        print(row(spoiling, counts))


if __name__ == "__main__":
    main()
