"""Reads a region as built sections, if it is any, and cuts those into cells."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import label

from jigcell.geometry.curves import Curve, arc_lengths
from jigcell.vision.built.lines import grid_lines
from jigcell.vision.built.mesh import Arc, Mesh, Side, ends_of, filled_cells, fit_mesh
from jigcell.vision.built.regions import Edge
from jigcell.vision.built.view import View
from jigcell.vision.piece import GUESSED_RELIABILITY, OUTLINE_POINTS
from jigcell.vision.raster import Float32Array

# Chosen by trial on the development seeds of benchmarks/built.py.
_MIN_HOLE_KNOBS, _MIN_KNOBS = 2, 3
_MIN_EXPLAINED, _MIN_HOLE_EXPLAINED = 0.8, 0.5
"""The share of all edges that must be sides of cells. A hole with less is print in the surface's colour."""
_MIN_KNOBBED, _MORE_KNOBBED = 0.45, 2
"""The share of open sides, flat borders apart, that must have one tab or blank; and so many more, if there are any."""
_MAX_FLAT_BULGE = 0.1
"""As a share of the side's length."""


class Cell(NamedTuple):
    row: int
    col: int
    ring: Curve
    """In the view, with a quarter of its points on each side, starting at the top left corner."""
    reliability: Float32Array


def read_mesh(view: View, knob_px: float) -> Mesh | None:
    """None if the view does not show a grid of pieces."""
    outer, *holes = view.edges
    view = replace(view, edges=[outer, *(hole for hole in holes if len(hole.knobs) >= _MIN_HOLE_KNOBS)])
    if sum(len(edge.knobs) for edge in view.edges) < _MIN_KNOBS or (lines := grid_lines(view, knob_px)) is None:
        return None
    mesh = fit_mesh(view, *lines, filled_cells(view, *lines))
    view = replace(view, edges=[e for e in view.edges if e is outer or _explained(mesh, [e]) > _MIN_HOLE_EXPLAINED])
    mesh = fit_mesh(view, *lines, filled_cells(view, *lines))
    if (strangers := _strangers(mesh)).any():
        mesh = fit_mesh(view, *lines, mesh.filled & ~strangers)
    return mesh if _is_grid(mesh, view.edges) else None


def sections_in(mesh: Mesh) -> list[list[Cell]]:
    """The cells of each section. Cells that meet only at a corner are not joined, and one alone is no section."""
    parts, count = label(mesh.filled)
    sections = [list(_cells(mesh, np.argwhere(parts == part))) for part in range(1, count + 1)]
    return [cells for cells in sections if len(cells) > 1]


def _explained(mesh: Mesh, edges: list[Edge]) -> float:
    """The share of these edges that are open sides."""
    used = sum(len(arc.at) for arc in mesh.arcs.values() if arc and arc.edge in edges)
    return used / sum(len(edge.ring) for edge in edges)


def _is_border(mesh: Mesh, side: Side, arc: Arc) -> bool:
    row, col, direction = side
    beyond = (mesh.filled[:row], mesh.filled[:, col + 1 :], mesh.filled[row + 1 :], mesh.filled[:, :col])[direction]
    points = arc.edge.ring[arc.at]
    return not beyond.any() and np.ptp(((points - points[0]) / (points[-1] - points[0])).imag) < _MAX_FLAT_BULGE


def _strangers(mesh: Mesh) -> NDArray[np.bool_]:
    """The cells that stick out and whose sides do not fit the grid, such as a loose piece that touches the section."""
    sides, misfits = np.zeros((2, *mesh.filled.shape), int)
    for (row, col, direction), arc in mesh.arcs.items():
        sides[row, col] += 1
        misfits[row, col] += not arc or not (arc.knobs == 1 or _is_border(mesh, (row, col, direction), arc))
    return np.asarray((sides > 2) & (misfits >= 3))


def _is_grid(mesh: Mesh, edges: list[Edge]) -> bool:
    knobbed = [
        bool(arc and arc.knobs == 1) for side, arc in mesh.arcs.items() if not (arc and _is_border(mesh, side, arc))
    ]
    needed = max(_MIN_KNOBS, min(len(knobbed), _MIN_KNOBBED * len(knobbed) + _MORE_KNOBBED))
    return sum(knobbed) >= needed and _explained(mesh, edges) > _MIN_EXPLAINED


def _cells(mesh: Mesh, places: NDArray[np.intp]) -> Iterator[Cell]:
    top, left = places.min(axis=0).tolist()
    for row, col in places.tolist():
        rings, reliabilities = zip(*(_side(mesh, (row, col, direction)) for direction in range(4)), strict=True)
        yield Cell(row - top, col - left, np.concatenate(rings), np.concatenate(reliabilities).astype(np.float32))


def _side(mesh: Mesh, side: Side) -> tuple[Curve, NDArray[np.float64]]:
    """A side's points without its last, and their reliability. It is straight where no edge was seen."""
    points, reliability = np.array([mesh.nodes[end] for end in ends_of(side)]), np.full(2, GUESSED_RELIABILITY / 2)
    if arc := mesh.arcs.get(side):
        points, reliability = np.r_[points[0], arc.edge.ring[arc.at[1:-1]], points[1]], arc.edge.reliability[arc.at]
    along = arc_lengths(points)
    at = np.linspace(0, along[-1], OUTLINE_POINTS // 4, endpoint=False)
    return np.asarray(np.interp(at, along, points), np.complex128), np.interp(at, along, reliability)
