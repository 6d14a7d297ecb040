"""Arranges `solve`'s picture: the puzzles first, the sure islands apart from them, and then the loose pieces."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_curve, signed_area
from jigcell.solver import Layout
from jigcell.vision.drawing import ALERT, WHITE, Note
from jigcell.vision.piece import Piece

MAX_MARKED_HOLES = 40
"""More labels than this would hide the picture, and so large a gap is plain to see."""
# In piece sizes.
_GAP = 0.7
_LOOSE_PITCH = 1.9
_CAPTION = 0.45
_ASPECT = 1.4


@dataclass(frozen=True, eq=False)
class LaidOut:
    layout: Layout
    poses: Mapping[int, Pose]


@dataclass(frozen=True, eq=False)
class Block:
    """Outlines by piece, and their labels."""

    rings: dict[int, Curve] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def bounds(self) -> tuple[complex, complex]:
        points = np.concatenate([*self.rings.values(), [note.position for note in self.notes]])
        return complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())

    def add(self, other: "Block", shift: complex) -> None:
        self.rings.update({number: ring + shift for number, ring in other.rings.items()})
        self.notes.extend(replace(note, position=note.position + shift) for note in other.notes)


def arrange(
    pieces: Sequence[Piece],
    images: Sequence[str],
    puzzles: Sequence[LaidOut],
    islands: Sequence[LaidOut],
    doubtful: set[int],
) -> Block:
    """Every piece that is not surely in a puzzle has its id on it. `images` has the name of each piece's photo."""
    size = float(np.median([np.sqrt(signed_area(piece.outline)) for piece in pieces]))
    blocks = [_puzzle(pieces, puzzle, doubtful) for puzzle in puzzles]
    blocks += [_island(pieces, island, number, size) for number, island in enumerate(islands)]
    joined = {number for block in blocks for number in block.rings}
    loose = [number for number in range(len(pieces)) if number not in joined]

    extents = [high - low + _GAP * size * (1 + 1j) for low, high in map(Block.bounds, blocks)]
    area = sum(extent.real * extent.imag for extent in extents) + len(loose) * (_LOOSE_PITCH * size) ** 2
    side_by_side = sum(extent.real for extent in extents[: len(puzzles)])
    width = max([math.sqrt(_ASPECT * area), side_by_side, *(extent.real for extent in extents)])
    picture, bottom = Block(), 0.0
    for block, extent, corner in zip(blocks, extents, _packed(extents, width), strict=True):
        picture.add(block, corner - block.bounds()[0])
        bottom = max(bottom, (corner + extent).imag)
    picture.add(_loose(pieces, images, loose, size, width), 1j * bottom)
    return picture


def _packed(extents: Sequence[complex], width: float) -> Iterator[complex]:
    """The top left corner of each rectangle, by skyline packing: each goes as high up as it can, then to the left."""
    steps = 200
    skyline = np.zeros(steps + len(extents))  # With room for each rectangle's rounding.
    for extent in extents:
        span = min(math.ceil(extent.real / width * steps), len(skyline))
        tops = np.lib.stride_tricks.sliding_window_view(skyline[: max(span, steps + 4)], span).max(axis=1)
        left = int(tops.argmin())
        yield complex(left * width / steps, tops[left])
        skyline[left : left + span] = tops[left] + extent.imag


def _rings(pieces: Sequence[Piece], laid: LaidOut) -> dict[int, Curve]:
    return {number: pose(as_curve(pieces[number].outline)) for number, pose in laid.poses.items()}


def _puzzle(pieces: Sequence[Piece], puzzle: LaidOut, doubtful: set[int]) -> Block:
    rings, layout = _rings(pieces, puzzle), puzzle.layout
    notes = [Note(ring.mean(), str(number), WHITE) for number, ring in rings.items() if number in doubtful]
    filled = {(p.row, p.col): rings[p.piece][list(pieces[p.piece].corners)].mean() for p in layout.placements}
    if 0 < layout.rows * layout.cols - len(filled) <= MAX_MARKED_HOLES:
        # An affine grid through the centres of the placed pieces gives those of the holes.
        grid = np.linalg.lstsq(np.array([(1.0, *slot) for slot in filled]), np.array(list(filled.values())))[0]
        holes = (slot for slot in np.ndindex(layout.rows, layout.cols) if slot not in filled)
        notes += [Note(complex((1, *slot) @ grid), "missing", ALERT) for slot in holes]
    return Block(rings, notes)


def _island(pieces: Sequence[Piece], island: LaidOut, number: int, size: float) -> Block:
    block = Block(_rings(pieces, island))
    low, high = block.bounds()
    block.notes.append(Note(complex((low + high).real / 2, low.imag - _CAPTION * size / 2), f"island {number}", ALERT))
    block.notes.extend(Note(ring.mean(), str(piece), WHITE) for piece, ring in block.rings.items())
    return block


def _loose(pieces: Sequence[Piece], images: Sequence[str], loose: Sequence[int], size: float, width: float) -> Block:
    """Rows of pieces in the order of their ids, turned as in their photos. A photo's name is over its first."""
    outlines = [as_curve(pieces[number].outline) - as_curve(pieces[number].outline).mean() for number in loose]
    pitch = _LOOSE_PITCH * size
    across, block = max(1, int(width / pitch)), Block()
    for index, (number, outline) in enumerate(zip(loose, outlines, strict=True)):
        centre = complex((index % across + 0.5) * pitch, (index // across + 0.5) * (pitch + _CAPTION * size / 2))
        block.rings[number] = outline * size / np.sqrt(signed_area(pieces[number].outline)) + centre
        block.notes.append(Note(centre, str(number), WHITE))
        if index == 0 or images[number] != images[loose[index - 1]]:
            run = sum(images[other] == images[number] for other in loose[index : index + 2])
            block.notes.append(Note(centre - 0.5j * pitch, images[number], ALERT, max_width=(run + 1) / 2 * pitch))
    return block
