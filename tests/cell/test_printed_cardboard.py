"""The whole cell on printed cardboard that slides, sticks and never centres itself."""

from dataclasses import replace

import numpy as np
import pytest

from jigcell.cell import read_journal
from jigcell.cell.replay import replay
from jigcell.console.feed import EventFeed
from jigcell.drivers import ArmPoint, Stopped, open_arm
from jigcell.geometry import rotation
from jigcell.sim.simulation import new_cuts
from jigcell.sim.world_file import WorldFile
from tests.cells import assemble, at_record, world_of
from tests.manipulation.test_foreign_objects import block


def cardboard(size, seed=1, pitch_mm=25, picture_bgr=None, **settings):
    """The vacuum's delay is left out, because calibration measures it and these rigs are not calibrated."""
    file = WorldFile(**settings)
    appearance = file.appearance() if picture_bgr is None else replace(file.appearance(), picture=picture_bgr)
    physics = replace(file.physics(seed), vacuum_s=0.0)
    return world_of(cuts=new_cuts([size], seed, pitch_mm), seed=seed, physics=physics, appearance=appearance)


def slide_section(world, shift_mm, turn_deg):
    left, right = world.rig.table.assembly.x_mm
    bottom, top = world.rig.table.assembly.y_mm
    built = [body for body in world.bodies if left < body.position.real < right and bottom < body.position.imag < top]
    world.table.slide(built, shift_mm, rotation(turn_deg), np.mean([body.position for body in built]))


@pytest.fixture(scope="module")
def disturbed(tmp_path_factory):
    """A printed 3x4 with snug pieces. Its section is nudged, and later put back well out of place."""
    world = cardboard((3, 4), thickness_mm=1.6, capture_mm=0.2, snug_share=0.5)
    nudge = at_record("verdict", 4, lambda _: slide_section(world, 2j, 0))
    put_back = at_record("verdict", 8, lambda _: slide_section(world, 4.2 - 4.3j, 3))
    return assemble(world, tmp_path_factory.mktemp("cardboard"), listener=lambda each: (nudge(each), put_back(each)))


def test_a_section_that_creeps_or_is_moved_is_followed_and_nothing_is_taken_apart(disturbed):
    assert disturbed.whole
    assert disturbed.summary["status"] == "complete"
    assert disturbed.summary["faults"] == {"section moved": 2}
    assert disturbed.world.mechanism.picks == 12


def test_snug_pieces_are_pressed_home_and_refute_nothing(disturbed):
    assert sum(body.snug is not None for body in disturbed.world.bodies) == 6
    assert [body.proud for body in disturbed.world.bodies] == [0] * 12
    assert disturbed.summary["verdicts"]["incorrect"] == 0


def test_the_thickness_and_the_capture_range_are_learnt(disturbed):
    learnt = {key: value for record in disturbed.records("learnt") for key, value in record.items()}
    assert learnt["thickness_mm"] == pytest.approx(1.6, abs=0.06)
    assert 0.15 < learnt["capture_mm"] < 0.3  # It includes the play of 0.06 mm.
    assert learnt["gives_way"]


def test_a_run_with_a_moving_section_replays(disturbed):
    decisions = list(replay(read_journal(disturbed.folder)))
    assert len(decisions) > 12
    assert not any(decision.differences for decision in decisions)


def test_the_console_draws_a_moved_section_where_it_is_now(disturbed):
    events, feed = read_journal(disturbed.folder), EventFeed()
    feed.catch_up(events[: max(n for n, event in enumerate(events) if event.kind == "verdict")])
    drawn = {piece: now for update in feed.updates for piece, now in update.get("pieces", {}).items()}
    inventory = feed.run_state.inventory
    assert len(inventory.placed) == 11
    assert max(abs(complex(*drawn[piece][1][:2]) - inventory.poses[piece].position) for piece in inventory.placed) < 0.6


def test_a_column_that_breaks_off_is_not_taken_for_the_whole_section(tmp_path):
    world = cardboard((3, 3), picture="none")
    column = [body for body in world.bodies if body.col == 2]
    inspecting = []

    def break_off(record):
        if record.get("state") == "inspecting" and not inspecting:
            inspecting.append(record)
            world.table.slide(column, 12 * column[0].turn, 1, 0j)

    run = assemble(world, tmp_path, listener=break_off)
    assert run.whole
    assert run.summary["faults"] == {"neighbour moved": 3}


def test_a_firm_press_on_a_piece_that_rides_stays_within_the_spring():
    world = cardboard((2, 2), thickness_mm=2.3)
    arm, (under, riding) = open_arm(world.rig, world.port, world.clock), world.bodies[:2]
    riding.place(under.pose, 1)
    seat_z_mm = world.rig.table.z_mm + 2.3
    arm.home()
    arm.travel(ArmPoint(under.position.real, under.position.imag))
    contact_z_mm = arm.press(seat_z_mm, world.rig.arm.safe_z_mm)
    arm.press_harder(seat_z_mm, seat_z_mm + 2.3)
    assert contact_z_mm - arm.pose.z_mm > 3
    assert world.mechanism.collisions == 0


def test_homing_waits_for_a_slow_vacuum_and_leaves_the_piece_where_it_was():
    world = cardboard((2, 2))
    world.mechanism.vacuum_s = 0.4
    arm, piece = open_arm(world.rig, world.port, world.clock), world.bodies[0]
    was = piece.position
    arm.set_dwells(0.5, 0.5)
    arm.home()
    arm.travel(ArmPoint(was.real, was.imag))
    arm.press(world.rig.table.z_mm + 2, world.rig.arm.safe_z_mm)
    arm.grip()
    arm.rise()
    assert world.mechanism.held is piece
    arm.press(world.rig.table.z_mm + 2, world.rig.arm.safe_z_mm)
    arm.home()
    assert abs(piece.position - was) < 0.1


def test_a_box_in_the_supply_is_not_touched_to_measure_the_thickness(tmp_path):
    world = world_of((2, 2))
    first = min(world.bodies, key=lambda body: (round(body.position.imag / 30), body.position.real))
    world.table.bodies.remove(first)
    world.table.objects.append(block(first.position, 22, 22, 12, 150))
    run = assemble(world, tmp_path, listener=at_record("matched", 1, stop))
    assert (world.mechanism.object_presses, world.mechanism.collisions) == (0, 0)
    assert run.records("learnt")[0]["thickness_mm"] == 2


def test_blank_cardboard_with_a_small_capture_range_is_assembled(tmp_path):
    run = assemble(cardboard((3, 3), picture="none", capture_mm=0.13, creep_mm=0.2), tmp_path)
    assert run.whole
    assert run.summary["faults"] == {}


def test_pieces_larger_than_the_rig_file_says_are_measured(tmp_path):
    world = cardboard((2, 2), pitch_mm=42, mat="blue")
    assert world.rig.pieces.largest_mm < 2 * min(body.radius_mm for body in world.bodies)
    run = assemble(world, tmp_path)
    assert run.whole
    assert run.summary["status"] == "complete"


def test_a_mat_that_hides_the_print_is_named_before_the_first_pick(tmp_path):
    picture = np.full((200, 300, 3), 238, np.uint8)
    picture[np.indices(picture.shape[:2]).sum(axis=0) % 60 < 15] = (40, 40, 200)
    world = cardboard((2, 2), picture_bgr=picture, mat="white")
    run = assemble(world, tmp_path, listener=at_record("chosen", 1, stop))
    (warning,) = run.records("warning")
    assert world.mechanism.picks == 0
    assert warning["text"].startswith("The mat hides much of the print")
    assert "a mat that is green" in warning["text"]


def test_a_mat_that_suits_the_print_draws_no_warning(disturbed):
    assert not disturbed.records("warning")


def test_resuming_with_a_nearly_empty_supply_finds_no_object(tmp_path):
    world = cardboard((2, 3), seed=2)
    stopped = assemble(world, tmp_path, listener=at_record("verdict", 5, stop))
    assert stopped.summary["status"] == "stopped"
    slide_section(world, 1.5, 1)
    run = assemble(world, tmp_path, resume=True)
    assert run.whole
    assert run.summary["status"] == "complete"
    assert run.world.mechanism.picks == 6
    assert not any(record["outlines_mm"] for record in run.records("obstacles"))


def stop(_):
    raise Stopped("Stopped by the test.")
