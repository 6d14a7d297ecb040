"""Where the vacuum cup goes on a piece."""

import shapely
from shapely.ops import nearest_points

from jigcell.geometry.curves import Points, centroid

MARGINS = (1.5, 1.3, 1.15)
"""Clearances to try, in cup radii: a generous one first, then less for a narrow piece. Assumed."""


def grip_point(outline: Points, cup_radius: float) -> tuple[float, float] | None:
    """The point nearest the centroid where the cup lies wholly on the piece with a margin, or None if there is none."""
    piece = shapely.Polygon(outline)
    centre = shapely.Point(centroid(outline))
    if piece.contains(centre) and piece.exterior.distance(centre) >= MARGINS[0] * cup_radius:
        return centre.x, centre.y
    body = piece.simplify(0.01 * cup_radius).buffer(0)
    for margin in MARGINS:
        room = body.buffer(-margin * cup_radius)
        if not room.is_empty:
            nearest = nearest_points(room, centre)[0]
            return nearest.x, nearest.y
    return None
