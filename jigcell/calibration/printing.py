"""The printable target and stickers, as a PDF at true scale."""

import io

from PIL import Image, ImageDraw, ImageFont

from jigcell.calibration.boards import FIDUCIAL, HEAD_MARK, TARGET, CharucoTarget
from jigcell.config.calibration import RULER_MM

PAPERS_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
PX_PER_MM = 30
"""762 dots an inch: finer than an office printer's 600, so that only the printer's own grid shows."""
_STICKER_PITCH_MM = 42.0


def target_pdf(paper: str) -> bytes:
    file = io.BytesIO()
    first, second = pages(paper)
    first.save(file, "PDF", resolution=PX_PER_MM * 25.4, save_all=True, append_images=[second], title="jigcell target")
    return file.getvalue()


def pages(paper: str) -> tuple[Image.Image, Image.Image]:
    """The target's page and the stickers' page. Positions are from the middle, so they suit either paper."""
    target, stickers = _Page(paper), _Page(paper)
    target.board(TARGET, 0, -12)
    target.ruler(108)
    target.text("jigcell target. Print at 100%, not 'fit to page'. Tape it down flat, without creases.", 0, 124)
    stickers.text("Fiducials: cut along the frames, and stick one at each of table.fiducials_mm.", 0, -100)
    for row in range(2):
        for column in range(4):
            stickers.board(FIDUCIAL, (column - 1.5) * _STICKER_PITCH_MM, row * _STICKER_PITCH_MM - 72, framed=True)
    stickers.text("Head marks, for a fixed camera only: stick one on top of the head, above the nozzle.", 0, 20)
    for column in range(2):
        stickers.board(HEAD_MARK, (column - 0.5) * _STICKER_PITCH_MM, 48, framed=True)
    stickers.ruler(108)
    return target.image, stickers.image


class _Page:
    def __init__(self, paper: str) -> None:
        width, height = (round(size * PX_PER_MM) for size in PAPERS_MM[paper])
        self.image = Image.new("1", (width, height), 1)
        self._draw = ImageDraw.Draw(self.image)

    def board(self, board: CharucoTarget, x_mm: float, y_mm: float, *, framed: bool = False) -> None:
        picture = Image.fromarray(board.image(PX_PER_MM) > 127)
        x, y = self._at(x_mm, y_mm)
        left, top = x - picture.width // 2, y - picture.height // 2
        self.image.paste(picture, (left, top))
        if framed:
            self._draw.rectangle((left, top, left + picture.width, top + picture.height), outline=0, width=4)

    def ruler(self, y_mm: float) -> None:
        for mm in range(int(RULER_MM) + 1):
            x, y = self._at(mm - RULER_MM / 2, y_mm)
            length_mm = 4 if mm % 10 == 0 else 3 if mm % 5 == 0 else 2
            self._draw.rectangle((x - 3, y, x + 2, y + length_mm * PX_PER_MM), fill=0)
            if mm % 10 == 0:
                self.text(str(mm), mm - RULER_MM / 2, y_mm + 6.5)
        self.text(f"This ruler must measure {RULER_MM:.0f} mm.", 0, y_mm + 11.5)

    def text(self, words: str, x_mm: float, y_mm: float) -> None:
        self._draw.text(self._at(x_mm, y_mm), words, fill=0, font=ImageFont.load_default(3.2 * PX_PER_MM), anchor="mm")

    def _at(self, x_mm: float, y_mm: float) -> tuple[int, int]:
        return self.image.width // 2 + round(x_mm * PX_PER_MM), self.image.height // 2 + round(y_mm * PX_PER_MM)
