from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy.optimize import minimize_scalar

from jigcell.config.errors import InputError
from jigcell.geometry.curves import as_curve, as_points
from jigcell.matching import NEUTRAL, TYPICAL, match, mate_scores
from jigcell.matching.mate_search import SLIDES, embedding_mates, learn_embedding, nearest_mates, windows
from jigcell.matching.registration import NO_WHITENING, measure_seams
from jigcell.matching.sides import distinct_pairs, sample_sides
from jigcell.matching.table import IMPOSSIBLE
from jigcell.options import Metric
from jigcell.sim.body import outward_normals
from jigcell.solver import solve
from jigcell.vision.piece import MAX_PIECES, SideKind, alternative_corners
from tests.boxes import in_place, matched, matched_box, new_box, reshaped, true_joins


def ranked_first(box, matches):
    return np.mean([next(iter(matches.table.mates[a]), None) == b for a, b in true_joins(box, matches)])


def painted(box, picture, seed=0):
    """Each piece takes its colours from the solved picture, under a light of its own."""
    rng = np.random.default_rng(seed)
    for known in box:
        colours = picture(known.home(as_curve(known.piece.outline))) + np.array([rng.normal(0, 6), 0, 0])
        colours += rng.normal(0, 1, colours.shape)
        yield replace(known, piece=replace(known.piece, colours=colours.astype(np.float32)))


def waves(z):
    angles = [z.real / 3 + np.sin(z.imag / 7), z.imag / 4 + np.sin(z.real / 11), (z.real + z.imag) / 9]
    return np.array([50, 0, 0]) + 25 * np.sin(np.column_stack(angles))


@pytest.mark.parametrize("metric", list(Metric))
def test_every_metric_ranks_true_mates_first(metric):
    box = list(painted(matched_box()[0], waves))
    assert ranked_first(box, matched(box, metric)) > 0.9


def test_the_matrix_is_symmetric_and_never_joins_two_tabs():
    box, matches = matched_box()
    ids = np.arange(4 * len(box))
    costs = matches.table.cost(ids[:, None], ids)
    tabs = np.array([kind for piece in matches.pieces for kind in piece.kinds]) == SideKind.TAB
    assert np.allclose(costs, costs.T)
    assert costs[tabs][:, tabs].min() >= IMPOSSIBLE
    assert np.median(costs[tuple(np.transpose(true_joins(box, matches)))]) == pytest.approx(TYPICAL, abs=1)


def test_the_closed_form_finds_the_mate_that_a_search_over_motions_and_slides_does():
    sides = matched_box()[1].sides
    tabs, blanks = np.flatnonzero(sides.polarity > 0)[:3], np.flatnonzero(sides.polarity < 0)

    def searched(tab, blank):
        u = windows(sides, np.array([tab]))[0]
        slid = (windows(sides, np.array([blank]), slide, backwards=True)[0] for slide in SLIDES)
        return min(minimize_scalar(lambda t, v=v: np.sum(np.abs(u - np.exp(1j * t) * v) ** 2)).fun for v in slid)

    expected = [min((b for b in blanks if b // 4 != tab // 4), key=lambda b: searched(tab, b)) for tab in tabs]
    assert nearest_mates(sides, tabs, blanks, 1)[1].tolist() == expected


def test_xor_width_is_the_area_between_two_sides_for_each_unit_of_length():
    box = new_box(2, 2, noise_mm=0, bias_mm=0)
    sides = sample_sides([known.piece for known in box], 0.15)
    a, b = np.transpose(true_joins(box, matched(box)))
    seams = measure_seams(sides, a, b, NO_WHITENING)
    for join in range(4):
        mine = sides.points[a[join], 3:-3]
        theirs = seams.turn[join] * sides.points[b[join], 3:-3] + seams.shift[join]
        between = shapely.make_valid(shapely.Polygon(as_points(np.append(mine, theirs)).astype(float)))
        assert seams.mean_xor_width[join] == pytest.approx(between.area / np.abs(np.diff(mine)).sum(), rel=0.1)


@pytest.mark.parametrize("bias_mm", [-0.25, 0.2])
def test_the_outline_bias_is_measured_and_removed(bias_mm):
    matches = matched(new_box(4, 6, bias_mm=bias_mm))
    assert matches.bias == pytest.approx(bias_mm, abs=0.02)
    assert matches.noise < 0.07


def test_a_photo_at_another_scale_is_brought_to_the_same():
    photos = np.arange(35) % 2
    box = [reshaped(known, lambda z, k=k: z * 1.05**k) for known, k in zip(matched_box()[0], photos, strict=True)]
    matches = matched(box, Metric.AUTO, photos)
    assert matches.scales[0] / matches.scales[1] == pytest.approx(1.05, abs=0.003)
    assert in_place(box, solve(matches).layouts) == 35


def test_colour_settles_what_noisy_shapes_cannot():
    box = new_box(6, 8, noise_mm=0.25)
    assert ranked_first(box, matched(box)) < 0.7
    box = list(painted(box, waves))
    assert ranked_first(box, matched(box)) > 0.95


@pytest.mark.parametrize("metric", [Metric.AUTO, Metric.COLOUR])
def test_colour_is_ignored_on_blank_pieces(metric):
    box = list(painted(matched_box()[0], lambda z: np.full((len(z), 3), [70.0, 2, 8])))
    matches = matched(box, metric)
    assert matches.weights["colour step"] == matches.weights["colour gradient"] == 0
    assert ranked_first(box, matches) > 0.9


def test_a_wrong_corner_is_put_right():
    box = list(matched_box()[0])
    number = next(n for n, known in enumerate(box) if known.slot[1:] == (2, 3))
    right = box[number].piece
    box[number] = replace(box[number], piece=alternative_corners(right, 1)[0][0])
    assert matched(box).pieces[number].corners == right.corners


def test_a_dent_does_not_stop_a_side_being_flat():
    box = list(matched_box()[0])
    number = next(n for n, known in enumerate(box) if known.slot[1:] == (0, 3))
    piece = box[number].piece
    middle = as_curve(piece.side(piece.kinds.index(SideKind.FLAT))).mean()
    box[number] = reshaped(box[number], lambda z: z - 1.4 * outward_normals(z) * np.exp(-(np.abs(z - middle) ** 2) / 9))
    assert SideKind.FLAT not in box[number].piece.kinds
    assert matched(box).pieces[number].kinds.count(SideKind.FLAT) == 1


def test_the_embedding_finds_held_out_mates_better_than_schwartz_sharir():
    box = new_box(18, 18, noise_mm=0.1)
    matches = matched(box)
    a, b = distinct_pairs(matches.sides, *np.transpose(true_joins(box, matches)))
    embedding, held_out = learn_embedding(matches.sides, a[::2], b[::2]), set(zip(a[1::2], b[1::2], strict=True))
    learned = held_out.intersection(zip(*embedding_mates(embedding, matches.sides, a[1::2], b, 4), strict=True))
    plain = held_out.intersection(zip(*nearest_mates(matches.sides, a[1::2], b, 4), strict=True))
    assert len(learned) > 1.15 * len(plain)


def test_a_face_down_piece_scores_well_only_once_mirrored_and_a_stray_never():
    box, matches = matched_box()
    stray = next(known for known in new_box(3, 3, seed=5) if known.slot[1:] == (1, 1))
    face_down = reshaped(box[0], np.conj)
    assert np.nanmean(mate_scores(matches, reshaped(face_down, np.conj).piece, [0])) < TYPICAL + 4
    for known in (face_down, stray, reshaped(stray, np.conj)):
        assert np.nanmean(mate_scores(matches, known.piece, [0])) > NEUTRAL


def test_an_empty_or_oversized_job_is_refused():
    for count in (0, MAX_PIECES + 1):
        with pytest.raises(InputError, match="between 1 and 20,000"):
            match([matched_box()[0][0].piece] * count)
