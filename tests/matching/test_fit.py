import numpy as np

from jigcell.geometry.curves import as_curve, as_points
from jigcell.matching.registration import fit_against
from tests.boxes import matched, new_box, true_joins


def errors_mm(box, matches, whitener):
    """How far each piece ends from home when fitted against one neighbour that is at home."""
    for a, b in true_joins(box, matches):
        piece, neighbour = matches.pieces[a // 4], matches.pieces[b // 4]
        target, outline = box[b // 4].home(as_curve(neighbour.side(b))), as_curve(piece.outline)
        fit = fit_against([piece.side(a)], [as_points(target)], matches.bias, whitener)
        yield np.abs(fit.pose(outline) - box[a // 4].home(outline)).mean()


def test_a_piece_is_fitted_to_within_the_outline_noise_and_better_when_whitened():
    box = new_box(5, 6, noise_mm=0.1)
    matches = matched(box)
    plain, whitened = (np.mean(list(errors_mm(box, matches, whitener))) for whitener in (None, matches.whitener))
    assert whitened < plain < 0.2


def test_the_wrong_neighbour_leaves_a_larger_gap():
    box = new_box(3, 3)
    matches = matched(box)
    a, b = true_joins(box, matches)[0]

    def gap_mm(mate):
        return fit_against([matches.pieces[a // 4].side(a)], [matches.pieces[mate // 4].side(mate)], matches.bias).rms

    assert gap_mm(b) < 0.1 < gap_mm(list(matches.table.mates[a])[-1])
