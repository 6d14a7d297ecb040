"""`solve`: from photos to a layout, with no rig."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.linalg import lu_factor

from jigcell import matching, solver
from jigcell.app.advice import WRONG_CUTS, cut_fault, diagnose, overruled_hints
from jigcell.app.arrangement import LaidOut
from jigcell.app.box import NO_BOX, Box, locate_pieces
from jigcell.app.frontend import Frontend
from jigcell.app.solution import Solved, annotated_paths, write_annotated, write_assembled
from jigcell.app.stray_lid import other_than_lid, without_lids
from jigcell.config.errors import InputError
from jigcell.config.files import write_json
from jigcell.lid import Place, lid_layouts, piece_images, with_lid
from jigcell.options import Metric, Strategy
from jigcell.outputs import SOLVE
from jigcell.ownership import OutputFolder, temporary_folder, writing_to
from jigcell.solver.relearning import Attempt, solve_relearning
from jigcell.solver.sure_groups import sure_groups
from jigcell.vision.dataset import Detections, find_pieces
from jigcell.vision.files import list_photos

_MAX_BLAS_THREADS = 8
"""As many threads as matching uses."""
_BLAS_BUFFER_BYTES = 36 * 2**20
"""OpenBLAS allocates 32 MiB for each thread that is in it at one time. The rest is a margin."""


@dataclass(frozen=True)
class PhotosRead:
    detections: Detections
    skipped: list[str]
    """The warnings that name the files and pages that were not read."""
    wall_s: float
    box: Box = NO_BOX


def read_photos(paths: Sequence[Path], positions: Path | None, frontend: Frontend, box: Box = NO_BOX) -> PhotosRead:
    skipped: list[str] = []

    def warn(line: str) -> None:
        skipped.append(line)
        frontend.warn(line)

    _reserve_blas_buffers()
    started_s = time.perf_counter()
    files = other_than_lid(list_photos(paths, warn), box.lid) if box.lid else paths
    detections = find_pieces(files, positions, partial(frontend.progress, "Reading photos"), warn)
    detections, lid = without_lids(detections, box.lid, warn)
    return PhotosRead(detections, skipped, time.perf_counter() - started_s, replace(box, lid=lid))


def no_pieces(hint: str) -> InputError:
    return InputError(
        f"No pieces found. Lay them apart, wholly in view, on a plain background of another colour; {hint}."
    )


def solve(photos: PhotosRead, metric: Metric, strategy: Strategy, frontend: Frontend) -> Solved:
    """Match and solve, without writing anything."""
    detections, matcher = photos.detections, frontend.extensions.matcher
    if not detections.pieces:
        if fault := cut_fault(detections):
            nothing = solver.Solution((), 0.0, {}, np.zeros(0), (), (), (), ())
            timings_s = {"vision": photos.wall_s, "matching": 0.0, "solving": 0.0}
            return Solved(detections, (), nothing, (), [fault], photos.skipped, timings_s)
        raise no_pieces("with --out, annotated copies of the photos show what was seen")
    started_s = time.perf_counter()
    frontend.progress(f"Matching {len(detections.pieces)} pieces")
    matches = matching.match([each.piece for each in detections.pieces], metric, photos=detections.photo_numbers)
    lid, places = photos.box.lid, list[Place]()
    if lid:
        places = locate_pieces(lid.path.name, lid.image, matches, piece_images(detections), frontend)

    def attempt(built_in: matching.Matches) -> Attempt:
        scored, start = with_lid(matcher(built_in) if matcher else built_in, places), lid_layouts(places)
        return scored, solver.solve(scored, strategy, previous=start, hints=photos.box.hints, keep_guesses=False)

    matched_s = time.perf_counter()
    frontend.progress("Solving")
    matches, solution = solve_relearning(matches, attempt, metric, detections.photo_numbers)
    poses = [solver.optimize_poses(matches, layout) for layout in solution.layouts]
    timings_s = {"vision": photos.wall_s, "matching": matched_s - started_s, "solving": time.perf_counter() - matched_s}
    causes, groups = diagnose(detections, matches, solution, photos.box.hints), sure_groups(matches, solution)
    if notice := overruled_hints(solution, photos.box.hints):
        frontend.warn(notice)
    shown = () if WRONG_CUTS.intersection(causes) else groups.islands
    islands = [LaidOut(island, solver.optimize_poses(matches, island)) for island in shown]
    return Solved(
        detections,
        matches.pieces,
        solution,
        poses,
        causes,
        photos.skipped,
        timings_s,
        lid,
        places,
        groups.credible,
        islands,
    )


def solve_into(
    folder: Path,
    paths: Sequence[Path],
    positions: Path | None,
    metric: Metric,
    strategy: Strategy,
    frontend: Frontend,
    box: Box = NO_BOX,
) -> Solved:
    """Solve, and write the results. Earlier results are replaced only when all the new ones are ready."""
    results = OutputFolder(folder, SOLVE)
    with writing_to(folder):
        results.check(["solution.json", "assembled.png"])
        results.check_subfolders(SOLVE.patterns)
        with temporary_folder(folder) as staging, ThreadPoolExecutor(1) as background:
            photos = read_photos(paths, positions, frontend, box)
            detections = photos.detections
            inputs = [*detections.files, *filter(None, [positions]), *box.input_files]
            copies = [staging / name for name in annotated_paths(detections, results)]
            annotating = background.submit(write_annotated, copies, detections)  # Solving leaves a core idle.
            if not detections.pieces and not cut_fault(detections):
                annotating.result()
                raise no_pieces(_keep_annotated(results, staging, inputs))
            solved = solve(photos, metric, strategy, frontend)
            write_json(staging / "solution.json", solved.to_json())
            frontend.progress("Drawing")
            write_assembled(staging, solved)
            annotating.result()
            write_annotated(copies, detections, solved.pieces)
            results.replace_results(staging, inputs)
    return solved


def _keep_annotated(results: OutputFolder, staging: Path, inputs: list[Path]) -> str:
    """Keep the annotated photos, unless they would replace an earlier solution. Returns a hint for the user."""
    if results.owns("solution.json") and (results.path / "solution.json").exists():
        return f"the earlier results in {results.path} are unchanged, so give another --out to see what was found"
    results.replace_results(staging, inputs)
    return f"{results.path / 'annotated'} shows what was seen"


def _reserve_blas_buffers() -> None:
    """Make OpenBLAS allocate its buffers before the photos fill the memory.

    It allocates them on first use and keeps them. If that fails, it ends the process with no exception to report.
    """
    threads = min(os.cpu_count() or 1, _MAX_BLAS_THREADS)
    matrix = np.eye(500)
    with ThreadPoolExecutor(threads) as pool:
        # NumPy and SciPy each have their own copy of OpenBLAS.
        for work in (lambda _: matrix @ matrix, lambda _: lu_factor(matrix)):
            list(pool.map(np.linalg.norm, [matrix] * threads))  # Starts the threads, whose stacks take memory too.
            np.empty(threads * _BLAS_BUFFER_BYTES, np.uint8)  # Raises MemoryError if the buffers would not fit.
            list(pool.map(work, range(2 * threads)))
