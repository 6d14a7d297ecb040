"""A cut: the outlines of a puzzle's pieces in the solved position, and the file that holds one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import shapely
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from jigcell.config.errors import InputError
from jigcell.config.files import read_json, write_json

MAX_PIECES = 20_000
MAX_FILE_MB = 200
PIECE_SIZE_MM = (8.0, 200.0)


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
    """Row by row."""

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
        file = _CutFile.model_validate(read_json(path, "cut file", MAX_FILE_MB))
        cut = _checked(file)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}"
    except ValueError as error:
        cause = str(error)
    else:
        return cut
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
        fault = _fault(piece, pieces[-1] if col else None, pieces[-file.cols] if row else None)
        if fault:
            raise ValueError(f"the piece at row {row}, col {col} {fault}")
        pieces.append(piece)
    return Cut(file.rows, file.cols, tuple(pieces))


def _fault(piece: CutPiece, left: CutPiece | None, above: CutPiece | None) -> str | None:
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
