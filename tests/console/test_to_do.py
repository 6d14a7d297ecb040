"""Where the to-do list says that a gap is, and how the map marks it."""

import re
from dataclasses import replace

import numpy as np
import pytest

from jigcell.cell import RunState, read_journal
from jigcell.cell.places import row_and_column, slot_position
from jigcell.console.report import write_report
from jigcell.geometry import Pose
from tests.cell.blind_arm import assemble_blind
from tests.cells import PITCH_MM, world_of
from tests.console.canvas import MapText

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def gapped(tmp_path_factory):
    """A 3x4 puzzle that lacks one piece of its border."""
    world = world_of((3, 4))
    world.table.bodies[:] = [body for body in world.table.bodies if (body.row, body.col) != (0, 1)]
    return assemble_blind(world, tmp_path_factory.mktemp("gapped"))


def counted_from_top_left(point, others, pitch):
    """The row and column of a point of a grid that is drawn with y down."""
    offset = (point - complex(min(at.real for at in others), min(at.imag for at in others))) / pitch
    return round(offset.imag) + 1, round(offset.real) + 1


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turn", [1, 1j, -1, -1j])
def test_rows_and_columns_count_from_one_as_the_map_draws_them(gapped, turn, mirrored):
    run_state = RunState.of(read_journal(gapped.folder))
    plan, motion = run_state.plan, Pose(0j, turn)
    run_state.plan, run_state.mirrored = replace(plan, sites=(motion.after(plan.sites[0]),)), mirrored
    on_table = {slot: motion(run_state.inventory.poses[each.piece].position) for slot, each in plan.at.items()}
    drawn = {slot: at if mirrored else at.conjugate() for slot, at in on_table.items()}
    for slot, at in drawn.items():
        assert row_and_column(run_state, slot) == counted_from_top_left(at, drawn.values(), PITCH_MM)


def test_a_slot_is_located_where_its_own_piece_would_lie(gapped):
    run_state = RunState.of(read_journal(gapped.folder))
    inventory, placed = run_state.inventory, set(run_state.inventory.placed)
    for piece, slot in run_state.plan.slot_of.items():
        middle = inventory.poses[piece](inventory.shapes[piece].outline[list(run_state.corners[piece])].mean())
        for others, within_mm in ((placed - {piece}, 2), (set(), 3)):
            inventory.placed = others
            assert abs(slot_position(run_state, slot) - middle) < within_mm


def test_the_report_numbers_a_gap_on_the_map_in_the_row_and_column_that_it_states(gapped, page):
    text = MapText(page)
    page.goto(write_report(gapped.folder, read_journal(gapped.folder), None).as_uri())
    item = page.locator("#to-do li").nth(1)
    expect(item).to_contain_text("2There is no piece for row")
    stated = tuple(map(int, re.search(r"row (\d), column (\d)", item.inner_text()).groups()))
    item.get_by_role("button", name="Show item 2 on the map").click()
    expect(page.locator("#map")).to_be_in_viewport()
    page.locator("#map").press("0")
    page.evaluate("() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    pieces = np.array([text.piece_number(piece) for piece in range(11)])
    pitch = np.median(np.sort(abs(pieces - pieces[:, None]))[:, 1])
    ring = text.to_do_number(2) - (0.385 * pitch + 4) * (1 - 1j)  # The number stands at its ring's top right.
    assert counted_from_top_left(ring, pieces, pitch) == stated
    assert abs(pieces - ring).min() > 0.7 * pitch
