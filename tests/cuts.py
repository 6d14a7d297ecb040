"""Puzzles whose cuts are not a grid of tabs and blanks, laid out as scenes."""

import numpy as np
import shapely

from jigcell.geometry.curves import as_curve, resample
from tests.scenes import Scene


def laid_out(homes, rng, piece_px=100):
    """A scene of these outlines, which are in piece sizes."""
    homes = [home * piece_px for home in homes]
    pitch = 2 * max(np.abs(home - home.mean()).max() for home in homes) + 0.2 * piece_px
    across = int(np.ceil(np.sqrt(len(homes))))
    rings = [
        (home - home.mean()) * np.exp(2j * np.pi * rng.random()) + pitch * complex(n % across + 0.6, n // across + 0.6)
        for home, n in zip(homes, rng.permutation(len(homes)), strict=True)
    ]
    return Scene(rings, homes, (round((across + 0.2) * pitch),) * 2)


def wavy(rows, cols, amplitude, seed=0):
    """Tiles whose inner sides are all much the same wave. With no amplitude, they are square."""
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, 60)
    waves = t + 1j * amplitude * np.sin(2 * np.pi * t) * rng.normal(1, 0.03, (2, rows + 1, cols + 1, 1))
    waves[0, [0, -1]] = waves[1, :, [0, -1]] = t
    across, down = waves[0], 1j * waves[1]
    homes = [
        complex(c, r)
        + np.concatenate([across[r, c, :-1], 1 + down[r, c + 1, :-1], 1j + across[r + 1, c, :0:-1], down[r, c, :0:-1]])
        for r in range(rows)
        for c in range(cols)
    ]
    return laid_out(homes, rng)


def voronoi(rows, cols, seed=0):
    """Pieces with tabs and blanks, but with five to seven neighbours each."""
    rng, frame = np.random.default_rng(seed), shapely.box(0, 0, cols + 0.5, rows)
    sites = [rng.normal((c + 0.5 + r % 2 / 2, r + 0.5), 0.12) for r in range(rows) for c in range(cols)]
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.MultiPoint(sites), extend_to=frame))
    cells = shapely.intersection(cells, frame)
    pieces = list(cells)
    for a, b in zip(*np.triu_indices(len(cells), 1), strict=True):
        seam = cells[a].intersection(cells[b])
        if seam.length > 0.45:
            a, b = rng.permutation([a, b])
            middle = shapely.get_coordinates(seam.centroid)[0]
            towards = shapely.get_coordinates(cells[b].centroid)[0] - middle
            tab = shapely.Point(middle + 0.08 * towards / np.linalg.norm(towards)).buffer(0.11)
            pieces[a], pieces[b] = pieces[a] | tab, pieces[b] - tab
    rings = [np.array(shapely.geometry.polygon.orient(piece).exterior.coords)[:-1] for piece in pieces]
    return laid_out([as_curve(resample(ring, 400, closed=True)) for ring in rings], rng)
