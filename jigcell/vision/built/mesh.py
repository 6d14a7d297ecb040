"""Fits a mesh of cells to a section: which cells are there, where their corners lie, and the edge of each open side."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from jigcell.geometry.curves import Curve, as_points, unit
from jigcell.vision.built.knobs import off_knobs
from jigcell.vision.built.lines import Floats
from jigcell.vision.built.regions import Edge
from jigcell.vision.built.view import View
from jigcell.vision.raster import sample

Node = tuple[int, int]
"""The row and column of a corner. Cell (row, col) has that node at its top left."""
Side = tuple[int, int, int]
"""A cell's row and column, and a direction: 0 is up, 1 right, 2 down and 3 left."""

_CORNERS = ((0, 0), (0, 1), (1, 1), (1, 0))
_STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))
# Lengths are in pitches. Chosen by trial on the development seeds of benchmarks/built.py.
_NODE_SPREAD, _NODE_REACH = 0.11, 0.45
_ARM = 0.16
_TURN_NATS, _SEAM_NATS, _KNOB_NATS = 8.0, 7.0, 4.0
"""For a corner whose arms point as they should, for a seam that ends at a corner, and against a corner on a knob."""
_SEAM_DEPTHS = np.linspace(0.07, 0.2, 6)
_SEAM_SLANTS = np.exp(1j * np.linspace(-0.3, 0.3, 5))
_MAX_MISS, _MAX_ARC, _MAX_BULGE = 0.2, 3.2, 0.65
"""An open side's edge passes this near to both its corners, is no longer than this, and strays no further."""


@dataclass(frozen=True, eq=False)
class Arc:
    """The stretch of an edge that is one open side."""

    edge: Edge
    at: NDArray[np.intp]

    @property
    def knobs(self) -> int:
        return int(np.isin([(k.start + k.end) // 2 % len(self.edge.ring) for k in self.edge.knobs], self.at).sum())


@dataclass(frozen=True, eq=False)
class Mesh:
    filled: NDArray[np.bool_]
    """(rows, cols)"""
    nodes: Curve
    """(rows + 1, cols + 1)"""
    arcs: dict[Side, Arc | None]
    """For each side without a neighbour. None if no edge runs from one of its corners to the other."""


def ends_of(side: Side) -> tuple[Node, Node]:
    """Clockwise round its cell."""
    row, col, direction = side
    (a, b), (c, d) = _CORNERS[direction], _CORNERS[(direction + 1) % 4]
    return (row + a, col + b), (row + c, col + d)


def filled_cells(view: View, xs: Floats, ys: Floats) -> NDArray[np.bool_]:
    """The cells between these lines that are mostly covered."""
    areas = cv2.integral(view.body())[np.ix_(ys.astype(int), xs.astype(int))]
    return np.asarray(2 * np.diff(np.diff(areas, axis=0), axis=1) > np.outer(np.diff(ys), np.diff(xs)))


def fit_mesh(view: View, xs: Floats, ys: Floats, filled: NDArray[np.bool_]) -> Mesh:
    pitch = float(np.sqrt(np.diff(xs).mean() * np.diff(ys).mean()))
    sides, edges = list(_open_sides(filled)), _Edges(view, pitch)
    arriving, leaving = defaultdict(list), defaultdict(list)
    for side in sides:
        start, end = ends_of(side)
        leaving[start].append(1j ** side[2])
        arriving[end].append(1j ** side[2])
    nodes = _crossings(view, xs + 1j * ys[:, None], pitch)
    for row, col in leaving:
        nodes[row, col] = edges.corner(complex(xs[col], ys[row]), arriving[row, col], leaving[row, col])
    return Mesh(filled, nodes, {side: edges.arc(*(nodes[end] for end in ends_of(side))) for side in sides})


def _open_sides(filled: NDArray[np.bool_]) -> Iterator[Side]:
    padded = np.pad(filled, 1)
    for (row, col), (direction, (down, right)) in product(np.argwhere(filled).tolist(), enumerate(_STEPS)):
        if not padded[row + 1 + down, col + 1 + right]:
            yield row, col, direction


def _crossings(view: View, nodes: Curve, pitch: float) -> Curve:
    """Each node moved to where seams cross nearby, if any show."""
    length = round(3 * _ARM * pitch)
    crossing = cv2.blur(view.seams[0], (3, length)) + cv2.blur(view.seams[1], (length, 3))
    along = np.linspace(-2, 2, 21) * _NODE_SPREAD
    shifts = (along + 1j * along[:, None]).ravel()
    tried = nodes.reshape(-1, 1) + pitch * shifts
    nats = _SEAM_NATS * sample(crossing, as_points(tried)) - 0.5 * np.abs(shifts / _NODE_SPREAD) ** 2
    return np.asarray(nodes + pitch * shifts[nats.argmax(axis=1)].reshape(nodes.shape))


class _Edges:
    """The points of all of a view's edges, end to end."""

    def __init__(self, view: View, pitch: float) -> None:
        self._view, self._pitch = view, pitch
        rings = [edge.ring for edge in view.edges]
        self._points = np.concatenate(rings)
        self._owners = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
        self._indices = np.concatenate([np.arange(len(ring)) for ring in rings])
        self._tree = KDTree(as_points(self._points))
        self._spacing = float(np.abs(np.diff(rings[0])).mean())
        arm = round(_ARM * pitch / self._spacing)
        self._arriving = unit(self._points - np.concatenate([np.roll(ring, arm) for ring in rings]))
        self._leaving = unit(np.concatenate([np.roll(ring, -arm) for ring in rings]) - self._points)
        self._on_knob = ~np.concatenate([off_knobs(len(edge.ring), edge.knobs) for edge in view.edges])

    def _near(self, point: complex, reach: float) -> NDArray[np.intp]:
        return np.sort(np.array(self._tree.query_ball_point((point.real, point.imag), reach * self._pitch), np.intp))

    def corner(self, guess: complex, arriving: list[complex], leaving: list[complex]) -> complex:
        """The likeliest corner near a guess, where open sides arrive and leave in these directions."""
        if not len(near := self._near(guess, _NODE_REACH)):
            return guess
        points, options = self._points[near], []
        for before, after in product(arriving, leaving):
            fit = (self._arriving[near] * np.conj(before) + self._leaving[near] * np.conj(after)).real
            options.append(
                _TURN_NATS * fit if before != after else _TURN_NATS / 2 * fit + self._seam_nats(points, after)
            )
        distances = np.abs(points - guess) / (_NODE_SPREAD * self._pitch)
        best = points[(np.max(options, axis=0) - 0.5 * distances**2 - _KNOB_NATS * self._on_knob[near]).argmax()]
        if len(arriving) > 1 or arriving == leaving:
            return complex(best)
        tips = points[np.abs(points - best) < _ARM / 2 * self._pitch]
        return complex(tips[(tips * np.conj(arriving[0] - leaving[0])).real.argmax()])

    def _seam_nats(self, points: Curve, along: complex) -> Floats:
        """How plainly a seam runs inwards from each point of an edge that runs straight on."""
        inwards = (1j * along * self._pitch * _SEAM_SLANTS[:, None] * _SEAM_DEPTHS).ravel()
        seen = sample(self._view.seams[int(abs(along.imag) > 0.5)], as_points(points[:, None] + inwards))
        return np.asarray(_SEAM_NATS * seen.reshape(len(points), len(_SEAM_SLANTS), -1).mean(axis=2).max(axis=1))

    def _passes(self, point: complex) -> list[int]:
        """The nearest point of each stretch of edge that passes by. Two do where cells meet at a corner only."""
        near = self._near(point, _MAX_MISS)
        stretches = np.split(near, 1 + np.flatnonzero(np.diff(near) > 1)) if len(near) else []
        return [stretch[np.abs(self._points[stretch] - point).argmin()] for stretch in stretches]

    def arc(self, start: complex, end: complex) -> Arc | None:
        found = []
        for first, last in product(self._passes(start), self._passes(end)):
            edge = self._view.edges[self._owners[first]]
            count = (self._indices[last] - self._indices[first]) % len(edge.ring)
            if self._owners[first] == self._owners[last] and 0.4 < count * self._spacing / self._pitch < _MAX_ARC:
                at = (self._indices[first] + np.arange(count + 1)) % len(edge.ring)
                local = (edge.ring[at] - start) / (end - start)
                if (
                    np.abs(local.real - 0.5).max() < 0.7
                    and np.abs(local.imag * (end - start)).max() < _MAX_BULGE * self._pitch
                ):
                    miss = abs(edge.ring[at[0]] - start) + abs(edge.ring[at[-1]] - end)
                    found.append((miss, Arc(edge, at)))
        return min(found, key=lambda each: each[0])[1] if found else None
