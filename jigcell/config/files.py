"""Reads text and JSON in any common encoding, and writes files atomically."""

import codecs
import errno
import json
import os
import time
import uuid
from pathlib import Path
from typing import Any

from jigcell.config.errors import InputError

FORMAT = 1
"""The format version of every file that jigcell writes."""
_REPLACE_TRIES, _REPLACE_POLL_S = 100, 0.02
"""About two seconds in all, which outlasts a virus scanner or a program that polls the file. Assumed."""


def read_text(path: Path, what: str, limit_mb: int = 1) -> str:
    """Read a text file however its editor encoded it. `what` names the file's role in messages."""
    try:
        with path.open("rb") as file:
            data = file.read(limit_mb * 1_000_000 + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit_mb * 1_000_000:
        raise InputError(f"{path} is over {limit_mb} MB, the limit for a {what}. Check that it is the right file.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if wide else ["utf-8-sig", "cp1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"The {what} {path} is not text. Save it as UTF-8.")


def read_json(path: Path, what: str, limit_mb: int = 1) -> dict[str, Any]:
    """Read a JSON object whose format version this release knows. A missing version means 1."""
    try:
        content = json.loads(read_text(path, what, limit_mb))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The {what} {path} is not valid JSON ({error}). Fix or replace it.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a {what}: it holds no JSON object. Check that it is the right file.")
    if content.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
        raise InputError(
            f"The {what} {path} has format {content['format']!r}, and this jigcell reads {FORMAT}. Upgrade jigcell."
        )
    return content


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that a reader finds the old content or the new, never a part."""
    temporary = path.with_name(f".jigcell-{uuid.uuid4().hex}.part")  # `path`'s name may be too long to extend.
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def _replace(new: Path, path: Path) -> None:
    """Windows refuses while any program has either file open, so wait for it to be closed."""
    for _ in range(_REPLACE_TRIES):
        try:
            new.replace(path)
            return
        except PermissionError as error:
            if not hasattr(error, "winerror"):
                raise
        time.sleep(_REPLACE_POLL_S)
    raise PermissionError(errno.EACCES, f"{path.name} is open in another program, or is read-only", str(path))


def write_json(path: Path, content: dict[str, Any], *, compact: bool = False) -> None:
    """Write a JSON object atomically, with the format version first."""
    text = json.dumps({"format": FORMAT, **content}, indent=None if compact else 1, allow_nan=False)
    write_atomically(path, f"{text}\n".encode())
