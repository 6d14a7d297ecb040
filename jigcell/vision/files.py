"""Finds the photo files among the paths that a user gives, and decodes them as cameras and scanners save them."""

import io
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps, ImageSequence, UnidentifiedImageError

from jigcell.config.errors import InputError, is_out_of_memory
from jigcell.outputs import ResultFilter
from jigcell.ownership import HIDDEN_PREFIX
from jigcell.vision import pdf
from jigcell.vision.raster import Image

Warn = Callable[[str], None]
"""Shows the user one line."""

# Assumed limits, which bound the memory and time that a job can take.
MAX_MEGAPIXELS = 200
MAX_PAGES = 1_000
"""In one file."""
MAX_PHOTOS = 20_000
MAX_ENTRIES = 100_000
"""A search gives up after this many files and folders."""
MAX_DEPTH = 20

_TIFF_SUBFILE_TYPE = 254
_TIFF_PREVIEW_OR_MASK = 0b101

# Pillow's own limit is lower than ours, and ours is checked before anything is decoded.
Pillow.MAX_IMAGE_PIXELS = None
# Pillow warns of odd metadata, which does no harm to the picture.
warnings.filterwarnings("ignore", module=r"PIL\.")

SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif", ".pdf"}
KINDS = "JPEG, PNG, TIFF, PDF, BMP, WebP or HEIC"

_NOT_A_PHOTO = f"not {KINDS}"
_RESULT = "written by jigcell"


@dataclass(frozen=True)
class Page:
    """One picture in a file. Only PDF and TIFF files have more than one."""

    path: Path
    index: int | None
    """Counted from 0. None if the file holds no other page."""
    megapixels: float

    def label(self, file_name: str) -> str:
        """The page's name in messages and results."""
        return _label(file_name, self.index)


def list_pages(paths: Sequence[Path], warn: Warn = lambda line: None) -> list[Page]:
    """Every picture in those files and folders. `warn` is given lines that name whatever is skipped."""
    files = list_photos(paths, warn)
    pages: list[Page] = []
    for file in files:
        pages += _pages_of(file, warn)
        if max(len(files), len(pages)) > MAX_PHOTOS:
            raise InputError(f"There are over {MAX_PHOTOS:,} photos, the limit. Solve one puzzle at a time.")
    return pages


def read_photo(path: Path, page: int | None = None) -> Image:
    """The photo as a viewer displays it: upright, 8 bits, and grey if it has no colour. `page` is a `Page.index`."""
    if page is None:
        first, *others = _pages_of(path, lambda line: None)
        if others:
            raise InputError(f"{path} has several pages. Say which one to read.")
        page = first.index or 0
    if pdf.is_pdf(path):
        return _grey_if_colourless(pdf.render_page(path, page))
    with _opened(path) as photo:
        if page:
            photo.seek(page)
        if photo.format == "PNG" and photo.mode == "1" and not photo.info.keys() & {"exif", "transparency"}:
            # A job may have thousands of masks, and OpenCV decodes them three times as fast.
            mask = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
            if mask is not None:
                return np.asarray(mask, np.uint8)
        lossless = photo.format in ("PNG", "TIFF")
        photo.load()
        ImageOps.exif_transpose(photo, in_place=True)
        if photo.mode.startswith(("I", "F")):
            return _stretched(np.asarray(photo))
        if photo.mode in ("1", "L") and not photo.has_transparency_data:
            return np.asarray(photo.convert("L"))
        if photo.has_transparency_data:
            image = _flattened(np.asarray(photo.convert("RGBA")))
        else:
            image = np.asarray(photo if photo.mode == "RGB" else photo.convert("RGB"))
    image = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), np.uint8)
    if lossless and image[::4, ::4].max() < 64:
        # Pillow keeps the top byte of 16-bit colour, where a 10- or 12-bit sensor leaves almost nothing.
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        _, deep = cv2.imdecodemulti(np.fromfile(path, np.uint8), flags, range=(page, page + 1))
        if deep and deep[0].shape == image.shape and deep[0].dtype == np.uint16:
            image = _stretched(deep[0])
    return _grey_if_colourless(image)


def _grey_if_colourless(image: Image) -> Image:
    subsample = image[::7, ::7]
    return np.ascontiguousarray(image[..., 0]) if (subsample == subsample[..., :1]).all() else image


def _label(file_name: str, index: int | None) -> str:
    return file_name if index is None else f"{file_name} page {index + 1}"


def _pages_of(path: Path, warn: Warn) -> list[Page]:
    sizes = dict(enumerate(pdf.page_sizes_px(path, MAX_PAGES))) if pdf.is_pdf(path) else _image_sizes(path, warn)
    pages = []
    for number, (width, height) in sizes.items():
        index = None if list(sizes) == [0] else number
        if width * height > MAX_MEGAPIXELS * 1e6:
            raise InputError(
                f"{_label(str(path), index)} is {width} x {height} pixels, over the limit of {MAX_MEGAPIXELS} "
                "megapixels. Scale it down: 150 pixels across a piece is enough."
            )
        pages.append(Page(path, index, width * height / 1e6))
    return pages


def _image_sizes(path: Path, warn: Warn) -> dict[int, tuple[int, int]]:
    """The width and height of each page, by its index, leaving out a TIFF's embedded previews."""
    with _opened(path) as photo:
        if photo.format != "TIFF":
            # A camera's JPEG often has a second frame, which is a depth map or a preview.
            if photo.format != "MPO" and getattr(photo, "is_animated", False):
                warn(f"Skipped all but one frame of {path}. Only PDF and TIFF files are read page by page.")
            return {0: photo.size}
        sizes, previews = {}, set()
        for index, page in enumerate(ImageSequence.Iterator(photo)):
            if index == MAX_PAGES:
                raise InputError(f"{path} has over {MAX_PAGES:,} pages, the limit. Split it into smaller files.")
            sizes[index] = page.size
            marked = page.getexif().get(_TIFF_SUBFILE_TYPE, 0) & _TIFF_PREVIEW_OR_MASK
            if marked or _is_reduced_copy(page.size, sizes[0]):
                previews.add(index)
    if len(previews) == len(sizes):
        previews.discard(0)
    for index in sorted(previews):
        warn(f"Skipped {_label(str(path), index)}, which is a preview.")
    return {index: size for index, size in sizes.items() if index not in previews}


def _is_reduced_copy(size: tuple[int, int], full: tuple[int, int]) -> bool:
    """Whether a page looks like an unmarked preview: the first page's proportions, at half its size or less."""
    return 2 * size[0] <= full[0] and abs(size[1] - full[1] * size[0] / full[0]) <= 1


@contextmanager
def _opened(path: Path) -> Iterator[Pillow.Image]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Save the photo to disk first.")
    try:
        with path.open("rb") as file:
            _enable_heic(path, file)
            with Pillow.open(file) as photo:
                yield photo
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a readable image. Save it as {KINDS}, or leave it out.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, KeyError) as error:
        if is_out_of_memory(error):
            raise
        cause = getattr(error, "strerror", None) or f"it is damaged ({' '.join(str(error).split())})"
        raise InputError(f"Cannot read the image {path}: {cause}. Copy it again, or leave it out.") from None


def _enable_heic(path: Path, file: io.BufferedReader) -> None:
    """Register the HEIC decoder if the content needs it. Phones also save HEIC under the name .jpg."""
    if file.peek(12)[4:12] not in (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1", b"ftyphevc"):
        return
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise InputError(f"{path} is a HEIC photo. Install jigcell[heic], or save it as JPEG.") from None
    register_heif_opener()


def _stretched(deep: np.ndarray) -> Image:
    values = np.nan_to_num(deep.astype(np.float32), copy=False, posinf=0, neginf=0)
    return np.asarray(cv2.convertScaleAbs(values, alpha=255 / max(float(values.max()), 1e-9)), np.uint8)


def _flattened(rgba: Image) -> Image:
    """Replace a transparent background by the pure colour that is furthest from the opaque pixels' colours."""
    subsample = rgba[::8, ::8].reshape(-1, 4)
    opaque = subsample[subsample[:, 3] > 127, :3].astype(np.float32)
    if len(opaque) in (0, len(subsample)):
        return np.ascontiguousarray(rgba[..., :3])
    backing = max(product((0, 255), repeat=3), key=lambda pure: np.percentile(np.linalg.norm(opaque - pure, axis=1), 1))
    cut_out = Pillow.fromarray(rgba)
    sheet = Pillow.new("RGB", cut_out.size, backing)
    sheet.paste(cut_out, mask=cut_out)
    return np.asarray(sheet)


def list_photos(paths: Sequence[Path], warn: Warn = lambda line: None) -> list[Path]:
    """The files named, and the photos in the folders named, in natural order."""
    search = _PhotoSearch()
    photos: list[Path] = []
    for path in paths:
        results_before = len(search.skipped[_RESULT])
        try:
            path.stat()
            found = search.folder(path) if path.is_dir() else search.named_file(path)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from None
        # A shell's `folder/*` brings along stray files, and folders of earlier results.
        if path.is_dir() and not found and len(search.skipped[_RESULT]) == results_before:
            raise _no_photos(path)
        photos += found
    # If only other kinds of file were named, keep them: reading them reports why they cannot be used.
    photos = photos or [path for path in paths if not path.is_dir()]
    if not photos:
        raise _no_photos(paths[0])
    used = set(photos)
    for reason, skipped in search.skipped.items():
        if names := [str(path) for path in skipped if path not in used]:
            warn(f"Skipped ({reason}): {', '.join(names)}")
    return photos


def _no_photos(folder: Path) -> InputError:
    return InputError(f"{folder} holds no photos. Give {KINDS} files, or a folder of them.")


class _PhotoSearch:
    def __init__(self) -> None:
        self.skipped: dict[str, list[Path]] = defaultdict(list)
        """The skipped paths for each reason."""
        self._results = ResultFilter()
        self._entries_left = MAX_ENTRIES

    def named_file(self, path: Path) -> list[Path]:
        if self._results.is_result(path):
            return self._skip(_RESULT, path)
        return [path] if path.suffix.lower() in SUFFIXES or _is_picture(path) else self._skip(_NOT_A_PHOTO, path)

    def folder(self, path: Path, depth: int = 0) -> list[Path]:
        """A folder's own photos or, if it has none, its subfolders'."""
        entries = self._entries(path)
        if not entries:
            return self._skip("empty folder", path)
        photos, subfolders = [], []
        for entry in entries:
            if entry.name.startswith("."):
                self._skip("hidden", entry)
            elif entry.is_dir():
                subfolders.append(entry)
            elif self._results.is_result(entry):
                self._skip(_RESULT, entry)
            elif entry.suffix.lower() in SUFFIXES:
                photos.append(entry)
            else:
                self._skip(_NOT_A_PHOTO, entry)
        has_own_photos = bool(photos)
        for subfolder in subfolders:
            if self._holds_only_results(subfolder):
                self._skip(_RESULT, subfolder)
            elif has_own_photos or subfolder.is_symlink() or depth == MAX_DEPTH:
                self._skip("subfolder; name it to have it read", subfolder)
            else:
                photos += self.folder(subfolder, depth + 1)
        return photos

    def _holds_only_results(self, folder: Path) -> bool:
        try:
            return any(folder.iterdir()) and all(map(self._results.is_result, folder.iterdir()))
        except OSError:
            return False

    def _entries(self, folder: Path) -> list[Path]:
        with os.scandir(folder) as scan:
            names = [entry.name for entry in islice(scan, self._entries_left + 1)]
        self._entries_left -= len(names)
        if self._entries_left < 0:
            raise InputError(f"Gave up at {folder}, after {MAX_ENTRIES:,} files. Give the folder with the photos.")
        return [folder / name for name in sorted(names, key=_natural_order) if not name.startswith(HIDDEN_PREFIX)]

    def _skip(self, reason: str, path: Path) -> list[Path]:
        self.skipped[reason].append(path)
        return []


def _natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def _is_picture(path: Path) -> bool:
    try:
        if path.is_file() and not pdf.is_pdf(path):
            Pillow.open(path).close()
    except (OSError, ValueError):
        return False
    return path.is_file()
