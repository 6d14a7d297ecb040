"""Finding and decoding photo files, as cameras, scanners and editors save them."""

import io
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError

from config.errors import InputError
from controller.vision.raster import Image

MOST_MEGAPIXELS = 200
HEIC = {".heic", ".heif"}
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp"} | HEIC
KINDS = "JPEG, PNG, TIFF, BMP, WebP or HEIC"

# Pillow's own limit is lower than ours, and ours is checked before anything is decoded.
Pillow.MAX_IMAGE_PIXELS = None
# Pillow warns of odd metadata, which does no harm to the picture.
warnings.filterwarnings("ignore", module=r"PIL\.")


def list_photos(paths: Sequence[Path]) -> list[Path]:
    """The files named, and the photos in the folders named, in natural order."""
    photos = []
    for path in paths:
        try:
            path.stat()
            found = _photos_in(path) if path.is_dir() else [path]
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from None
        if not found:
            raise InputError(f"{path} holds no photos. Give {KINDS} files, or a folder of them.")
        photos += found
    # A shell's `folder/*` brings the stray files along too.
    return [photo for photo in photos if photo.suffix.lower() in SUFFIXES or _is_picture(photo)] or photos


def megapixels(path: Path) -> float:
    """A photo's size, from its header alone. Refuses a file that cannot be used."""
    with _opened(path) as photo:
        return photo.width * photo.height / 1e6


def read_photo(path: Path) -> Image:
    """The photo as a viewer displays it: upright, 8 bits, and grey if it has no colour."""
    with _opened(path) as photo:
        if photo.format == "PNG" and photo.mode == "1" and not photo.info.keys() & {"exif", "transparency"}:
            # Masks come by the thousand, and OpenCV unpacks them three times as fast.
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
        deep = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if deep is not None and deep.shape == image.shape and deep.dtype == np.uint16:
            image = _stretched(deep)
    glimpse = image[::7, ::7]
    return np.ascontiguousarray(image[..., 0]) if (glimpse == glimpse[..., :1]).all() else image


def _photos_in(folder: Path) -> list[Path]:
    """A folder's own photos or, if it has none, its subfolders'. Hidden files and earlier results are passed over."""
    entries = sorted((entry for entry in folder.iterdir() if not entry.name.startswith(".")), key=_natural_order)
    if (folder / "solution.json").exists():
        entries = [entry for entry in entries if entry.name not in ("assembled.png", "annotated")]
    own = [entry for entry in entries if entry.suffix.lower() in SUFFIXES and not entry.is_dir()]
    return own or [
        photo for entry in entries if entry.is_dir() and not entry.is_symlink() for photo in _photos_in(entry)
    ]


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name.casefold())]


def _is_picture(path: Path) -> bool:
    try:
        if path.is_file():
            Pillow.open(path).close()
    except (OSError, ValueError):
        return False
    return path.is_file()


@contextmanager
def _opened(path: Path) -> Iterator[Pillow.Image]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Save the photo to disk first.")
    try:
        with path.open("rb") as file:
            _enable_heic(path, file)
            with Pillow.open(file) as photo:
                _check(path, photo)
                yield photo
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a readable image. Save it as {KINDS}, or leave it out.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged ({' '.join(str(error).split())})"
        raise InputError(f"Cannot read the image {path}: {cause}. Copy it again, or leave it out.") from None


def _enable_heic(path: Path, file: io.BufferedReader) -> None:
    """Goes by the content, because phones also hand out HEIC under the name .jpg."""
    if file.peek(12)[4:12] not in (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1", b"ftyphevc"):
        return
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise InputError(f"{path} is a HEIC photo. Install jigcell[heic], or save it as JPEG.") from None
    register_heif_opener()


def _check(path: Path, photo: Pillow.Image) -> None:
    size = photo.size
    if size[0] * size[1] > MOST_MEGAPIXELS * 1e6:
        raise InputError(
            f"{path} is {size[0]} x {size[1]} pixels, over the limit of {MOST_MEGAPIXELS} megapixels. "
            "Scale it down: 150 pixels across a piece is enough."
        )
    if photo.format == "TIFF" and getattr(photo, "n_frames", 1) > 1:
        photo.seek(1)
        if 2 * max(photo.size) > max(size):  # A smaller page is only a preview.
            raise InputError(f"{path} has several pages. Save each page as a file of its own.")
        photo.seek(0)


def _stretched(deep: np.ndarray) -> Image:
    values = np.nan_to_num(deep.astype(np.float32), copy=False, posinf=0, neginf=0)
    return np.asarray(cv2.convertScaleAbs(values, alpha=255 / max(float(values.max()), 1e-9)), np.uint8)


def _flattened(rgba: Image) -> Image:
    """Lay a cut-out on the pure colour that is least like anything in it."""
    glimpse = rgba[::8, ::8].reshape(-1, 4)
    opaque = glimpse[glimpse[:, 3] > 127, :3].astype(np.float32)
    if len(opaque) in (0, len(glimpse)):
        return np.ascontiguousarray(rgba[..., :3])
    backing = max(
        itertools.product((0, 255), repeat=3), key=lambda pure: np.percentile(np.linalg.norm(opaque - pure, axis=1), 1)
    )
    cut_out = Pillow.fromarray(rgba)
    sheet = Pillow.new("RGB", cut_out.size, backing)
    sheet.paste(cut_out, mask=cut_out)
    return np.asarray(sheet)
