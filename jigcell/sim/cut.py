"""A cut: the outlines of a puzzle's pieces in the solved position. It comes from a file, or is generated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import shapely
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from scipy.interpolate import CubicSpline

from jigcell.config.errors import InputError
from jigcell.config.files import read_json, write_json
from jigcell.geometry.curves import Curve, arc_lengths, as_points, resample_curve

# Limits on a cut file, set far beyond any real puzzle.
MAX_PIECES = 20_000
MAX_FILE_MB = 200
PIECE_SIZE_MM = (8.0, 200.0)

POINTS_PER_SIDE = 72
TAB_FAMILIES = 4
"""A die maker bends every tab round one of a few formers, which is why sides look alike."""

# A tab's neck width, head width, neck height, head height, lean, offset along the side and shoulder dip, in pitches.
# These and their standard deviations are assumed, to resemble die-cut puzzles.
USUAL_TAB = np.array([0.165, 0.295, 0.075, 0.29, 0.0, 0.0, 0.02])
_BETWEEN_FAMILIES = np.array([0.012, 0.018, 0.008, 0.014, 0.012, 0.025, 0.012])
_WITHIN_FAMILY = np.array([0.005, 0.007, 0.005, 0.007, 0.008, 0.018, 0.008])
_CORNER_JITTER = 0.022
_BLADE_SLOPE = 0.05


@dataclass(frozen=True, eq=False)
class CutPiece:
    row: int
    col: int
    outline_mm: NDArray[np.float64]
    """(n, 2), y down, clockwise."""
    corners: tuple[int, int, int, int]
    """Indices into the outline, from top-left."""


@dataclass(frozen=True, eq=False)
class Cut:
    rows: int
    cols: int
    pieces: tuple[CutPiece, ...]
    """Listed row by row."""

    @property
    def size_mm(self) -> tuple[float, float]:
        width, height = np.ptp(np.vstack([piece.outline_mm for piece in self.pieces]), axis=0)
        return float(width), float(height)


class _PieceEntry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    row: int
    col: int
    outline: Annotated[list[tuple[float, float]], Field(min_length=4, max_length=10_000)]
    corners: tuple[int, int, int, int]


class _CutFile(BaseModel):
    rows: Annotated[int, Field(ge=2)]
    cols: Annotated[int, Field(ge=2)]
    pieces: Annotated[list[_PieceEntry], Field(max_length=MAX_PIECES)]


def load_cut(path: Path) -> Cut:
    try:
        return _checked(_CutFile.model_validate(read_json(path, "cut file", MAX_FILE_MB)))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}"
    except ValueError as error:
        cause = str(error)
    raise InputError(f"Bad cut file {path}: {cause}. docs/files.md describes the format.")


def save_cut(cut: Cut, path: Path) -> None:
    pieces = [{"row": p.row, "col": p.col, "outline": p.outline_mm.tolist(), "corners": p.corners} for p in cut.pieces]
    write_json(path, {"rows": cut.rows, "cols": cut.cols, "pieces": pieces}, compact=True)


def _checked(file: _CutFile) -> Cut:
    at = {(entry.row, entry.col): entry for entry in file.pieces}
    if len(file.pieces) != file.rows * file.cols:
        raise ValueError(f"{file.rows} rows of {file.cols} need {file.rows * file.cols} pieces, not {len(file.pieces)}")
    pieces: list[CutPiece] = []
    for row, col in np.ndindex(file.rows, file.cols):
        if (row, col) not in at:
            raise ValueError(f"there is no piece at row {row}, col {col}")
        piece = CutPiece(row, col, np.array(at[row, col].outline), at[row, col].corners)
        if problem := _problem(piece, pieces[-1] if col else None, pieces[-file.cols] if row else None):
            raise ValueError(f"the piece at row {row}, col {col} {problem}")
        pieces.append(piece)
    return Cut(file.rows, file.cols, tuple(pieces))


def _problem(piece: CutPiece, left: CutPiece | None, above: CutPiece | None) -> str | None:
    outline, corners = piece.outline_mm, np.array(piece.corners)
    if corners.min() < 0 or corners.max() >= len(outline):
        return "has a corner index outside its outline"
    if (np.diff((corners - corners[0]) % len(outline)) <= 0).any():
        return "does not list its corners in the outline's order"
    if not PIECE_SIZE_MM[0] <= np.ptp(outline, axis=0).max() <= PIECE_SIZE_MM[1]:
        return "is not between {:g} and {:g} mm across".format(*PIECE_SIZE_MM)
    ring = shapely.LinearRing(outline)
    # With y down, shapely's anticlockwise is clockwise on the page.
    if not ring.is_ccw:
        return "does not run clockwise"
    if shapely.Polygon(ring).buffer(0).area < 0.99 * abs(shapely.Polygon(ring).area):
        return "has an outline that crosses itself"
    for other, mine, theirs in ((left, [0, 3], [1, 2]), (above, [0, 1], [3, 2])):
        if other and np.abs(outline[corners[mine]] - other.outline_mm[np.array(other.corners)[theirs]]).max() > 0.5:
            return "does not share its corners with its neighbours"
    return None


def cut_puzzle(
    rows: int, cols: int, rng: np.random.Generator, pitch_mm: float = 25.0, tab: NDArray[np.float64] = USUAL_TAB
) -> Cut:
    """Cut a puzzle as a steel-rule die does: with wavy blades and a few tab shapes. Corners are `pitch_mm` apart."""
    aspect = rng.uniform(1.0, 1.08)
    grid = np.arange(cols + 1) * aspect + 1j * np.arange(rows + 1)[:, None] / aspect
    grid[:, 1:-1] += _CORNER_JITTER * _clipped_normal(rng, rows + 1, cols - 1)
    grid[1:-1] += 1j * _CORNER_JITTER * _clipped_normal(rng, rows - 1, cols + 1)
    families = tab + _BETWEEN_FAMILIES * _clipped_normal(rng, TAB_FAMILIES, len(USUAL_TAB))
    across = [_blade(grid[r], r, r in (0, rows), families, rng) for r in range(rows + 1)]
    down = [_blade(grid[:, c], c, c in (0, cols), families, rng) for c in range(cols + 1)]
    step = POINTS_PER_SIDE - 1
    pieces = []
    for row, col in np.ndindex(rows, cols):
        sides = across[row][col], down[col + 1][row], across[row + 1][col][::-1], down[col][row][::-1]
        outline = pitch_mm * np.concatenate([side[:-1] for side in sides])
        pieces.append(CutPiece(row, col, as_points(outline), (0, step, 2 * step, 3 * step)))
    return Cut(rows, cols, tuple(pieces))


def _clipped_normal(rng: np.random.Generator, *shape: int) -> NDArray[np.float64]:
    return np.clip(rng.normal(size=shape), -2, 2)


def _blade(
    corners: Curve, index: int, border: bool, families: NDArray[np.float64], rng: np.random.Generator
) -> list[Curve]:
    """The sides that one blade cuts. The blade runs smoothly through each corner."""
    slopes = _BLADE_SLOPE * _clipped_normal(rng, len(corners))
    sides = []
    for k, (start, chord) in enumerate(zip(corners, np.diff(corners), strict=False)):
        if border:
            sides.append(start + chord * np.linspace(0, 1, POINTS_PER_SIDE))
            continue
        # Tabs mostly alternate, which makes the classic piece with two opposite tabs the commonest.
        sign = (-1) ** (k + index + (abs(chord.real) > abs(chord.imag)) + (rng.random() < 0.2))
        tab = families[rng.integers(len(families))] + _WITHIN_FAMILY * _clipped_normal(rng, len(USUAL_TAB))
        curve = _side(abs(chord), tab, sign * slopes[k], sign * slopes[k + 1])
        sides.append(start + chord / abs(chord) * (curve if sign > 0 else curve.conj()))
    return sides


def _side(length: float, tab: NDArray[np.float64], first_slope: float, last_slope: float) -> Curve:
    """A side from 0 to `length` along the real axis, with its tab towards +i."""
    neck, head, neck_height, height, lean, offset, dip = tab
    half = np.array(
        [
            neck / 2 + 0.10 + 0j,
            neck / 2 + 0.025 + 0.3j * neck_height,
            neck / 2 + 1.05j * neck_height,
            head / 2 + 0.66j * height,
            0.33 * head + 0.92j * height,
        ]
    )
    shape = np.concatenate([-half.conj(), [1j * height], half[::-1]])
    shape += length / 2 + offset + lean * shape.imag / height - 1j * dip
    knots = np.concatenate([[0, 0.1 + 0.1j * first_slope], shape, [length - 0.1 - 0.1j * last_slope, length]])
    along = arc_lengths(knots)
    dense = CubicSpline(along, knots, bc_type="natural")(np.linspace(0, along[-1], 400))
    side = resample_curve(dense.astype(np.complex128), POINTS_PER_SIDE)
    side[0], side[-1] = 0, length
    return side
