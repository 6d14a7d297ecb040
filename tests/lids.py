"""Generated printed puzzles, photographed into a folder, and how a layout compares with the truth."""

from collections import Counter
from dataclasses import dataclass, replace

import cv2
import numpy as np

from jigcell.geometry.curves import as_curve, as_points
from jigcell.sim.body import with_outline_noise
from jigcell.sim.cut import cut_puzzle
from jigcell.sim.photo import USUAL_CONDITIONS, Conditions, photograph
from jigcell.sim.picture import generate_picture

FADED = Conditions(rim=1.0, bevel=0.2)
"""The print is worn white along the edges, so it says little about which pieces join."""


@dataclass(frozen=True)
class PrintedPuzzle:
    rows: int
    cols: int
    picture: np.ndarray
    slots: dict
    """For each photo's name, the centre, row and column of each piece in it."""

    def slot_of(self, image, x, y, quarter_turns=0):
        """The true row and column of the piece at that spot, once the picture is turned clockwise."""
        _, row, col = min(self.slots[image], key=lambda entry: abs(entry[0] - complex(x, y)))
        rows, cols = self.rows, self.cols
        for _ in range(quarter_turns):
            row, col, rows, cols = col, rows - 1 - row, cols, rows
        return row, col

    def in_place(self, spots, places, quarter_turns=None):
        """How many of the (piece, row, col) `places` are right, but for one shift of them all.

        `spots` has each piece's image, x and y. With no `quarter_turns`, the best orientation counts.
        """
        shifts = Counter(
            (turns, *np.subtract(self.slot_of(*spots[piece], turns), (row, col)))
            for turns in (range(4) if quarter_turns is None else [quarter_turns])
            for piece, row, col in places
        )
        return max(shifts.values(), default=0)


def printed_puzzle(
    folder, rows, cols, seed, piece_px=80, wear_mm=0.0, sky_share=0.15, conditions=USUAL_CONDITIONS, missing=0.0
):
    """`wear_mm` is the RMS error of each 25 mm piece's own outline. `missing` is a share of the pieces."""
    rng = np.random.default_rng(seed)
    cut = cut_puzzle(rows, cols, rng)
    picture = generate_picture(rng, rows * piece_px, cols * piece_px, piece_px, sky_share)
    pieces = [
        replace(piece, outline_mm=as_points(with_outline_noise(as_curve(piece.outline_mm), wear_mm, rng)))
        for piece in cut.pieces
        if rng.random() >= missing
    ]
    folder.mkdir(parents=True, exist_ok=True)
    slots = {}
    for number, photo in enumerate(
        photograph(replace(cut, pieces=tuple(pieces)), picture, rng, piece_px, 48, conditions)
    ):
        cv2.imwrite(str(folder / f"{number}.jpg"), photo.image)
        shown = zip(photo.rings_px, photo.pieces, strict=True)
        slots[f"{number}.jpg"] = [(ring.mean(), pieces[index].row, pieces[index].col) for ring, index in shown]
    return PrintedPuzzle(rows, cols, picture, slots)
