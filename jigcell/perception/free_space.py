"""Finds room on the table to set a piece down."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from jigcell.config.table import Area
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.perception.inventory import PieceInventory

_SPACING_MM = 3.0
_OVERHANG = 0.15
"""The share of a piece's radius by which it may overhang an area."""


def free_spots(
    inventory: PieceInventory, areas: Sequence[Area], near: complex, radius_mm: float, but: int = -1
) -> Iterator[complex]:
    """Points in the areas with nothing known within the radius, the nearest first. The piece `but` does not count."""
    grid = np.concatenate([_grid(area, (1 - _OVERHANG) * radius_mm) for area in areas])
    grid = grid[np.argsort(np.abs(grid - near), kind="stable")]
    # In growing batches, because a spot close by usually serves.
    for spots in np.split(grid, [size for size in (500, 5_000, 50_000) if size < len(grid)]):
        if not len(spots):
            continue
        others = [piece for piece in inventory.near(near, abs(spots[-1] - near) + radius_mm) if piece != but]
        taken = [inventory.poses[piece](inventory.shapes[piece].ring[::3]) for piece in others]
        for obstacle in inventory.obstacles:
            left, bottom, right, top = obstacle.bounds
            taken.append(_grid(Area(x_mm=(left, right), y_mm=(bottom, top)), 0))
            taken.append(as_curve(np.array(obstacle.exterior.coords)))
        if taken:
            index = KDTree(as_points(np.concatenate(taken)))
            spots = spots[np.isinf(index.query(as_points(spots), distance_upper_bound=radius_mm)[0])]
        yield from spots.tolist()


def _grid(area: Area, inset_mm: float) -> Curve:
    xs, ys = (np.arange(low + inset_mm, high - inset_mm, _SPACING_MM) for low, high in (area.x_mm, area.y_mm))
    return np.asarray((xs + 1j * ys[:, None]).ravel(), np.complex128)
