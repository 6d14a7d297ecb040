"""A box that is not one whole puzzle is never complete, and the cause is named."""

from dataclasses import replace

import numpy as np
import pytest

from jigcell.matching import match
from jigcell.options import BoxHints
from jigcell.sim.body import outward_normals
from jigcell.solver import Verdict, causes, likely_causes, solve
from jigcell.solver.confidence import SURE
from jigcell.solver.costs import JoinVerdict
from tests.boxes import matched, mirrored, new_box, reshaped, without


def diagnosed(box, photos=None, **known):
    photos = photos or [0] * len(box)
    matches = match([known.piece for known in box], photos=photos)
    solution = solve(matches)
    assert not solution.complete
    return solution, likely_causes(matches, solution, photos, **known)


@pytest.mark.parametrize(("noise_mm", "row"), [(0.05, 1), (0.05, 2), (0.15, 2)])
def test_a_missing_row_is_not_closed_up(noise_mm, row):
    box = without(new_box(4, 6, noise_mm), *((row, col) for col in range(6)))
    solution, [cause] = diagnosed(box)
    assert (cause.line.between_rows, cause.closed_up) == (True, True)
    beside_the_gap = [number for number, known in enumerate(box) if abs(known.slot.row - row) == 1]
    assert solution.confidence[beside_the_gap].max() < 0.5


@pytest.mark.parametrize("noise_mm", [0.05, 0.15])
def test_a_missing_column_is_named_even_where_every_tab_meets_a_blank(noise_mm):
    _, [cause] = diagnosed(without(new_box(3, 5, noise_mm, seed=1), *((row, 3) for row in range(3))))
    assert (cause.line.between_rows, cause.closed_up) == (False, True)


def test_a_missing_border_row_is_named():
    _, [cause] = diagnosed(without(new_box(4, 6), *((0, col) for col in range(6))))
    assert (cause.line.between_rows, cause.closed_up) == (True, False)


@pytest.mark.parametrize("number", range(12))
def test_any_mirrored_piece_is_named(number):
    box = new_box(3, 4, 0.1, seed=3)
    box[number] = mirrored(box[number])
    solution, found = diagnosed(box)
    assert found == [causes.MirroredPieces((number,))]
    assert solution.confidence[number] < SURE


@pytest.mark.parametrize(("count", "flipped"), [(3, (1,)), (5, (1, 4))])
def test_the_mirrored_photos_among_several_are_named(count, flipped):
    box = new_box(5, 7)
    photos = [number % count for number in range(len(box))]
    box = [mirrored(known) if photo in flipped else known for known, photo in zip(box, photos, strict=True)]
    assert diagnosed(box, photos)[1] == [causes.MirroredPhotos(flipped)]


def test_pieces_seen_again_in_another_photo_are_paired():
    box, rng = new_box(4, 6), np.random.default_rng(0)
    again = [reshaped(known, lambda z: 1j * z + 0.03 * outward_normals(z) * rng.normal(size=len(z))) for known in box]
    _, found = diagnosed(box + again[:3], [0] * 24 + [1] * 3)
    assert found == [causes.RepeatedPieces(((0, 24), (1, 25), (2, 26)))]


def test_pieces_of_one_shape_but_other_prints_are_not_called_repeats():
    box, rng = new_box(4, 6), np.random.default_rng(0)
    prints = rng.uniform(0, 60, (25, 8, 3)).astype(np.float32).repeat(64, axis=1)
    box = [replace(k, piece=replace(k.piece, colours=c)) for k, c in zip([*box, box[0]], prints, strict=True)]
    assert causes.RepeatedPieces not in map(type, diagnosed(box, [0] * 24 + [1])[1])


@pytest.mark.parametrize(
    ("hints", "missing"), [(BoxHints(), None), (BoxHints(pieces=50), 30), (BoxHints(size=(6, 8)), 28)]
)
def test_the_middle_of_a_puzzle_is_called_a_part(hints, missing):
    box = [known for known in new_box(6, 8) if 1 <= known.slot.row <= 4 and 1 <= known.slot.col <= 5]
    assert diagnosed(box, hints=hints)[1] == [causes.PartOfPuzzle(missing)]


def test_a_count_that_a_missing_row_contradicts_is_ignored():
    box = without(new_box(4, 6), *((1, col) for col in range(6)))
    _, [cause] = diagnosed(box, hints=BoxHints(size=(3, 6)))
    assert (cause.line.between_rows, cause.closed_up) == (True, True)


def test_a_closed_frame_is_not_called_a_part_whatever_the_count():
    assert diagnosed(without(new_box(4, 6), (1, 1)), hints=BoxHints(pieces=100))[1] == []


def test_a_count_too_small_for_the_layout_is_ignored():
    box = [known for known in new_box(4, 6) if known.slot.row < 2]
    [cause] = diagnosed(box, hints=BoxHints(size=(2, 6)))[1]
    assert cause.at_border


def test_a_handful_from_a_box_is_called_a_part():
    assert diagnosed(new_box(10, 12)[:25])[1] == [causes.PartOfPuzzle()]


def test_a_whole_box_with_poor_outlines_is_told_just_that():
    assert diagnosed(new_box(5, 6, 0.45))[1] == [causes.PoorOutlines(box_seems_whole=True)]


def test_the_corners_and_borders_of_several_puzzles_are_not_blamed_on_the_photos():
    box = [known for seed in range(5) for known in new_box(4, 4, seed=seed)[:5]]
    assert diagnosed(box)[1] == [causes.FewPiecesFit()]


def test_halves_of_two_puzzles_are_not_joined_with_confidence():
    top = [known for known in new_box(3, 3, 0.1, seed=7) if known.slot.row < 2]
    box = top + [known for known in new_box(3, 3, 0.1, seed=8, puzzle=1) if known.slot.row == 2]
    solution, _ = diagnosed(box)
    across = [side // 4 for a, b in solution.joins if box[a // 4].slot[0] != box[b // 4].slot[0] for side in (a, b)]
    assert solution.confidence[across].max() < 0.5


def test_a_piece_of_another_puzzle_is_named():
    assert diagnosed([*new_box(4, 6), new_box(3, 3, seed=7)[0]])[1] == [causes.ForeignPieces((24,))]


def test_a_few_missing_pieces_need_no_other_cause():
    assert diagnosed(without(new_box(4, 6), (1, 1), (0, 4)))[1] == []


def test_joins_that_were_tried_and_fitted_are_not_doubted():
    box = new_box(3, 3, 0.15)
    box[0] = mirrored(box[0])
    matches = matched(box)
    untried = solve(matches)
    verdicts = [JoinVerdict(*join, Verdict.CORRECT) for join in untried.joins]
    assert not untried.complete
    assert solve(matches, verdicts=verdicts, previous=untried.layouts).complete


def test_one_spoiled_outline_leaves_a_whole_puzzle_complete():
    box = new_box(4, 6)
    number = next(number for number, known in enumerate(box) if known.slot[1:] == (1, 2))
    piece = box[number].piece
    side = piece.side_indices(0)
    glare_mm = np.zeros(len(piece.outline))
    glare_mm[side] = 0.7 * np.sin(np.linspace(0, np.pi, len(side)))
    box[number] = reshaped(box[number], lambda z: z + glare_mm * outward_normals(z))
    assert solve(matched(box)).complete
