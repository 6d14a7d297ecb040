"""The step `verify`: place the test piece at points that the fit never used, and draw by how much it missed."""

import io
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jigcell.calibration.model import Accuracy, Calibration, pair
from jigcell.calibration.session import CalibrationSession, spread_points
from jigcell.config import Rig
from jigcell.geometry import Pose, degrees, rotation

MOVES = 32  # Assumed to be enough for a p95. benchmarks/calibrating.py compares that with the true one.
_GOLDEN_DEG = 137.5  # The golden angle, whose multiples spread evenly round the circle.

# The picture's layout, chosen for legibility.
_TABLE_PX, _MARGIN_PX, _HEADER_PX = 1000, 70, 110
_MIN_CIRCLE_PX, _MAX_CIRCLE_PX = 12, 40  # The radius at which the tolerance is drawn.
_MAX_LINE = 2.5  # In tolerances. A longer miss is drawn this long.
_OVERSIZE = 2  # The picture is drawn larger and shrunk, because Pillow does not smooth its lines.
_INK, _FAINT, _GOOD, _BAD = "#202124", "#9aa0a6", "#1a5fb4", "#c01c28"
_SUPPLY, _ASSEMBLY = "#f1f3f4", "#e3eefc"


@dataclass(frozen=True)
class VerificationMove:
    goal: complex
    miss_mm: complex
    miss_deg: float


def verify(session: CalibrationSession) -> list[VerificationMove]:
    station, piece = session.station, session.piece()
    station.positioner.allow_for(session.calibration.backlash_mm, session.calibration.backlash_deg)
    used = [session.calibration.arm_to_table(complex(*placement.arm_mm)) for placement in session.evidence.rests]
    goals = spread_points(station, MOVES, piece.inset_mm, used)
    moves, pose, turns_deg = [], session.find_piece(), itertools.count(_GOLDEN_DEG, _GOLDEN_DEG)
    for count, point in enumerate(session.each("Verifying", goals), 1):
        if count == MOVES // 2:
            # The second half shows that the calibration holds after another homing.
            station.home()
        # Skip any turn that is beyond the wrist's range.
        while not piece.move(pose, goal := Pose(point, pose.turn * rotation(next(turns_deg)))):
            pass
        session.piece_at = point
        pose = session.find_piece(0.5 * rotation(3 * count * _GOLDEN_DEG))
        moves.append(VerificationMove(point, pose.position - point, degrees(pose.turn / goal.turn)))
    return moves


def accuracy_of(moves: Sequence[VerificationMove]) -> Accuracy:
    mm, deg = np.abs([move.miss_mm for move in moves]), np.abs([move.miss_deg for move in moves])
    figures = (np.percentile(mm, 95), mm.max(), np.percentile(deg, 95), deg.max())
    return Accuracy(len(moves), *(round(float(figure), 4) for figure in figures))


def residuals_png(rig: Rig, calibration: Calibration, moves: Sequence[VerificationMove]) -> bytes:
    """Each move's miss, drawn much enlarged where it happened on the table."""
    canvas, limits, accuracy = _Canvas(calibration), rig.calibrating, accuracy_of(moves)
    for area in (*rig.table.supply, rig.table.assembly):
        low, high = (canvas.at(complex(x, y)) for x, y in zip(area.x_mm, area.y_mm, strict=True))
        canvas.box(low, high, _ASSEMBLY if area is rig.table.assembly else _SUPPLY)
    for point in rig.table.fiducials_mm:
        canvas.box(canvas.at(complex(*point)) - 5 - 5j, canvas.at(complex(*point)) + 5 + 5j, _INK)
    closest_px = min(abs(canvas.at(a.goal) - canvas.at(b.goal)) for a, b in itertools.combinations(moves, 2))
    radius_px = min(max(closest_px / 2 - 6, _MIN_CIRCLE_PX), _MAX_CIRCLE_PX)
    for move in moves:
        share, goal = move.miss_mm / limits.tolerance_mm, canvas.at(move.goal)
        colour = _GOOD if abs(share) <= 1 and abs(move.miss_deg) <= limits.tolerance_deg else _BAD
        landed = goal + share.conjugate() / max(abs(share) / _MAX_LINE, 1) * radius_px
        canvas.circle(goal, radius_px, None)
        canvas.line(goal, landed, colour)
        canvas.circle(landed, 3, colour)
        canvas.text(goal + (radius_px + 9) * 1j, f"{abs(move.miss_mm):.2f}", 13, colour, "mm")
    canvas.text(
        20 + 30j,
        f"Placing error over {accuracy.moves} moves: p95 {accuracy.p95_mm:.2f} mm and {accuracy.p95_deg:.2f}\u00b0, "
        f"max {accuracy.max_mm:.2f} mm and {accuracy.max_deg:.2f}\u00b0",
        21,
    )
    legend = f"Each line runs from a goal to where the piece landed. A circle's radius is {limits.tolerance_mm:g} mm."
    canvas.text(20 + 62j, legend)
    width, height = calibration.surface.size_mm
    canvas.text(20 + 86j, f"{width:.0f} x {height:.0f} mm, +x right, +y up. Blue area: assembly. Squares: fiducials.")
    return canvas.png()


class _Canvas:
    def __init__(self, calibration: Calibration) -> None:
        size_mm = complex(*calibration.surface.size_mm)
        self._px_per_mm = _TABLE_PX / max(size_mm.real, size_mm.imag)
        size = size_mm * self._px_per_mm + 2 * _MARGIN_PX * (1 + 1j)
        self._size = max(round(size.real), 820), round(size.imag) + _HEADER_PX
        self._middle = complex(self._size[0], self._size[1] + _HEADER_PX) / 2
        self._centre_mm = complex(*calibration.surface.centre_mm)
        self._image = Image.new("RGB", (_OVERSIZE * self._size[0], _OVERSIZE * self._size[1]), "white")
        self._draw = ImageDraw.Draw(self._image)

    def at(self, point_mm: complex) -> complex:
        return self._middle + (point_mm - self._centre_mm).conjugate() * self._px_per_mm

    def box(self, one: complex, other: complex, fill: str) -> None:
        corners = (one, complex(one.real, other.imag), other, complex(other.real, one.imag))
        self._draw.polygon([pair(_OVERSIZE * corner) for corner in corners], fill=fill, outline=_FAINT)

    def circle(self, centre: complex, radius: float, fill: str | None) -> None:
        self._draw.circle(pair(_OVERSIZE * centre), _OVERSIZE * radius, fill, fill or _FAINT, _OVERSIZE)

    def line(self, start: complex, end: complex, colour: str) -> None:
        self._draw.line([pair(_OVERSIZE * start), pair(_OVERSIZE * end)], fill=colour, width=2 * _OVERSIZE)

    def text(self, at: complex, words: str, size: int = 16, colour: str = _INK, anchor: str = "lm") -> None:
        font = ImageFont.load_default(_OVERSIZE * size)
        self._draw.text(pair(_OVERSIZE * at), words, fill=colour, font=font, anchor=anchor)

    def png(self) -> bytes:
        file = io.BytesIO()
        self._image.reduce(_OVERSIZE).save(file, "PNG")
        return file.getvalue()
