"""`jigcell solve`: from photos to a layout, with no rig."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NoReturn

import typer

from jigcell.cli.folders import OutOption, output_folder
from jigcell.cli.terminal import Exit, complain, progress, say
from jigcell.config.errors import InputError
from jigcell.options import Metric, Strategy
from jigcell.outputs import SOLVE
from jigcell.ownership import HIDDEN_PREFIX, OutputFolder


def solve(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Photos or scans, or folders of them.", readable=False)
    ],
    out: OutOption = None,
    metric: Annotated[
        Metric, typer.Option(help="How joins are scored; auto weighs the others by what the photos show.")
    ] = Metric.AUTO,
    strategy: Annotated[
        Strategy, typer.Option(help="How the layout is searched for; rows and inward are greedy baselines.")
    ] = Strategy.BEAM,
    positions: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Merge a moving camera's overlapping photos. Columns: image,x_mm,y_mm."),
    ] = None,
) -> None:
    """Solve a puzzle from photos of its pieces, laid apart on a plain background.

    Writes solution.json, assembled.png and an annotated copy of each photo.
    Exits 1 if pieces are missing or left over, or any place is in doubt.
    """
    from jigcell import matching, solver
    from jigcell.cli.memory import reserve_blas_buffers
    from jigcell.cli.solve_pictures import annotated_paths, write_annotated, write_assembled
    from jigcell.cli.solve_report import Solved, summary, write_solution
    from jigcell.vision.dataset import find_pieces

    reserve_blas_buffers()
    folder = output_folder(out, "solve")
    results = OutputFolder(folder, SOLVE)
    try:
        results.check(["solution.json", "assembled.png"])
        results.check_subfolders(SOLVE.patterns)
        # The earlier results are replaced only when all the new ones are ready.
        with (
            TemporaryDirectory(prefix=HIDDEN_PREFIX, dir=folder) as temporary,
            progress() as report,
            ThreadPoolExecutor(1) as aside,
        ):
            staging = Path(temporary)
            started = time.perf_counter()
            detections = find_pieces(
                paths, positions, lambda done, total: report("Reading photos", done, total), complain
            )
            inputs = [*detections.files, *filter(None, [positions])]
            copies = [staging / name for name in annotated_paths(detections, results)]
            annotating = aside.submit(write_annotated, copies, detections)  # Solving leaves a core idle.
            if not detections.pieces:
                annotating.result()
                _refuse_empty_photos(results, staging, inputs)
            seen = time.perf_counter()
            report(f"Matching {len(detections.pieces)} pieces", 0, 0)
            matches = matching.match(
                [sighting.piece for sighting in detections.pieces], metric, photos=detections.photo_numbers
            )
            matched = time.perf_counter()
            report("Solving", 0, 0)
            solution = solver.solve(matches, strategy)
            motions = [solver.optimize_poses(matches, layout) for layout in solution.layouts]
            timings_s = {"vision": seen - started, "matching": matched - seen, "solving": time.perf_counter() - matched}
            causes = solver.likely_causes(matches, solution, detections.photo_numbers)
            solved = Solved(detections, matches.pieces, solution, motions, causes)
            write_solution(staging / "solution.json", solved, timings_s)
            report("Drawing", 0, 0)
            write_assembled(staging, solved)
            annotating.result()
            write_annotated(copies, detections, matches.pieces)
            results.replace_results(staging, inputs)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Give another folder with --out.") from None
    for line in summary(solved, folder):
        say(line)
    raise typer.Exit(Exit.DONE if solution.complete else Exit.INCOMPLETE)


def _refuse_empty_photos(results: OutputFolder, staging: Path, inputs: list[Path]) -> NoReturn:
    """The annotated photos show what went wrong. They are kept unless that would cost an earlier solution."""
    if results.owns("solution.json") and (results.path / "solution.json").exists():
        hint = f"the earlier results in {results.path} are unchanged, so give another --out to see what was found"
    else:
        results.replace_results(staging, inputs)
        hint = f"{results.path / 'annotated'} shows what was seen"
    raise InputError(
        f"No pieces found. Lay them apart, wholly in view, on a plain background of another colour; {hint}."
    )
