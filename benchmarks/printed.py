"""Printed puzzles: the outline network and the colour cues, each beside its baseline, as Markdown tables.

JIGCELL_DATA=... python -m benchmarks.printed [outlines | joined | cues | rendered]... [--seeds FIRST COUNT]
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from benchmarks.solving import photographed
from jigcell.geometry.curves import as_points, outward_normals, resample
from jigcell.matching import Matches, match
from jigcell.matching.registration import SAMPLE_INDICES, measure_seams
from jigcell.matching.sides import sample_sides
from jigcell.options import Metric
from jigcell.sim.cut import cut_puzzle
from jigcell.sim.photo import photograph
from jigcell.sim.picture import generate_picture
from jigcell.solver import Solution, solve
from jigcell.solver.confidence import SURE
from jigcell.solver.relearning import solve_relearning
from jigcell.vision.dataset import find_pieces
from jigcell.vision.detect import detect_pieces
from jigcell.vision.outlining import outline_photo
from jigcell.vision.segment import find_outlines
from tests.lids import printed_puzzle
from tests.scenes import laid_out, save
from training.scenes import random_conditions

PRINTED_SETS = ("touching-48", "floor-48", "lid-100", "fronts-208", "card-324", "fronts-1008")
PIECE_PX = 130
RIVALS = 24


def outline_errors(truth: np.ndarray, found: list[np.ndarray]) -> np.ndarray:
    """The true outline's distances from the nearest found one, in piece sizes, less the bias that matching removes."""
    ring = resample(as_points(truth), 400, closed=True)
    nearest = min(found, key=lambda points: np.abs(points.mean(axis=0) - ring.mean(axis=0)).sum(), default=0 * ring)
    dense = resample(nearest, 4000, closed=True)
    distances, at = KDTree(dense).query(ring)
    signed = distances * np.sign(((dense[at] - ring) * outward_normals(ring)).sum(axis=1))
    return np.abs(signed - np.clip(np.median(signed), -0.02 * PIECE_PX, 0.02 * PIECE_PX)) / PIECE_PX


def outlines(seeds: range) -> Iterator[str]:
    """Twelve pieces for each seed, on a random surface in random light."""
    finders = {"Steepest edge": find_outlines, "Network": lambda image: outline_photo(image, np.inf)[0]}
    errors, spent_s = {name: [] for name in finders}, dict.fromkeys(finders, 0.0)
    for rng in map(np.random.default_rng, seeds):
        picture = generate_picture(rng, 3 * PIECE_PX, 4 * PIECE_PX, PIECE_PX)
        (photo,) = photograph(cut_puzzle(3, 4, rng), picture, rng, PIECE_PX, 12, random_conditions(rng))
        for name, finder in finders.items():
            started = time.process_time()
            found = [outline.points_px for outline in finder(photo.image)]
            spent_s[name] += time.process_time() - started
            errors[name] += [outline_errors(ring, found) for ring in photo.rings_px]
    yield "| Outlines | Median RMS error | Pieces with an error over 5% | CPU ms a piece |\n|---|---|---|---|"
    for name, each in errors.items():
        rms, spoiled = np.median(np.sqrt(np.square(each).mean(axis=1))), np.mean(np.max(each, axis=1) > 0.05)
        yield f"| {name} | {rms:.2%} | {spoiled:.1%} | {1000 * spent_s[name] / len(each):.0f} |"


def joined(seeds: range) -> Iterator[str]:
    """Six groups of two to four joined pieces for each seed, and six single ones, on a random surface."""
    groups = [[0, 1], [7, 8, 12, 13], [10, 15, 16], [4, 9], [17, 18, 19], [5, 6], [2], [3], [11], [14], [2], [3]]
    outcomes = Counter[str]()
    for seed in seeds:
        image, scene = laid_out(groups, random_conditions(np.random.default_rng(seed)), seed=seed)
        with tempfile.TemporaryDirectory() as folder:
            photo = detect_pieces(save(Path(folder) / "a.bmp", image), "a.bmp")
        found = np.array([(each.x, each.y) for each in photo.detections]).reshape(-1, 2)
        for centres in np.split(scene.centres(), np.cumsum([len(group) for group in groups[:6]]))[:6]:
            apart = np.linalg.norm(found[:, None] - centres, axis=2) / PIECE_PX
            parts = np.count_nonzero(apart.min(axis=1) < 0.7)
            right = parts == len(centres) and apart.min(axis=0).max() < 0.2
            outcomes["Separated" if right else "Cut wrongly" if parts else "Left out"] += 1
    yield "| Joined groups | Count |\n|---|---|"
    yield from (f"| {outcome} | {count} |" for outcome, count in outcomes.most_common())


def mgc(outer: np.ndarray, inner: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Gallagher's measure from one side: the Mahalanobis distance of the steps across a seam from the side's own."""
    gradients = outer - inner
    dummies = np.vstack([np.zeros(3), np.ones(3), -np.ones(3), np.eye(3), -np.eye(3)])
    padded = np.concatenate([gradients, np.broadcast_to(dummies, (len(outer), *dummies.shape))], axis=1)
    padded = padded - padded.mean(axis=1, keepdims=True)
    precision = np.linalg.inv(padded.transpose(0, 2, 1) @ padded / (padded.shape[1] - 1))
    errors = across - outer - gradients.mean(axis=1, keepdims=True)
    return np.einsum("psi,pij,psj->p", errors, precision, errors)


def colour_scores(matches: Matches, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """MGC and jigcell's colour cues for these pairs, from the same samples."""
    sides = matches.sides
    seams = measure_seams(sides, a, b, matches.whitener)
    laid = sides.points[b] * seams.turn[:, None] + seams.shift[:, None]
    facing = np.stack([np.abs(laid - sides.points[a, at, None]).argmin(axis=1) for at in SAMPLE_INDICES], axis=1)
    mine, theirs = (a[:, None], SAMPLE_INDICES), (b[:, None], facing)
    outer, inner = sides.colours, sides.print_features[..., 6:]
    baseline = mgc(outer[mine], inner[mine], outer[theirs]) + mgc(outer[theirs], inner[theirs], outer[mine])
    return baseline, seams.colour @ [weight for name, weight in matches.weights.items() if name.startswith("colour")]


def cues(seeds: range) -> Iterator[str]:
    """The share of tabs whose first choice is on a true neighbour. Colour chooses among the best few by shape."""
    yield "| Set | Shape alone | MGC | jigcell's colour cues | All cues |\n|---|---|---|---|---|"
    for name in PRINTED_SETS:
        box, photos = photographed(name)
        matches = match([known.piece for known in box], photos=photos)
        by_shape = match([replace(piece, colours=None) for piece in matches.pieces], photos=photos)
        matches = replace(matches, sides=sample_sides(matches.pieces, matches.bias, matches.scales))
        tabs = np.flatnonzero((matches.sides.polarity > 0) & ~matches.table.flat)
        rivals = np.array([np.resize(list(by_shape.table.mates[tab]) or [tab], RIVALS) for tab in tabs])
        scores = colour_scores(matches, np.repeat(tabs, RIVALS), rivals.ravel())
        choices = [rivals[np.arange(len(tabs)), each.reshape(rivals.shape).argmin(axis=1)] for each in scores]
        overall = np.array([next(iter(matches.table.mates[tab]), tab) for tab in tabs])
        slots = np.array([complex(known.slot.row, known.slot.col) for known in box])
        shares = [np.mean(abs(slots[tabs // 4] - slots[each // 4]) == 1) for each in (rivals[:, 0], *choices, overall)]
        yield f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |"


def rendered(seeds: range) -> Iterator[str]:
    """A 12 x 16 for each seed, with worn edges, on a random surface. * marks a result that is not called complete."""
    yield "| Seed | Found | In place at first | After relearning | Sure | Sure but wrongly joined |"
    yield "|---" * 6 + "|"
    for seed in seeds:
        conditions = random_conditions(np.random.default_rng(seed))
        with tempfile.TemporaryDirectory() as folder:
            puzzle = printed_puzzle(Path(folder), 12, 16, seed, 100, 0.1, 0.25, conditions)
            detections = find_pieces([Path(folder)])
        spots, photos = [(each.image, each.x, each.y) for each in detections.pieces], detections.photo_numbers
        solutions: list[Solution] = []

        def attempt(matches: Matches, solutions: list[Solution] = solutions) -> tuple[Matches, Solution]:
            solutions.append(solve(matches, keep_guesses=False))
            return matches, solutions[-1]

        matches = match([each.piece for each in detections.pieces], photos=photos)
        last = solve_relearning(matches, attempt, Metric.AUTO, photos)[1]
        first, best = (
            [(p.piece, p.row, p.col) for layout in each.layouts[:1] for p in layout.placements]
            for each in (solutions[0], last)
        )
        slots, sure = [complex(*puzzle.slot_of(*spot)) for spot in spots], last.confidence > SURE
        # A wrong join counts against a sure piece if the other piece is sure too.
        joins = [(a // 4, b // 4) for a, b in last.joins if sure[a // 4] and sure[b // 4]]
        wrong = {piece for pair in joins if abs(slots[pair[0]] - slots[pair[1]]) != 1 for piece in pair}
        counts = [
            f"{puzzle.in_place(spots, places)}{'*' * (not each.complete)}"
            for places, each in ((first, solutions[0]), (best, last))
        ]
        yield f"| {seed} | {len(spots)} | {' | '.join(counts)} | {sure.sum()} | {len(wrong)} |"


def main() -> None:
    tables = {"outlines": outlines, "joined": joined, "cues": cues, "rendered": rendered}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 20), metavar=("FIRST", "COUNT"))
    args = parser.parse_args()
    if unknown := set(args.tables) - set(tables):
        parser.error(f"no table is called {unknown.pop()}")
    cv2.setNumThreads(1)
    for table in args.tables or tables:
        for line in tables[table](range(args.seeds[0], sum(args.seeds))):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
