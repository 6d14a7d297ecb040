"""Reads the CSV file that says where a moving camera took each photo."""

import csv
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from jigcell.config.errors import InputError
from jigcell.config.files import read_text
from jigcell.geometry.curves import Curve
from jigcell.vision.files import Warn

COLUMNS = ({"image", "file", "filename", "photo", "name"}, {"xmm", "x"}, {"ymm", "y"})
# Assumed limits, far beyond any real file.
MAX_LINES = 100_000
MAX_POSITION_MM = 1e9
_MAX_NUMBER_LENGTH = 60
_WHOLE_HUNDREDS = re.compile(r"[-+]?[1-9][0-9]{2}")
_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]?([.,])[0-9]{3}")
"""1,329 is either 1329 or 1.329. With three digits in front, the first reading would be over 100 metres."""


@dataclass(frozen=True)
class _Row:
    line: int
    name: str
    coordinates: tuple[str, str]


def read_positions(path: Path, photos: Sequence[Path], warn: Warn = lambda line: None) -> Curve:
    """Where the camera was for each photo, as x + iy in millimetres. A page is named like `scan.pdf page 2`."""
    keys = [_key(photo.name) for photo in photos]
    wanted = set(keys)
    rows, delimiter = _rows(path, wanted)
    decimal_marks = _decimal_marks([_plain(text) for row in rows for text in row.coordinates], delimiter)
    positions: dict[str, complex] = {}
    for row in rows:
        x, y = (_number(f"{path}, line {row.line}", text, decimal_marks) for text in row.coordinates)
        if positions.setdefault(_key(row.name), complex(x, y)) != complex(x, y):
            raise InputError(f"{path}, line {row.line}: {row.name} has two positions. Keep one.")
    files: dict[str, Path] = {}
    for photo, key in zip(photos, keys, strict=True):
        if key not in positions:
            raise InputError(f"{path} has no position for {photo.name}. Add a line for it, or leave the photo out.")
        if files.setdefault(key, photo).parent.resolve() != photo.parent.resolve() or files[key].name != photo.name:
            raise InputError(f"Two photos are named {photo.name}, so {path} cannot tell them apart. Rename one.")
    if unused := [row.name for row in rows if _key(row.name) not in wanted]:
        warn(f"Skipped (in {path}, but not among the photos): {', '.join(unused)}")
    return np.array([positions[key] for key in keys])


def _rows(path: Path, photo_keys: Collection[str]) -> tuple[list[_Row], str]:
    """The rows under the header, whatever stands above it, and the character that separates their values."""
    lines = read_text(path, "positions file", limit_mb=10).split("\n")
    if len(lines) > MAX_LINES:
        raise InputError(f"{path} has over {MAX_LINES:,} lines, the limit. Check that it is the right file.")
    for delimiter in ",;\t|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            records = [(reader.line_num, values) for values in reader if "".join(values).strip()]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Save it again as CSV.") from None
        for index, (_, header) in enumerate(records):
            titles = [re.sub(r"[^a-z]", "", title.casefold()) for title in header]
            columns = [next((k for k, title in enumerate(titles) if title in names), -1) for names in COLUMNS]
            if min(columns) >= 0:
                return [
                    _row(path, line, values, columns, len(header))
                    for line, values in records[index + 1 :]
                    if values != header and not _is_comment(values, photo_keys)
                ], delimiter
    raise InputError(f"{path} has no header. Its first line must be: image,x_mm,y_mm")


def _is_comment(values: list[str], photo_keys: Collection[str]) -> bool:
    """Whether a line starts with a # that is not the start of a photo's name."""
    first = values[0].strip()
    return first.startswith("#") and not (_key(first).startswith("#") and _key(first) in photo_keys)


def _row(path: Path, line: int, values: list[str], columns: list[int], width: int) -> _Row:
    if len(values) <= max(columns) or "".join(values[width:]).strip():
        raise InputError(f"{path}, line {line}: {len(values)} values under {width} titles. Give image, x_mm and y_mm.")
    name, x, y = (values[column].strip() for column in columns)
    return _Row(line, name, (x, y))


def _plain(text: str) -> str:
    """The number without its unit, and without spaces or apostrophes between groups of digits."""
    return re.sub(r"[\s'\u2019]|mm$", "", text).replace("\N{MINUS SIGN}", "-")


def _decimal_marks(numbers: Sequence[str], delimiter: str) -> dict[str, bool]:
    """For a point and for a comma, whether it is the decimal mark in a number such as 1,329. Absent if unknown."""
    ambiguous = [number for number in numbers if _AMBIGUOUS.fullmatch(number)]
    shown = {_own_decimal_mark(number) for number in numbers if not _AMBIGUOUS.fullmatch(number)} - {""}
    if shown:
        return {mark: mark in shown for mark in ".,"} if len(shown) == 1 else {}
    # A spreadsheet separates values by semicolons where the comma is the decimal mark. It may then write 850 and
    # 1.329 in one column, whereas a program that writes decimal points gives 850.000.
    if delimiter == ";":
        mixed = any("." in number for number in ambiguous) and any(map(_WHOLE_HUNDREDS.fullmatch, numbers))
        return {",": True} if mixed else {",": True, ".": True}
    return {".": True}


def _own_decimal_mark(number: str) -> str:
    """The last point or comma, unless it occurs twice and so groups thousands. Empty if there is none."""
    marks = [character for character in number if character in ".,"]
    return marks[-1] if marks and marks.count(marks[-1]) == 1 else ""


def _number(where: str, text: str, decimal_marks: dict[str, bool]) -> float:
    plain = _plain(text)
    mark = _own_decimal_mark(plain)
    if _AMBIGUOUS.fullmatch(plain):
        if mark not in decimal_marks:
            whole, decimal = plain.replace(mark, ""), plain.replace(mark, ".")
            raise InputError(f"{where}: {text!r} could be {whole} or {decimal}. Write {whole}, or {decimal}0.")
        mark = mark if decimal_marks[mark] else ""
    whole, _, fraction = plain.rpartition(mark) if mark else (plain, "", "")
    if re.fullmatch(r"[-+]?[0-9]{1,3}([.,][0-9]{3})+", whole):
        whole = re.sub("[.,]", "", whole)
    try:
        value = float(f"{whole}.{fraction}" if mark else whole) if len(plain) <= _MAX_NUMBER_LENGTH else math.nan
    except ValueError:
        value = math.nan
    if not abs(value) < MAX_POSITION_MM:
        raise InputError(f"{where}: {text[:_MAX_NUMBER_LENGTH]!r} is not a position. Give millimetres, such as 229.8.")
    return value


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", PureWindowsPath(name).name).casefold()
