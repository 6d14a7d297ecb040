"""Merging the overlapping photos of a moving camera into one list of pieces."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from jigcell.geometry.curves import Points


def most_central(
    centres: Points, off_axis: NDArray[np.float64], photo: NDArray[np.intp], same_within: float
) -> list[int]:
    """The indices of one view of each piece: the one nearest the lens's axis, where the piece's walls show least.

    `centres` are on the table. Views within `same_within` of each other show one piece, unless one photo has both.
    """
    if not len(centres):
        return []
    tree = KDTree(centres)
    taken = np.zeros(len(centres), bool)
    chosen = []
    for view in np.argsort(off_axis, kind="stable"):
        if taken[view]:
            continue
        chosen.append(int(view))
        near = np.array([other for other in tree.query_ball_point(centres[view], same_within) if not taken[other]])
        near = near[np.argsort(np.linalg.norm(centres[near] - centres[view], axis=1), kind="stable")]
        taken[near[np.unique(photo[near], return_index=True)[1]]] = True
    return sorted(chosen)
