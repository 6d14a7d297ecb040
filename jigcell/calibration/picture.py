"""The proof's picture: each trial's miss, drawn much enlarged where it happened on the table."""

import io
import itertools
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from jigcell.calibration.model import Calibration
from jigcell.calibration.points import pair
from jigcell.calibration.steps.verify import VerificationMove, accuracy_of
from jigcell.config import Rig

_TABLE_PX = 1000
_MARGIN_PX, _HEADER_PX = 70, 110
_CIRCLE_PX = 12, 40
"""The least and the most radius at which the tolerance is drawn."""
_LONGEST = 2.5
"""In tolerances. A longer miss is drawn this long."""
_SHARPEN = 2
_INK, _FAINT, _GOOD, _BAD = "#202124", "#9aa0a6", "#1a5fb4", "#c01c28"
_SUPPLY, _ASSEMBLY = "#f1f3f4", "#e3eefc"


def residuals_png(rig: Rig, calibration: Calibration, trials: Sequence[VerificationMove]) -> bytes:
    canvas, limits, accuracy = _Canvas(calibration), rig.calibrating, accuracy_of(trials)
    for area in (*rig.table.supply, rig.table.assembly):
        low, high = (canvas.at(complex(x, y)) for x, y in zip(area.x_mm, area.y_mm, strict=True))
        canvas.box(low, high, _ASSEMBLY if area is rig.table.assembly else _SUPPLY)
    for spot in rig.table.fiducials_mm:
        canvas.box(canvas.at(complex(*spot)) - 5 - 5j, canvas.at(complex(*spot)) + 5 + 5j, _INK)
    closest_px = min(abs(canvas.at(a.goal) - canvas.at(b.goal)) for a, b in itertools.combinations(trials, 2))
    radius_px = min(max(closest_px / 2 - 6, _CIRCLE_PX[0]), _CIRCLE_PX[1])
    for trial in trials:
        share, goal = trial.miss_mm / limits.tolerance_mm, canvas.at(trial.goal)
        colour = _GOOD if abs(share) <= 1 and abs(trial.miss_deg) <= limits.tolerance_deg else _BAD
        landed = goal + share.conjugate() / max(abs(share) / _LONGEST, 1) * radius_px
        canvas.circle(goal, radius_px, None)
        canvas.line(goal, landed, colour)
        canvas.circle(landed, 3, colour)
        canvas.text(goal + (radius_px + 9) * 1j, f"{abs(trial.miss_mm):.2f}", 13, colour, "mm")
    canvas.text(
        20 + 30j,
        f"Placing error over {accuracy.moves} moves: p95 {accuracy.p95_mm:.2f} mm and {accuracy.p95_deg:.2f}\u00b0, "
        f"max {accuracy.max_mm:.2f} mm and {accuracy.max_deg:.2f}\u00b0",
        21,
    )
    canvas.text(
        20 + 62j,
        f"Each line runs from a goal to where the piece landed. A circle's radius is {limits.tolerance_mm:g} mm.",
    )
    width, height = calibration.surface.size_mm
    canvas.text(20 + 86j, f"{width:.0f} x {height:.0f} mm, +x right, +y up. Blue area: assembly. Squares: fiducials.")
    return canvas.png()


class _Canvas:
    """Drawn large and shrunk, because Pillow does not smooth its lines."""

    def __init__(self, calibration: Calibration) -> None:
        size_mm = complex(*calibration.surface.size_mm)
        self._px_per_mm = _TABLE_PX / max(size_mm.real, size_mm.imag)
        size = size_mm * self._px_per_mm + 2 * _MARGIN_PX * (1 + 1j)
        self._size = max(round(size.real), 820), round(size.imag) + _HEADER_PX
        self._middle = complex(self._size[0], self._size[1] + _HEADER_PX) / 2
        self._centre_mm = complex(*calibration.surface.centre_mm)
        self._image = Image.new("RGB", (_SHARPEN * self._size[0], _SHARPEN * self._size[1]), "white")
        self._draw = ImageDraw.Draw(self._image)

    def at(self, point_mm: complex) -> complex:
        return self._middle + (point_mm - self._centre_mm).conjugate() * self._px_per_mm

    def box(self, one: complex, other: complex, fill: str) -> None:
        corners = (one, complex(one.real, other.imag), other, complex(other.real, one.imag))
        self._draw.polygon([pair(_SHARPEN * corner) for corner in corners], fill=fill, outline=_FAINT)

    def circle(self, centre: complex, radius: float, fill: str | None) -> None:
        self._draw.circle(pair(_SHARPEN * centre), _SHARPEN * radius, fill=fill, outline=fill or _FAINT, width=_SHARPEN)

    def line(self, start: complex, end: complex, colour: str) -> None:
        self._draw.line([pair(_SHARPEN * start), pair(_SHARPEN * end)], fill=colour, width=2 * _SHARPEN)

    def text(self, at: complex, words: str, size: int = 16, colour: str = _INK, anchor: str = "lm") -> None:
        font = ImageFont.load_default(_SHARPEN * size)
        self._draw.text(pair(_SHARPEN * at), words, fill=colour, font=font, anchor=anchor)

    def png(self) -> bytes:
        file = io.BytesIO()
        self._image.reduce(_SHARPEN).save(file, "PNG")
        return file.getvalue()
