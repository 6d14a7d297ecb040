"""Reads the pages of a PDF as images, at the resolution at which they were scanned."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jigcell.config.errors import InputError
from jigcell.vision.raster import Image

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument, PdfImage, PdfPage

DRAWING_DPI = 300
"""The resolution for a page that has no scan: the usual one for print."""
MIN_SCAN_SHARE = 0.02
"""Images that cover less of the page are assumed to be logos or stamps, and do not set the resolution."""
_POINTS_PER_INCH = 72
_LOCK = threading.Lock()
"""PDFium is not thread-safe, even for different documents."""


def is_pdf(path: Path) -> bool:
    """Whether the content is a PDF. A file that cannot be opened is left for the image reader to report."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(1024).lstrip(b"\xef\xbb\xbf\0\t\r\n ").startswith(b"%PDF-")
    except OSError:
        return False


def page_sizes_px(path: Path, max_pages: int) -> list[tuple[int, int]]:
    """The width and height that `render_page` gives each page."""
    with _opened(path) as document:
        if len(document) > max_pages:
            raise InputError(f"{path} has over {max_pages:,} pages, the limit. Split it into smaller files.")
        sizes = []
        for index in range(len(document)):
            with closing(document[index]) as page:
                scale = _px_per_point(page)
                sizes.append((math.ceil(page.get_width() * scale), math.ceil(page.get_height() * scale)))
        return sizes


def render_page(path: Path, index: int) -> Image:
    """The page as a viewer shows it, in BGR, without comments or other annotations."""
    with _opened(path) as document, closing(document[index]) as page:
        bitmap = page.render(scale=_px_per_point(page), draw_annots=False)
        image = np.array(bitmap.to_numpy()[..., :3], np.uint8)
        bitmap.close()
        return image


@contextmanager
def _opened(path: Path) -> Iterator["PdfDocument"]:
    import pypdfium2

    try:
        with _LOCK, path.open("rb") as file, closing(pypdfium2.PdfDocument(file)) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise InputError(f"{path} is protected by a password. Save a copy without one, or leave it out.") from None
        raise InputError(f"Cannot read the PDF {path}: it is damaged. Copy it again, or leave it out.") from None


def _px_per_point(page: "PdfPage") -> float:
    """The scale at which one pixel of the page's finest scan becomes one pixel of the picture."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    width, height = page.get_size()
    images = [(image.get_px_size(), _size_in_points(image)) for image in page.get_objects([FPDF_PAGEOBJ_IMAGE])]
    # Some scanners store a page as many narrow strips, so images are also compared with the largest one.
    areas = [math.prod(points) for _, points in images]
    scale = DRAWING_DPI / _POINTS_PER_INCH
    if sum(areas) > MIN_SCAN_SHARE * width * height:
        scale = max(
            max(pixels[0] / points[0], pixels[1] / points[1])
            for (pixels, points), area in zip(images, areas, strict=True)
            if area >= max(areas) / 4
        )
    # PDFium rounds the picture's size up. Stay just under a whole number, or the scan would be resampled.
    return float(min((max(1, round(side * scale)) - 0.001) / side for side in (width, height)))


def _size_in_points(image: "PdfImage") -> tuple[float, float]:
    """The lengths of an image's sides on the page, however it is turned or nested in forms."""
    matrix, form = image.get_matrix(), image.container
    while form is not None:
        matrix, form = matrix.multiply(form.get_matrix()), form.container
    return math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)
