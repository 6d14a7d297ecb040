"""Runs `jigcell solve` on the real photo sets, as they are and spoiled, and prints Markdown tables.

JIGCELL_DATA=... python benchmarks/photos.py [sets | missing | spoiled | frames]... [--only NAME]...
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from jigcell.sim.simulation import build_simulation, new_cuts
from jigcell.vision.files import list_photos, read_photo
from jigcell.vision.raster import Image, as_bgr
from jigcell.vision.segment import find_outlines

SETS = (
    *("backlit-20", "green-24", "black-48", "touching-48", "backs-49a", "backs-49b", "backs-49a+backs-49b"),
    *("backs-208", "card-324", "white-1000", "backs-1008", "tray-24", "mat-24", "table-54", "survey"),
    *("floor-48", "paper-49", "lid-100", "fronts-208", "owl-300", "butterfly-513", "fronts-1008"),
)
SPOILED_SETS = ("backlit-20", "green-24", "black-48", "touching-48", "backs-49a")


def data() -> Path:
    return Path(os.environ.get("JIGCELL_DATA") or sys.exit("Set JIGCELL_DATA to the folder of real photos."))


def solve(out: Path, *args: Path | str) -> tuple[dict[str, Any], str]:
    """The solution, and the table entries for wall time, CPU time and the largest process's memory."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "jigcell.cli", "solve", *map(str, args), "--out", str(out)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    entries = f"{time.perf_counter() - started:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss // 1024}"
    if not (out / "solution.json").exists():
        return {"status": f"exit {process.returncode}", "pieces": []}, entries
    return json.loads((out / "solution.json").read_text()), entries


def grade(out: Path, *sets: Path) -> str:
    command = [str(word) for word in (sys.executable, data() / "score", "solution", out, *sets)]
    verdict = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return verdict.partition(": ")[2] if len(sets) == 1 else verdict


def whole_sets(scratch: Path, only: list[str]) -> Iterator[str]:
    yield "| Set | Graded | Status | Wall s | CPU s | MB | Decoding alone, CPU s |\n|---|---|---|---|---|---|---|"
    for name in only or SETS:
        sets = [data() / "puzzles" / part for part in name.split("+")]
        images, positions = [folder / "images" for folder in sets], sets[0] / "positions.csv"
        solution, cost = solve(scratch, *images, *(["--positions", str(positions)] if positions.exists() else []))
        graded = f"{len(solution['pieces'])} found" if positions.exists() else grade(scratch, *sets)
        started = time.process_time()
        for path in list_photos(images):
            read_photo(path)
        yield f"| {name} | {graded} | {solution['status']} | {cost} | {time.process_time() - started:.1f} |"


def missing(scratch: Path, only: list[str]) -> Iterator[str]:
    """Paints five random pieces out with the colour round them."""
    yield "| Set | Seed | Graded | Holes named | In doubt |\n|---|---|---|---|---|"
    for name, seed in ((name, seed) for name in only or ["backs-208"] for seed in range(3)):
        folder = data() / "puzzles" / name
        truth = json.loads((folder / "truth.json").read_text())
        gone = [truth["pieces"][k] for k in np.random.default_rng(seed).choice(len(truth["pieces"]), 5, replace=False)]
        truth["pieces"] = [piece for piece in truth["pieces"] if piece not in gone]
        copy = scratch / f"{name}-{seed}"
        (copy / "images").mkdir(parents=True)
        (copy / "truth.json").write_text(json.dumps(truth))
        for path in list_photos([folder / "images"]):
            spots = [(piece["x"], piece["y"]) for piece in gone if piece["image"] == path.name]
            cv2.imwrite(str(copy / "images" / path.name), painted_out(read_photo(path), spots))
        solution, _ = solve(scratch, copy / "images")
        holes = {(hole["row"], hole["col"]) for hole in solution["holes"]}
        slots, rows, cols, named = {(piece["row"], piece["col"]) for piece in gone}, truth["rows"], truth["cols"], 0
        for _ in range(4):
            slots, rows, cols = {(col, rows - 1 - row) for row, col in slots}, cols, rows
            named = max(named, len(slots & holes))
        doubts = len(solution["doubtful"])
        yield f"| {name} | {seed} | {grade(scratch, copy)} | {named} right of {len(holes)} | {doubts} |"


def painted_out(image: Image, spots: list[tuple[float, float]]) -> Image:
    mask = np.zeros(image.shape[:2], np.uint8)
    for outline in find_outlines(image):
        ring = outline.points_px.astype(np.int32)
        if any(cv2.pointPolygonTest(cv2.convexHull(ring), spot, False) > 0 for spot in spots):
            cv2.polylines(cv2.fillPoly(mask, [ring], 1), [ring], True, 1, 15)
    return np.asarray(cv2.inpaint(image, mask, 3, cv2.INPAINT_TELEA), np.uint8)


def lit(image: Image, light: np.ndarray) -> Image:
    return np.asarray((image * light[..., None]).clip(0, 255), np.uint8)


def side_light(image: Image) -> Image:
    return lit(image, np.linspace(1, 0.35, image.shape[1], dtype=np.float32))


def shaded(image: Image) -> Image:
    """As by the photographer's arm."""
    shade = cv2.ellipse(np.ones((200, 200), np.float32), (110, 190), (35, 130), 20, 0, 360, 0.55, -1)
    return lit(image, cv2.resize(cv2.GaussianBlur(shade, (0, 0), 4), image.shape[1::-1]))


def dusty(image: Image) -> Image:
    rng = np.random.default_rng(0)
    for start in rng.integers(0, image.shape[1::-1], (image.size // 30_000, 2)):
        cv2.line(image, start.tolist(), (start + rng.integers(-12, 13, 2)).tolist(), (190,) * 3, 1, cv2.LINE_AA)
    return image


def cluttered(image: Image) -> Image:
    """Adds a table with things on it, below and to the right, so that the pieces stay where they were."""
    height, width = image.shape[:2]
    table = cv2.copyMakeBorder(image, 0, 600, 0, 600, cv2.BORDER_CONSTANT, value=(90, 150, 200))
    cv2.circle(table, (width + 300, 250), 130, (240, 240, 240), -1)
    cv2.line(table, (100, height + 200), (width, height + 330), (30, 30, 180), 40)
    cv2.putText(table, "TEA", (100, height + 540), cv2.FONT_HERSHEY_SIMPLEX, 7, (20, 20, 20), 25)
    return np.asarray(table, np.uint8)


def tilt(height: int, width: int) -> np.ndarray:
    """Makes the far edge 4% shorter."""
    to_middle = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
    return np.asarray(np.linalg.inv(to_middle) @ [[1, 0, 0], [0, 1, 0], [0, 0.04 / height, 1.02]] @ to_middle)


def tilted(image: Image) -> Image:
    warped = cv2.warpPerspective(image, tilt(*image.shape[:2]), image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)


MOVES: dict[str, Callable[[int, int], np.ndarray]] = {
    "half size": lambda height, width: np.diag([0.5, 0.5, 1]),
    "slight tilt": tilt,
}
"""Where the spoilers that move pieces put them."""
SPOILERS: dict[str, Callable[[Image], Any]] = {
    "JPEG quality 25": lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 25])[1], 1),
    "half size": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "blur of 2.5 px": lambda image: cv2.GaussianBlur(image, (0, 0), 2.5),
    "noise of 12 levels": lambda image: cv2.add(
        image, 12 * np.random.default_rng(0).standard_normal(image.shape, np.float32), dtype=cv2.CV_8U
    ),
    "negative": lambda image: 255 - image,
    "a quarter of the light": lambda image: image // 4,
    "light from one side": side_light,
    "an arm's shadow": shaded,
    "dust": dusty,
    "table and clutter": cluttered,
    "slight tilt": tilted,
}


def spoiled(scratch: Path, only: list[str]) -> Iterator[str]:
    """Each entry has the pieces in place; * marks a result not reported as complete."""
    names = [name for name in only if name not in SPOILERS] or SPOILED_SETS
    yield f"| Spoiled by | {' | '.join(names)} |\n|---|{'---|' * len(names)}"
    for title in [title for title in only if title in SPOILERS] or SPOILERS:
        entries = []
        for name in names:
            folder, copy = data() / "puzzles" / name, scratch / f"{name} {title}"
            (copy / "images").mkdir(parents=True)
            truth = json.loads((folder / "truth.json").read_text())
            for path in list_photos([folder / "images"]):
                image = as_bgr(read_photo(path)).copy()
                (copy / "images" / path.name).write_bytes(cv2.imencode(".bmp", SPOILERS[title](image))[1].tobytes())
                for piece in (piece for piece in truth["pieces"] if title in MOVES and piece["image"] == path.name):
                    x, y, weight = MOVES[title](*image.shape[:2]) @ (piece["x"], piece["y"], 1)
                    piece["x"], piece["y"] = x / weight, y / weight
            (copy / "truth.json").write_text(json.dumps(truth))
            solution, _ = solve(copy, copy / "images")
            graded = grade(copy, copy).split("found, ")[-1].replace(" in place", "")
            entries.append(graded + "*" * (solution["status"] != "complete"))
        yield f"| {title} | {' | '.join(entries)} |"


def frames(scratch: Path, only: list[str]) -> Iterator[str]:
    """The robot cell's own call, beside Otsu's threshold and whole-pixel contours."""
    yield "| Simulated frame | Outlines | CPU ms | Threshold alone, CPU ms |\n|---|---|---|---|"
    cv2.setNumThreads(1)
    for fixed in (False, True):
        simulation = build_simulation(new_cuts([(4, 6)], 1), 1, fixed_camera=fixed)
        if not fixed:
            middle = np.mean([body.position for body in simulation.bodies])
            simulation.camera.offset_mm = complex(middle - simulation.mechanism.position)
        image = simulation.camera.render()
        times_ms = []
        for call in (find_outlines, thresholded):
            started = time.process_time()
            for _ in range(20):
                call(image)
            times_ms.append(f"{50 * (time.process_time() - started):.0f}")
        yield f"| {image.shape[1]} x {image.shape[0]} | {len(find_outlines(image))} | {' | '.join(times_ms)} |"


def thresholded(image: Image) -> object:
    return cv2.findContours(cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)[1], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)


def main() -> None:
    tables = {"sets": whole_sets, "missing": missing, "spoiled": spoiled, "frames": frames}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--only", action="append", default=[], help="a set, or a way of spoiling")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the photos and results")
    args = parser.parse_args()
    if unknown := set(args.tables) - set(tables):
        parser.error(f"no table is called {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        for table in args.tables or tables:
            for line in tables[table](args.keep or Path(scratch), args.only):
                print(line, flush=True)
            print()


if __name__ == "__main__":
    main()
