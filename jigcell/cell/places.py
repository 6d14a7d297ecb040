"""Where a slot of the plan is, for a person: its row and column as the map draws them, and its place on the table."""

import numpy as np

from jigcell.cell.run_state import RunState
from jigcell.solver import Placement, Slot

_FITTED_PIECES = 8
"""A slot is located from so many of the nearest placed pieces, since a built section creeps and bends. Assumed."""
_CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
"""A slot's corners, as column + i row from its middle, beginning where its top side does."""


def row_and_column(run_state: RunState, slot: Slot) -> tuple[int, int]:
    """Counted from 1, from the puzzle's top left on the map. The map has y up, unless the table is mirrored."""
    plan = run_state.plan
    (rows, cols), turn = plan.sizes[slot.puzzle], plan.sites[slot.puzzle].turn
    quarter_turn = 1j ** round(float(np.angle(turn)) / (np.pi / 2))
    half = complex(cols - 1, rows - 1) / 2
    offset, extent = quarter_turn * (complex(slot.col, slot.row) - half), quarter_turn * half
    down = offset.imag if run_state.mirrored else -offset.imag
    return round(down + abs(extent.imag)) + 1, round(offset.real + abs(extent.real)) + 1


def slot_position(run_state: RunState, slot: Slot) -> complex:
    """The slot's middle, by an affine fit to the placed pieces' corners; with none placed, by the puzzle's site."""
    plan, middle = run_state.plan, complex(slot.col, slot.row)
    layout, staying = plan.layouts[slot.puzzle], run_state.inventory.placed - run_state.to_remove
    placed = [each for each in layout.placements if each.piece in staying]
    if nearest := sorted(placed, key=lambda each: abs(complex(each.col, each.row) - middle))[:_FITTED_PIECES]:
        grid = np.concatenate([complex(each.col, each.row) - middle + _CORNERS for each in nearest])
        table = [run_state.inventory.poses[p.piece](corner) for p in nearest for corner in _corners(run_state, p)]
        terms = np.column_stack([np.ones(len(grid)), grid.real, grid.imag])
        return complex(np.linalg.lstsq(terms, np.array(table))[0][0])
    corners = np.array([_corners(run_state, each) for each in layout.placements or [Placement(0, 0, 0, 0)]])
    width_mm, height_mm = np.abs(np.diff(corners[:, :3])).mean(axis=0)
    offset = middle - complex(layout.cols - 1, layout.rows - 1) / 2
    return complex(plan.sites[slot.puzzle](complex(width_mm * offset.real, height_mm * offset.imag)))


def _corners(run_state: RunState, placement: Placement) -> list[complex]:
    """In the piece's own coordinates, and in the order of `_CORNERS`."""
    outline, corners = run_state.inventory.shapes[placement.piece].outline, run_state.corners[placement.piece]
    return [complex(outline[corners[placement.side(way) % 4]]) for way in range(4)]
