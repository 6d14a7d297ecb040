"""The files that each command writes, and how to recognise them by content when no manifest lists them."""

import itertools
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from jigcell.config.errors import InputError
from jigcell.config.files import read_json
from jigcell.ownership import OutputFolder, Outputs, matches

_MAX_JSON_MB = 50
_HEAD_BYTES = 1_000_000
_ASSEMBLY_BACKGROUND_RGB = (42, 46, 52)
"""The colour of the top left pixel of every assembled.png."""

TARGETS = ("target-a4.pdf", "target-letter.pdf")
RUN_RESULTS = ("summary.json", "report.html", "assembled.png")
CAMERA_PICTURES = ("before.png", "after.png", "pieces/<n>.jpg")
LID_COPY = "pieces/lid.jpg"
_WORLD_FILES = ("world/rig.yaml", "world/recipe.json", "world/state.json", "world/cut-<n>.json", "world/picture.png")
VERIFICATION = ("verification.json", "residuals.png")


def annotated_names(photo_name: str) -> Iterator[str]:
    """Names for a photo's annotated copy, in order of preference."""
    page = re.search(r" page (\d+)$", photo_name)
    stem = Path(photo_name).stem[:56]  # At four bytes a letter, the name still fits in 255 bytes.
    if page:
        stem = f"{stem[:52]}-page-{page[1]}"
    return (f"annotated/{stem}-annotated{f'-{copy}' if copy > 1 else ''}.jpg" for copy in itertools.count(1))


def _recognise_solve(folder: Path) -> set[str]:
    solution = _json(folder / "solution.json")
    if not solution.keys() >= {"status", "puzzles", "timings_s", "pieces"}:
        return set()
    names = {"solution.json", *(["assembled.png"] if _is_assembly(folder / "assembled.png") else [])}
    lists = [solution.get(key) for key in ("pieces", "rejected", "repeated_photos")]
    entries = [entry for each in lists if isinstance(each, list) for entry in each if isinstance(entry, dict)]
    for photo_name in {str(entry.get("image")) for entry in entries}:
        names.add(next(name for name in annotated_names(photo_name) if name not in names))
    return names


def _recognise_run(command: str, folder: Path) -> set[str]:
    names: set[str] = set()
    if _json(folder / "world" / "recipe.json").keys() >= {"seed", "cuts", "physics"}:
        names |= {*_WORLD_FILES}  # A simulation writes these before it calibrates, and before it has a journal.
        names |= _passing({"world.json": _is_world_report(folder)})
    if not _contains(folder / "journal.jsonl", rb'"command": ?"%b"' % command.encode()):
        return names
    tests = {
        "summary.json": _json(folder / "summary.json").keys() >= {"status", "placed", "verdicts"},
        "report.html": _contains(folder / "report.html", rb"&middot; jigcell report</title>"),
        "assembled.png": _is_assembly(folder / "assembled.png"),
        "world.json": _is_world_report(folder),
    }
    return {*names, *CAMERA_PICTURES, LID_COPY, "photos/<n>.jpg", *_passing(tests)}


def _recognise_emulate(folder: Path) -> set[str]:
    port = folder / "port"
    from_another_command = (folder / "journal.jsonl").exists() or "placement_error_mm" in _json(folder / "world.json")
    return _passing(
        {
            "rig.yaml": _contains(folder / "rig.yaml", rb"operator_url: '?http://127\.0\.0\.1:\d+/operator"),
            "world.json": _is_world_report(folder) and not from_another_command,
            "port": port.is_symlink() and str(port.readlink()).startswith(("/dev/pts/", "/dev/ttys")),
        }
    )


def _recognise_calibrate(folder: Path) -> set[str]:
    title = re.escape("jigcell target".encode("utf-16-be"))
    verified = _json(folder / "verification.json").keys() >= {"passed", "trials"}
    draft = "evidence" in _json(folder / "calibration.draft.json")
    # A real rig keeps its calibration and its draft beside its rig file. They are not results of a simulation.
    beside_rig = any(folder.glob("*.y*ml"))
    simulated = "placement_error_mm" in _json(folder / "world.json") or (
        not beside_rig and not (folder / "journal.jsonl").exists() and _is_world_report(folder)
    )
    return _passing(
        {
            **{name: _contains(folder / name, title) for name in TARGETS},
            **dict.fromkeys(VERIFICATION, verified),
            "world.json": simulated,
            "calibration.draft.json": draft and (simulated or not (beside_rig or verified)),
            "calibration.json": verified and "lens" in _json(folder / "calibration.json") and (simulated or not draft),
        }
    )


SOLVE = Outputs("solve", ("solution.json", "assembled.png", "annotated/<name>-annotated<name>.jpg"), _recognise_solve)
RUN = Outputs("run", (*RUN_RESULTS, *CAMERA_PICTURES, LID_COPY), partial(_recognise_run, "run"))
GUIDE = Outputs("guide", (*RUN_RESULTS, "pieces/<n>.jpg", "photos/<n>.jpg", LID_COPY), partial(_recognise_run, "guide"))
SIMULATE = Outputs(
    "simulate",
    (*RUN_RESULTS, *CAMERA_PICTURES, "calibration.json", "world.json", *_WORLD_FILES),
    partial(_recognise_run, "simulate"),
)
EMULATE = Outputs("emulate", ("rig.yaml", "world.json", "port"), _recognise_emulate)
CALIBRATE = Outputs(
    "calibrate",
    (*TARGETS, *VERIFICATION, "calibration.json", "calibration.draft.json", "world.json"),
    _recognise_calibrate,
)
JOG = Outputs("jog", (), lambda _: ())
"""The user names each photo."""


def outputs_of_run(command: object) -> Outputs:
    """`command` is from the first record of the run's journal."""
    return SIMULATE if command == "simulate" else GUIDE if command == "guide" else RUN


class ResultFilter:
    """Tells the results of any command from a user's photos. It reads each folder's manifests once."""

    def __init__(self) -> None:
        self._folder = cache(OutputFolder)

    def is_result(self, path: Path) -> bool:
        path = path.absolute()
        for folder, name in ((path.parent, path.name), (path.parent.parent, f"{path.parent.name}/{path.name}")):
            for outputs in (SOLVE, SIMULATE, RUN, GUIDE, CALIBRATE):
                named_like_one = any(matches(pattern, name) for pattern in outputs.patterns)
                if named_like_one and self._folder(folder, outputs).owns(name):
                    return True
        return False


def _passing(tests: dict[str, bool]) -> set[str]:
    return {name for name, passed in tests.items() if passed}


def _json(path: Path) -> dict[str, Any]:
    try:
        return read_json(path, "result", _MAX_JSON_MB) if _is_plain_file(path) else {}
    except InputError:
        return {}


def _contains(path: Path, expression: bytes) -> bool:
    if not _is_plain_file(path):
        return False
    with path.open("rb") as file:
        return re.search(expression, file.read(_HEAD_BYTES)) is not None


def _is_world_report(folder: Path) -> bool:
    return _json(folder / "world.json").keys() >= {"picks", "presses", "collisions"}


def _is_assembly(path: Path) -> bool:
    from PIL import Image

    if not _is_plain_file(path):
        return False
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return picture.getpixel((0, 0)) == _ASSEMBLY_BACKGROUND_RGB
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
