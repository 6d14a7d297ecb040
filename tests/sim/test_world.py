"""The simulator must be able to prove the controller wrong."""

import cmath
import json
import math

import numpy as np
import pytest
import shapely

from jigcell.config import InputError
from jigcell.drivers import ArmPose
from jigcell.geometry.curves import as_curve, as_points
from jigcell.sim.cut import load_cut, save_cut
from jigcell.sim.faults import FaultKind
from jigcell.sim.persistence import load_world, save_state, save_world
from jigcell.sim.physics import Physics
from jigcell.sim.scenario import Scenario
from jigcell.sim.seating import seat
from jigcell.sim.simulation import build_simulation, new_cuts
from tests.cells import look_alikes, world_of


def solved(world):
    """Lay every piece where it was cut."""
    for body, piece in zip(world.bodies, world.cuts[0].pieces, strict=True):
        body.position, body.turn = as_curve(piece.outline_mm)[0].conjugate() - body.corners[0], 1 + 0j
    return world.bodies


@pytest.mark.parametrize(
    ("shift_mm", "turn_deg", "seats"),
    [(0, 0, True), (0.25j, 0, True), (-0.15, 0.8, True), (0.6j, 0, False), (-0.6, 0, False), (0, 3, False)],
)
def test_a_right_piece_seats_only_when_it_is_well_aimed(shift_mm, turn_deg, seats):
    *others, body = solved(world_of((2, 2)))
    home = body.position
    body.position, body.turn = home + shift_mm, cmath.rect(1, math.radians(turn_deg))
    settled = seat(body, others, Physics())
    assert (settled is not None) == seats
    if seats:
        assert (settled.position, settled.turn) == pytest.approx((home, 1), abs=0.005)


@pytest.mark.parametrize(("differing", "seats"), [((2,), True), ((3,), False)])
def test_shape_alone_decides_whether_a_wrong_piece_seats(differing, seats):
    bodies = solved(look_alikes(differing))
    twin = bodies[4]
    twin.position -= 75
    assert (seat(twin, [bodies[0]], Physics()) is not None) == seats


def test_the_outline_seen_differs_from_the_cut_by_the_noise_asked_for():
    bodies = world_of((3, 4), physics=Physics(outline_noise_mm=0.15, clearance_mm=0)).bodies
    off = [shapely.distance(body.shape.boundary, shapely.points(as_points(body.seen))) for body in bodies]
    assert np.sqrt(np.mean(np.concatenate(off) ** 2)) == pytest.approx(0.15, rel=0.15)


def lower_onto(world, point, below_top_mm=0.1):
    head, safe_mm = world.mechanism, world.rig.arm.safe_z_mm
    head.move_to(head.pose.at_z(safe_mm))
    head.move_to(ArmPose(point.real, point.imag, safe_mm, 0))
    head.move_to(head.pose.at_z(world.rig.table.z_mm + 2 - below_top_mm))


def test_a_pick_needs_the_whole_cup_on_the_piece():
    world = world_of((2, 2))
    head, body = world.mechanism, world.bodies[0]
    corner = body.on_table(body.corners)[0]
    for point, held in ((corner + 0.1 * (body.position - corner), None), (body.position, body)):
        lower_onto(world, point)
        head.set_vacuum(True)
        assert head.held is held
        head.set_vacuum(False)
    assert (head.picks, head.collisions) == (1, 0)


def test_moving_sideways_when_low_and_pressing_too_deep_are_collisions():
    world = world_of((2, 2))
    head, at = world.mechanism, world.bodies[0].position
    lower_onto(world, at, below_top_mm=4.5)
    assert head.collisions == 1
    lower_onto(world, at)
    head.move_to(ArmPose(at.real + 5, at.imag, head.pose.z_mm, 0))
    assert head.collisions == 2


def test_a_seed_fixes_the_world():
    one, same, other = (build_simulation(new_cuts([(2, 3)], seed), seed) for seed in (1, 1, 2))
    assert one.world_report() == same.world_report() != other.world_report()
    assert np.array_equal(one.camera.render(), same.camera.render())


@pytest.mark.parametrize("kinds", [None, (FaultKind.SLIP, FaultKind.REBOOT)])
@pytest.mark.parametrize("as_begun", [False, True])
def test_a_saved_world_remembers_which_kinds_of_fault_may_strike(kinds, as_begun, tmp_path):
    world = world_of((2, 2))
    save_world(world, 1, Scenario(), 0.2, tmp_path, fault_kinds=kinds)
    save_state(world, tmp_path)
    assert ("fault_kinds" in json.loads((tmp_path / "recipe.json").read_text())) == bool(kinds)
    loaded, seed, rate = load_world(tmp_path, as_begun=as_begun)
    assert (loaded.mechanism.kinds, seed, rate) == (kinds or tuple(FaultKind), 1, 0.2)


def test_joins_are_counted_from_where_the_pieces_lie():
    world = world_of((2, 3))
    assert world.joins() == (0, 7)
    corner = solved(world)[0]
    assert world.joins() == (7, 7)
    corner.level = 1
    assert world.joins() == (5, 7)


def test_a_cut_file_keeps_a_cut_whole(tmp_path):
    (cut,) = new_cuts([(2, 3)], 1)
    save_cut(cut, tmp_path / "cut.json")
    (tmp_path / "cut.json").write_text((tmp_path / "cut.json").read_text().replace('"format": 1', '"format": "1"'))
    for saved, loaded in zip(cut.pieces, load_cut(tmp_path / "cut.json").pieces, strict=True):
        assert np.array_equal(saved.outline_mm, loaded.outline_mm)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda cut: cut["pieces"].pop(), "need 4 pieces, not 3"),
        (lambda cut: cut["pieces"][1].update(col=0), "no piece at row 0, col 1"),
        (lambda cut: cut["pieces"][0].update(corners=[0, 1, 2, 9999]), "corner index outside"),
        (lambda cut: cut["pieces"][0]["outline"].reverse(), "clockwise"),
        (lambda cut: cut.update(rows="two"), "rows: input should be"),
        (lambda cut: cut.update(format=2), "Upgrade jigcell"),
    ],
)
def test_a_bad_cut_file_is_refused_with_its_cause(spoil, message, tmp_path):
    path = tmp_path / "cut.json"
    save_cut(new_cuts([(2, 2)], 1)[0], path)
    spoil(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load_cut(path)
