"""`plan`: whether a boxed puzzle fits a rig, and what would if it does not."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import oslex

from jigcell.app.options import MAX_SIDE_MM, width_and_depth
from jigcell.calibration import load_calibration
from jigcell.capacity import Estimate, Puzzle, estimate, proposed_rig
from jigcell.capacity.duration import VACUUM_S, duration
from jigcell.config import InputError, Rig, load_rig
from jigcell.config.table import Area

MIN_PIECES, MAX_PIECES = 4, 10_000
_PITCH_MM = (8, 200)
"""Beyond these, a figure has the wrong unit."""
_CUPS_PER_PITCH = 2.3
"""A smaller piece has no flat place that is sure to take the cup. Assumed."""
_FIELD_PER_PITCH = 2.1
"""A picture must show the largest piece whole, with room to spare. Assumed."""
_TRAVEL_STEP_MM, _MAP_COLUMNS, _MAX_MAP_ROWS = 10, 56, 28


@dataclass(frozen=True)
class TablePlan:
    fits: bool
    loads: int
    machine_time_s: float
    """These two are 0 if it does not fit."""
    text: str
    """What the command prints."""


def plan(rig_file: Path, pieces: int, size: str) -> TablePlan:
    if not MIN_PIECES <= pieces <= MAX_PIECES:
        raise InputError(f"--pieces {pieces} is out of range. Give {MIN_PIECES} to {MAX_PIECES}.")
    size_mm, rig = width_and_depth(size, "--puzzle", "490x360"), load_rig(rig_file)
    puzzle = Puzzle(pieces, size_mm, rig.pieces.thickness_mm)
    if not _PITCH_MM[0] <= puzzle.pitch_mm <= _PITCH_MM[1]:
        raise InputError(
            f"{pieces} pieces in {size_mm[0]:g} x {size_mm[1]:g} mm would be {puzzle.pitch_mm:.1f} mm each. Give the "
            "finished puzzle's size in millimetres: a box's 49 x 36 cm is 490x360."
        )
    if unsuitable := _why_unsuitable(rig, puzzle.pitch_mm):
        return TablePlan(False, 0, 0.0, f"It does not fit. {unsuitable}")
    run = estimate(rig, puzzle)
    if run.shortfall:
        lines = [f"It does not fit the table as it is. {run.shortfall}", *_advice(rig, puzzle)]
        return TablePlan(False, 0, 0.0, "\n".join(lines))
    time = duration(rig, run, _vacuum_s(rig, rig_file))
    flag = " --loads" if run.stacked else ""
    lines = [
        f"It fits, in {_loads(run)}. It takes about {_hours(time.total_s)} of machine time.",
        *_instructions(run, time.loading_s),
        *_drawing(rig, puzzle),
        f"Next: jigcell run {oslex.quote(rig_file)} --pieces {pieces}{flag}",
    ]
    return TablePlan(True, len(run.load_sizes), round(time.total_s), "\n".join(lines))


def _why_unsuitable(rig: Rig, pitch_mm: float) -> str:
    """Why the cup or the camera cannot take pieces of that size. Empty if they can."""
    if pitch_mm < _CUPS_PER_PITCH * rig.nozzle.cup_diameter_mm:
        cup_mm = math.floor(pitch_mm / _CUPS_PER_PITCH)
        return f"Pieces of {pitch_mm:.0f} mm are too small for the cup. One of {cup_mm} mm or less would hold them."
    field_mm, needed_mm = min(rig.camera.resolution_px) / rig.camera.px_per_mm, _FIELD_PER_PITCH * pitch_mm
    if field_mm < needed_mm:
        return f"The camera sees {field_mm:.0f} mm, and pieces of {pitch_mm:.0f} mm need {needed_mm:.0f}. Raise it."
    return ""


def _vacuum_s(rig: Rig, rig_file: Path) -> float:
    with suppress(InputError):  # A rig can be planned before it is calibrated.
        calibration = load_calibration(rig_file.parent / rig.calibration, rig)
        return (calibration.grip_s + calibration.release_s) / 2
    return VACUUM_S


def _loads(run: Estimate) -> str:
    return "1 load" if len(run.load_sizes) == 1 else f"{len(run.load_sizes)} loads"


def _hours(seconds: float) -> str:
    minutes = max(round(seconds / 60), 1)
    return f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} hours"


def _instructions(run: Estimate, loading_s: float) -> Iterator[str]:
    first, *others = run.load_sizes
    if not run.stacked:
        yield "Spread all the pieces in the supply, face up and apart."
        return
    how_many = f"about {first}" if others else f"all {first}"
    yield f"Spread {how_many} pieces over the supply and the assembly area, face up and apart."
    yield f"The cell clears the assembly area onto stacks of up to {run.stack_limit}."
    if others:
        yield f"It then asks for the rest, about {run.assembly_spots} at a time."
        yield f"You can leave after about {_hours(loading_s)}, plus your own time for spreading."


def _fitting(rig: Rig, puzzle: Puzzle) -> Rig | None:
    """The rig as it is or with another table, whichever takes the puzzle."""
    return next(
        (each for each in (rig, proposed_rig(rig, puzzle)) if each and not estimate(each, puzzle).shortfall), None
    )


def _advice(rig: Rig, puzzle: Puzzle) -> Iterator[str]:
    if better := _fitting(rig, puzzle):
        yield f"It would fit this machine, in {_loads(estimate(better, puzzle))}, with the table laid out like this:"
        yield from _drawing(better, puzzle)
        yield "Check that the nozzle is free to go there, write this in the rig file, and run jigcell calibrate:"
        yield from _as_yaml(better, rig)
        return
    yield from _drawing(rig, None)
    shares = (share / 100 for share in range(95, 0, -5))
    smaller = (
        Puzzle(round(puzzle.pieces * s * s), (puzzle.size_mm[0] * s, puzzle.size_mm[1] * s), puzzle.thickness_mm)
        for s in shares
    )
    if found := next((p for p in takewhile(lambda p: p.pieces >= MIN_PIECES, smaller) if _fitting(rig, p)), None):
        size = "{:.0f} x {:.0f}".format(*found.size_mm)
        yield f"This machine could take about {found.pieces} pieces of that size: a puzzle of {size} mm."
    if travel_mm := _least_travel_mm(rig, puzzle):
        yield f"This puzzle needs a gantry whose nozzle reaches about {travel_mm} x {travel_mm} mm."


def _least_travel_mm(rig: Rig, puzzle: Puzzle) -> int | None:
    if rig.arm.workspace.ring:
        return None
    settings, start_mm = rig.model_dump(), _TRAVEL_STEP_MM * math.ceil(max(puzzle.size_mm) / _TRAVEL_STEP_MM)
    for side_mm in takewhile(lambda side: side <= MAX_SIDE_MM, count(start_mm, _TRAVEL_STEP_MM)):
        settings["arm"]["workspace"] |= {"x_mm": (0, side_mm), "y_mm": (0, side_mm)}
        if (better := proposed_rig(Rig.model_validate(settings), puzzle)) and not estimate(better, puzzle).shortfall:
            return side_mm
    return None


def _as_yaml(rig: Rig, old: Rig) -> Iterator[str]:
    def area(each: Area) -> str:
        return "{{x_mm: [{:g}, {:g}], y_mm: [{:g}, {:g}]}}".format(*each.x_mm, *each.y_mm)

    if rig.arm.safe_z_mm != old.arm.safe_z_mm:
        yield from ("arm:", f"  safe_z_mm: {rig.arm.safe_z_mm:g}")
    yield from (
        "table:",
        f"  z_mm: {rig.table.z_mm:g}",
        "  supply:",
        *(f"    - {area(each)}" for each in rig.table.supply),
    )
    yield f"  assembly: {area(rig.table.assembly)}"
    yield f"  fiducials_mm: [{', '.join(f'[{x:g}, {y:g}]' for x, y in rig.table.fiducials_mm)}]"


def _drawing(rig: Rig, puzzle: Puzzle | None) -> Iterator[str]:
    """The workspace from above, in characters, which are about twice as high as they are wide."""
    (left, right), (bottom, top), table = rig.arm.workspace.x_mm, rig.arm.workspace.y_mm, rig.table
    step_mm = max((right - left) / _MAP_COLUMNS, (top - bottom) / _MAX_MAP_ROWS / 2)
    columns, rows = max(round((right - left) / step_mm), 1), max(round((top - bottom) / step_mm / 2), 1)
    layers = [*((".", area) for area in table.supply), ("-", table.assembly)]
    if puzzle:
        wide = table.assembly.size_mm[0] > table.assembly.size_mm[1]
        (x, y), (width, depth) = table.assembly.centre_mm, sorted(puzzle.size_mm, reverse=wide)
        layers.append(("#", Area(x_mm=(x - width / 2, x + width / 2), y_mm=(y - depth / 2, y + depth / 2))))

    def cell(x_mm: float, y_mm: float) -> tuple[int, int]:
        return int((top - y_mm) / (top - bottom) * rows), int((x_mm - left) / (right - left) * columns)

    def mark(row: int, column: int) -> str:
        x_mm, y_mm = left + (column + 0.5) / columns * (right - left), top - (row + 0.5) / rows * (top - bottom)
        if (row, column) in (cell(*at) for at in table.fiducials_mm):
            return "F"
        inside = (sign for sign, a in layers[::-1] if a.x_mm[0] <= x_mm < a.x_mm[1] and a.y_mm[0] <= y_mm < a.y_mm[1])
        return next(inside, " ")

    yield f"+{'=' * columns}+ y {top:g}"
    yield from (f"|{''.join(mark(row, column) for column in range(columns))}|" for row in range(rows))
    yield f"+{'=' * columns}+ y {bottom:g}"
    yield f"x {left:g}".ljust(columns + 2 - len(f"x {right:g}")) + f"x {right:g}"
    yield f". supply   - assembly area   {'# finished puzzle   ' * bool(puzzle)}F fiducial"
