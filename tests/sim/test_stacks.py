"""Stacks in the simulator, and the owner who spreads the loads."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import shapely

from jigcell.config import InputError
from jigcell.geometry import Pose
from jigcell.sim.persistence import load_world, save_state, save_world
from jigcell.sim.scenario import Scenario
from jigcell.sim.simulation import build_simulation, new_cuts
from jigcell.sim.world_file import WorldFile


def stacked(height, **physics):
    """A table with one stack at the origin, and a spare piece."""
    world = build_simulation(new_cuts([(2, 3)], 1), 1, physics=replace(WorldFile().physics(1), **physics))
    world.table.bodies.clear()
    for body in world.bodies[:height]:
        body.place(Pose(0j, body.turn), 0)
        world.table.lay(body, world.table.landing(body))
    return world.table, world.bodies[:height], world.bodies[-1]


def test_pieces_that_are_centred_make_a_stack():
    assert [body.level for body in stacked(4)[1]] == [0, 1, 2, 3]


def test_an_overhanging_piece_tips_off_a_stack():
    table, stack, spare = stacked(3)
    spare.place(Pose(3j), 0)
    assert (table.landing(spare).level, table.landing(spare).pose.position) == (3, 3j)
    spare.place(Pose(22j), 0)
    landing = table.landing(spare)
    assert landing.level <= 1
    assert abs(landing.pose.position) > 25
    assert spare.position == 22j  # Working out a landing moves nothing.
    assert [body.position for body in stack] == [0, 0, 0]


@pytest.mark.parametrize(("cling_share", "least_mm", "most_mm"), [(1e-9, 0.1, 0.3), (1.0, 2, 5)])
def test_a_pick_shifts_the_piece_beneath_and_may_lift_it(cling_share, least_mm, most_mm):
    table, (lower, upper), _ = stacked(2, cling_share=cling_share)
    table.bodies.remove(upper)
    rng, moves_mm = np.random.default_rng(1), []
    for _ in range(20):
        lower.place(Pose(0j), 0)
        table.disturb_beneath(upper, rng)
        moves_mm.append(abs(lower.position))
    assert least_mm < np.mean(moves_mm) < most_mm


def test_the_owner_fills_the_table_keeps_the_rest_in_the_box_and_is_saved(tmp_path):
    world = build_simulation(new_cuts([(8, 13)], 2), 2, reach_mm=(450, 400), loads=True)
    space, table, laid = world.rig.arm.workspace, world.rig.table, world.table.bodies
    assert (np.ptp(space.x_mm), np.ptp(space.y_mm)) == (450, 400)
    assert 60 < len(laid) == 104 - len(world.owner.box) < 100
    areas = shapely.union_all([shapely.box(*area.bounds) for area in (table.assembly, *table.supply)])
    outlines = [body.footprint() for body in laid]
    assert all(map(areas.buffer(0.1).contains, outlines))
    gaps_mm = np.array([a.distance(b) for a, b in combinations(outlines, 2) if a.centroid.distance(b.centroid) < 50])
    assert 1 <= (gaps_mm < 0.1).sum() <= 3

    save_world(world, 2, Scenario(), 0.0, tmp_path)
    world.table.bodies.clear()
    assert world.owner.spread([[table.assembly]], 5, 12.0) == 5
    save_state(world, tmp_path)
    again = load_world(tmp_path)[0]
    assert [(b.row, b.col) for b in again.owner.box] == [(b.row, b.col) for b in world.owner.box]
    assert (again.world_report()["loads"], again.world_report()["last_load_s"]) == (2, 12.0)


@pytest.mark.parametrize(("reach_mm", "message"), [((300, 300), "leaves no room"), ((430, 290), "supply holds about")])
def test_a_table_that_is_too_small_is_refused(reach_mm, message):
    with pytest.raises(InputError, match=message):
        build_simulation(new_cuts([(8, 13)], 1), 1, reach_mm=reach_mm, loads=True)
