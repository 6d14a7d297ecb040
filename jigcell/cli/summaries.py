"""The closing summaries that commands print."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

import oslex

from jigcell.app.advice import OVERLAP
from jigcell.app.results import RunResult, SimulationResult
from jigcell.app.solution import Solved
from jigcell.cli.errors import exiting_on_error
from jigcell.cli.frontend import Terminal
from jigcell.cli.terminal import complain, exit_with, say
from jigcell.console.report import REPORT
from jigcell.solver import Slot
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import HARMLESS, Reason

_MAX_TO_DO, _MAX_NAMED = 12, 8
"""Chosen to keep a summary on one screen. The JSON files have the whole lists."""


def run_and_exit(work: Callable[[Terminal], RunResult]) -> NoReturn:
    """Do a run with its progress shown, print how it ended, and exit with its status once its page is done with."""
    with Terminal() as terminal, exiting_on_error():
        try:
            run = work(terminal)
        finally:
            terminal.end_progress()
        _print_summary(run, terminal.page_options)
    exit_with(run.status)


def _print_summary(run: RunResult, page_options: str) -> None:
    summary, folder = run.summary, run.folder
    if isinstance(run, SimulationResult):
        say(
            f"The simulator finds {run.joins_made} of {run.joins} joins made, "
            f"after {run.world['picks']} picks and {run.world['collisions']} collisions."
        )
    verdicts, faults, to_do = summary["verdicts"], summary["faults"], summary["to_do"]
    sizes = " and ".join(f"{puzzle['rows']} x {puzzle['cols']}" for puzzle in summary["puzzles"])
    minutes = summary["machine_time_s"] / 60
    say(
        f"{summary['status'].capitalize()}: {summary['placed']} of {summary['pieces']} pieces placed"
        f"{f' ({sizes})' if sizes else ''}, in {minutes:.1f} minutes of {'work' if run.guided else 'machine time'}."
    )
    if not run.guided:
        say(
            f"Verdicts: {', '.join(f'{count} {name}' for name, count in verdicts.items())}; "
            f"{summary['withdrawn']} withdrawn. Frame rounds: {summary['frame_rounds']}."
        )
    if faults:
        say(f"Faults: {', '.join(f'{name} {count}' for name, count in faults.items())}.")
    orders = summary["orders"]
    by_operator = not run.guided and orders["marks"] + orders["skips"] > 0
    if by_operator:
        given = f"{_count(orders['marks'], 'mark')} and {_count(orders['skips'], 'skip')}"
        say(f"The operator gave {given}; {orders['undone']} undone.")
    for number, line in enumerate(to_do[:_MAX_TO_DO], 1):
        say(f"{number}. {line}" if summary["status"] == "incomplete" else f"- {line}")
    if len(to_do) > _MAX_TO_DO:
        say(f"And {len(to_do) - _MAX_TO_DO} more, in summary.json.")
    if summary["status"] == "complete":
        say(f"Results are in {folder}; open {REPORT} there.")
    else:
        say(f"Then go on with: jigcell resume {oslex.quote(folder)}{page_options or ' --console' * by_operator}")
    if run.status != summary["status"]:
        complain("The cell believes the puzzle complete, but the simulator does not agree.")


def solve_summary(solved: Solved, folder: Path) -> Iterator[str]:
    yield from _photo_lines(solved.detections)
    yield from (note["text"] for note in solved.explanations if note["kind"] == OVERLAP)
    yield from _result_lines(solved)
    yield from (f"Likely cause: {cause['text']}" for cause in solved.explanations if cause["kind"] != OVERLAP)
    yield f"See assembled.png, solution.json and annotated/ in {folder}"


def _result_lines(solved: Solved) -> Iterator[str]:
    """What assembled.png shows. A layout that is mostly in doubt is not described, since even its size is a guess."""
    solution, pieces = solved.solution, solved.detections.pieces
    grids = " and ".join(f"{solution.layouts[n].rows} x {solution.layouts[n].cols}" for n in solved.credible)
    if solution.complete:
        yield f"Complete: all {len(pieces)} pieces placed, {grids}."
        return
    placed = {number for number, place in solved.places().items() if place.puzzle in solved.credible}
    on_islands = {number for island in solved.islands for number in island.poses}
    loose = sorted(set(range(len(pieces))) - placed - on_islands)
    yield (
        f"Incomplete: {len(placed)} of {len(pieces)} pieces placed, {grids}."
        if grids
        else "Incomplete: no sure layout."
    )

    def named(place: Slot) -> str:
        """Counted from 1, as assembled.png shows it."""
        puzzle = f"puzzle {place.puzzle + 1} " if len(solution.layouts) > 1 else ""
        return f"{puzzle}row {place.row + 1} column {place.col + 1}"

    if on_islands:
        largest = f", the largest of {len(solved.islands[0].poses)}" if len(solved.islands) > 1 else ""
        yield f"Joined, but not placed: {len(on_islands)} pieces in {_count(len(solved.islands), 'island')}{largest}."
    for title, noun, names in (
        ("Holes", "slot", [named(place) for place in solution.holes if place.puzzle in solved.credible]),
        ("In doubt", "piece", [named(place) for place in solution.doubtful if place.puzzle in solved.credible]),
        ("Set aside", "piece", [f"piece {number} in {pieces[number].image}" for number in loose]),
    ):
        if names:
            yield _listed(title, names) if len(names) <= _MAX_NAMED else f"{title}: {_count(len(names), noun)}."


def _photo_lines(detections: Detections) -> Iterator[str]:
    yield f"Found {_count(len(detections.pieces), 'piece')} in {_count(len(detections.photos), 'photo')}."
    if detections.repeats:
        yield _listed("Given twice, used once", [f"{copy} is {first}" for copy, first in detections.repeats])
    for title, names in (
        ("Tilt removed by markers", [photo.name for photo in detections.photos if photo.levelled]),
        ("Touching, and split", [f"piece {n}" for n, seen in enumerate(detections.pieces) if seen.split]),
        ("Clipped by the frame, but used", [f"piece {n}" for n, seen in enumerate(detections.pieces) if seen.clipped]),
        (
            "No pieces in",
            [p.name for p in detections.photos if not p.detections and not {r.reason for r in p.rejects} & HARMLESS],
        ),
    ):
        if names:
            yield _listed(title, names)
    for reason in (Reason.CUT_OFF, Reason.CLUMP):
        counts = Counter(
            photo.name for photo in detections.photos for reject in photo.rejects if reject.reason is reason
        )
        if counts:
            yield _listed(f"Left out, {reason}", [f"{count} in {name}" for name, count in counts.items()])
    rejects = [reject.reason for photo in detections.photos for reject in photo.rejects]
    if others := sum(reason in (Reason.SMALL, Reason.LARGE, Reason.SHAPE) for reason in rejects):
        yield f"Left out {_count(others, 'thing')} without a piece's size or shape."


def _listed(title: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return f"{title}: {', '.join(names[:_MAX_NAMED])}{more}."


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
