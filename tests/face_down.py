"""Boxes with some pieces face down, blank or printed, and what `find_face_down` makes of them."""

from dataclasses import replace

import numpy as np

from jigcell.geometry.curves import as_curve, as_points
from jigcell.sim.picture import generate_picture
from jigcell.vision.colours import INNER_DEPTHS, OUTER_DEPTHS, edge_colours
from tests.boxes import mirrored

CARD = (150, 165, 175)
PX_PER_MM = 4


def picture_for(cut, rng):
    """Its top third is plain sky."""
    width, height = (round(PX_PER_MM * size) + 1 for size in cut.size_mm)
    return generate_picture(rng, height, width, 25 * PX_PER_MM, sky_share=0.33)


def laid_out(box, down, picture=None):
    """The box's pieces, with those whose numbers are in `down` turned over."""
    pieces = [(mirrored(known) if number in down else known).piece for number, known in enumerate(box)]
    if picture is None:
        return pieces
    rng, back = np.random.default_rng(0), np.full_like(picture, CARD)
    for number, known in enumerate(box):
        ring = as_points(PX_PER_MM * known.home(as_curve(known.piece.outline)))
        outer, inner = (
            edge_colours(back if number in down else picture, ring, depths)
            + rng.normal(0, 0.7, (len(ring), 3)).astype(np.float32)
            for depths in (OUTER_DEPTHS, INNER_DEPTHS)
        )
        pieces[number] = replace(pieces[number], colours=outer, inner_colours=inner)
    return pieces
