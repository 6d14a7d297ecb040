"""Matching by the picture, and the removal of what a photo does to shapes and colours."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from jigcell.geometry.curves import as_curve, as_points, outward_normals
from jigcell.matching import match, relearn
from jigcell.matching.colour import COLOUR_CUES, colour_cues, print_features
from jigcell.options import Metric
from jigcell.solver import solve
from jigcell.solver.relearning import solve_relearning, sure_joins
from tests.boxes import in_place, new_box


def picture(z):
    """CIELAB for points of the solved puzzle, in millimetres."""
    waves = [np.sin((z * k).real + phase) for k, phase in ((0.31 + 0.2j, 0), (0.13 - 0.27j, 1), (0.23j - 0.07, 2))]
    return np.stack([55 + 20 * waves[0], 30 * waves[1], 30 * waves[2]], axis=-1).astype(np.float32)


@cache
def printed_box(noise_mm):
    """A 6x8 laid out in two photos, with the colours that a photo would give."""
    box = []
    for index, known in enumerate(new_box(6, 8, noise_mm)):
        outline = known.piece.outline
        outer, inner = (picture(known.home(as_curve(outline - mm * outward_normals(outline)))) for mm in (0.7, 1.4))
        spot = 45 * np.array(divmod(index % 24, 6))
        seen = np.ones(len(outline), np.float32)
        piece = replace(known.piece, outline=outline + spot, colours=outer, inner_colours=inner, reliability=seen)
        box.append(replace(known, piece=piece))
    return box, [index // 24 for index in range(48)]


def test_a_line_is_followed_across_the_seam_at_its_slant():
    def side(line_at, slant):
        rows = [np.exp(-((np.arange(129.0) - line_at - slant * depth) ** 2) / 18) for depth in (1.3, 2.3)]
        return print_features(*((20 + 60 * row[None, :, None] * [1, 0.5, 0]).astype(np.float32) for row in rows))

    mine, gradient = side(60, 2), COLOUR_CUES.index("colour gradient")
    # The second line meets the first at the depth where colours are sampled, but not at the cut.
    straight_on, stepped = (colour_cues(mine, theirs)[0, gradient] for theirs in (side(60, -2), side(65.2, -2)))
    assert straight_on < 0.5 * stepped


def test_colour_proposes_mates_that_shape_would_not():
    box = printed_box(0.45)[0]
    assert in_place(box, solve(match([known.piece for known in box])).layouts) == 48


def test_a_tilted_camera_is_measured_from_the_joins_and_removed():
    box, photos = printed_box(0.03)

    def tilted(outline):
        z = as_curve(outline) - (67 + 112j)
        return as_points((z.real + 0.96j * z.imag) / (1 + 0.0006 * z.imag))

    pieces = [
        replace(k.piece, outline=tilted(k.piece.outline)) if photo else k.piece
        for k, photo in zip(box, photos, strict=True)
    ]
    level = match([known.piece for known in box], photos=photos)
    # Without reliabilities, as from the robot's calibrated camera, only each photo's scale is fitted.
    uncorrected = match([replace(piece, reliability=None) for piece in pieces], photos=photos)
    assert uncorrected.noise > 1.8 * level.noise
    assert match(pieces, photos=photos).noise < 1.4 * level.noise


def test_the_light_is_evened_out_between_photos():
    box, photos = printed_box(0.03)

    def dimmed(colours):
        return ((colours + np.array([16, 0, 0])) * 0.8 + [-16, 0, 5]).astype(np.float32)

    pieces = [known.piece for known in box]
    pieces[24:] = [replace(p, colours=dimmed(p.colours), inner_colours=dimmed(p.inner_colours)) for p in pieces[24:]]
    evened = match(pieces, photos=photos).pieces
    changes = np.array([np.mean(new.colours - old.piece.colours, axis=0) for new, old in zip(evened, box, strict=True)])
    assert changes[24:].mean(axis=0) == pytest.approx(changes[:24].mean(axis=0), abs=1.5)


def test_a_tab_that_was_guessed_away_does_not_make_a_border():
    box, photos = printed_box(0.03)
    number = next(n for n, known in enumerate(box) if known.slot[1:] == (2, 3))
    piece = box[number].piece
    lost = piece.side_indices(piece.kinds.index(1))
    outline, reliability = piece.outline.copy(), piece.reliability.copy()
    outline[lost], reliability[lost[20:-20]] = np.linspace(outline[lost[0]], outline[lost[-1]], len(lost)), 0.02
    pieces = [known.piece for known in box]
    pieces[number] = replace(piece, outline=outline, reliability=reliability)
    solution = solve(match(pieces, photos=photos))
    assert (in_place(box, solution.layouts), solution.complete) == (48, True)


def test_relearning_recovers_from_matches_that_are_mostly_noise():
    box, photos = printed_box(0.03)
    matches = match([known.piece for known in box], photos=photos)
    pairs, costs = matches.candidate_pairs()
    damaged = np.isin(pairs // 4, [n for n, known in enumerate(box) if known.slot.col > 4]).any(axis=1)
    spoiled = matches.with_costs(pairs[damaged], np.random.default_rng(0).permutation(costs[damaged]))
    first = solve(spoiled)
    assert not first.complete
    assert in_place(box, solve(relearn(spoiled, sure_joins(first), photos=photos)).layouts) == 48
    assert solve_relearning(spoiled, lambda each: (each, solve(each)), Metric.AUTO, photos)[1].complete


def test_a_complete_solution_is_not_solved_again():
    box, photos = printed_box(0.03)
    attempts = []

    def attempt(matches):
        attempts.append(solve(matches))
        return matches, attempts[-1]

    solution = solve_relearning(match([known.piece for known in box], photos=photos), attempt, Metric.AUTO, photos)[1]
    assert (len(attempts), len(sure_joins(solution))) == (1, 82)
