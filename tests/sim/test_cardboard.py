"""The cardboard world does the controller no favours."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from jigcell.app.options import WorldOptions
from jigcell.app.world import make_world
from jigcell.app.world_choice import read_world
from jigcell.config import InputError
from jigcell.drivers import ArmPoint, open_arm
from jigcell.geometry import Pose, rotation
from jigcell.sim.body import Snugness
from jigcell.sim.persistence import load_world, save_state, save_world
from jigcell.sim.physics import RigErrors
from jigcell.sim.scenario import Scenario
from jigcell.sim.world_file import WorldFile
from tests.cells import world_of

PLAY_MM = 0.06


def cardboard(size=(2, 6), vacuum_s=0.0, **settings):
    """A world with an empty table, and the point of the table at which its puzzle's origin is to lie."""
    file = WorldFile(**{"capture_mm": 0.38, "creep_mm": 0, "snug_share": 0, "thickness_mm": 2} | settings)
    world = world_of(size, physics=replace(file.physics(1), vacuum_s=vacuum_s), appearance=file.appearance())
    world.table.bodies.clear()
    return world, complex(*world.rig.table.assembly.centre_mm) - np.mean([body.home for body in world.bodies])


def press(world, origin, index, off=0j, turn_deg=0.0):
    """Lay a piece that far from its place. Returns every piece's distance from its place."""
    body = world.bodies[index]
    body.place(Pose(origin + body.home + off, rotation(turn_deg)), 0)
    world.table.lay(body, world.table.landing(body))
    return [each.position - origin - each.home for each in world.table.bodies]


def test_a_piece_pressed_off_centre_within_its_play_stays_off_centre():
    world, origin = cardboard()
    press(world, origin, 0)
    assert press(world, origin, 1, 0.03 + 0.03j) == pytest.approx([0, 0.03 + 0.03j], abs=1e-9)


def test_no_gap_closes_without_a_push():
    world, origin = cardboard()
    for index in (0, 1, 6):
        press(world, origin, index)
    # The new piece pushes the one above it, and leaves its gap to the one on its left.
    offsets = press(world, origin, 7, 0.03 + 0.1j)
    assert offsets[1].imag > 0.005
    assert offsets[3].real > 0.02
    assert abs(offsets[0]) < 0.005
    lone, origin = cardboard()
    press(lone, origin, 0)
    assert press(lone, origin, 6, -12j) == pytest.approx([0, -12j], abs=1e-9)


def test_a_push_takes_up_the_play_and_travels_along_a_chain():
    world, origin = cardboard()
    for index in range(5):
        press(world, origin, index)
    *chain, pressed = (-offset.real for offset in press(world, origin, 5, -0.4))
    assert pressed > chain[4] > chain[3] > chain[2]
    assert chain[0] == pytest.approx(0, abs=1e-9)
    assert chain[3] > 0.02
    assert chain[4] - chain[3] == pytest.approx(PLAY_MM, abs=0.02)


def test_a_lone_piece_gives_way_more_than_a_large_section():
    moved = []
    for built in ([4], [0, 1, 2, 3, 4, 6, 7, 8, 9, 10]):
        world, origin = cardboard()
        for index in built:
            press(world, origin, index)
        moved.append(abs(press(world, origin, 5, -0.4)[built.index(4)]))
    assert moved[0] > 1.2 * moved[1] > 0


@pytest.mark.parametrize(("off_mm", "turn_deg", "level"), [(-0.17, 0, 0), (-0.21, 0, 1), (0, 0.3, 0), (0, 1.2, 1)])
def test_a_piece_seats_only_within_the_capture_range_and_its_play(off_mm, turn_deg, level):
    world, origin = cardboard(capture_mm=0.13)
    press(world, origin, 0)
    offsets = press(world, origin, 1, off_mm, turn_deg)
    assert world.bodies[1].level == level
    assert not level or offsets[0] == pytest.approx(0, abs=1e-9)


def test_creep_moves_the_section_as_one_body_and_nothing_else():
    world, origin = cardboard(creep_mm=0.1)
    for index in (0, 1, 2, 6, 5):
        press(world, origin, index)
    first, last, loose = (world.bodies[index] for index in (0, 2, 5))
    rng, steps, apart, loose_at = np.random.default_rng(0), [], last.position - first.position, loose.position
    for _ in range(200):
        was = last.position
        world.table.creep(last, rng)
        steps.append(last.position - was)
    assert np.sqrt(np.mean(np.abs(steps) ** 2)) == pytest.approx(0.1, rel=0.15)
    assert (last.position - first.position) / first.turn == pytest.approx(apart)
    assert first.turn == pytest.approx(last.turn) != 1
    assert loose.position == loose_at


def over_piece(world, body, **vacuum):
    """An arm that has come down gently on the piece, and the height of the contact."""
    rig = world.rig.model_copy(update={"vacuum": world.rig.vacuum.model_copy(update=vacuum)})
    arm = open_arm(rig, world.port, world.clock)
    arm.home()
    arm.travel(ArmPoint(body.position.real, body.position.imag))
    return arm, arm.press(rig.table.z_mm + 2, rig.table.z_mm + 5) - rig.table.z_mm


@pytest.mark.parametrize("remedy", ["press", "wiggle", "none"])
def test_a_snug_piece_stands_proud_until_it_is_pressed_harder_or_wiggled(remedy):
    world, origin = cardboard(snug_share=1)
    head, body = world.mechanism, world.bodies[1]
    body.snug = Snugness(proud=0.2, load=0.5)
    press(world, origin, 0)
    press(world, origin, 1)
    assert over_piece(world, body)[1] == pytest.approx(2.4, abs=0.08)
    low = head.pose.at_z(head.contact_z_mm() - (2.2 if remedy == "press" else 1))
    head.move_to(low)
    for off_mm in (0.15, -0.15, 0) if remedy == "wiggle" else ():
        head.move_to(replace(low, x_mm=low.x_mm + off_mm))
    assert (world.joins()[0], head.collisions) == (remedy != "none", 0)
    head.move_to(replace(low, x_mm=low.x_mm + 1.5))
    assert head.collisions == 1


@pytest.mark.parametrize(("grip_s", "release_s"), [(0.2, 0.4), (0.4, 0.2), (0.4, 0.4)])
def test_the_vacuum_takes_time_to_hold_and_to_let_go(grip_s, release_s):
    world, origin = cardboard(vacuum_s=0.3)
    body = world.bodies[0]
    press(world, origin, 0)
    arm, _ = over_piece(world, body, grip_s=grip_s, release_s=release_s)
    arm.grip()
    arm.rise()
    assert (world.mechanism.held is body) == (grip_s > 0.3)
    arm.press(world.rig.table.z_mm + 2, world.rig.table.z_mm + 5)
    arm.release()
    arm.rise()
    assert body in world.table.bodies
    assert (abs(body.position - origin - body.home) > 0.1) == (release_s < 0.3)


def test_a_wall_shows_only_on_the_side_that_faces_the_lens():
    world, origin = cardboard(picture="none", mat="blue")
    press(world, origin, 0)
    corner, camera = world.bodies[0], world.camera
    edge = corner.on_table(corner.corners[[0, 3]]).mean()
    greys = []
    for lens in (edge - 60, edge + 60):
        camera.offset_mm = lens - world.mechanism.position
        beside = camera.optics.project(np.array([edge - 0.3 - lens]), world.rig.camera.height_mm - 2)[0]
        blue, _, red = camera.render()[round(beside.imag), round(beside.real)].astype(float)
        greys.append(red / blue > 0.8)
    assert greys == [True, False]


def test_what_a_file_leaves_open_is_drawn_from_the_seed():
    drawn = [WorldFile().physics(seed) for seed in range(40)]
    for name, low, high in (("thickness_mm", 1.5, 2.3), ("nudge_mm", 0.13, 0.38), ("vacuum_s", 0.1, 0.4)):
        values = [getattr(physics, name) for physics in drawn]
        assert low <= min(values) < low + (high - low) / 5 < high - (high - low) / 5 < max(values) <= high
    assert make_world(WorldOptions(["2x2"], world="cardboard")).table.rig_errors.lens_k3 != RigErrors().lens_k3


def test_a_world_file_and_its_picture_are_saved_with_the_run(tmp_path):
    cv2.imwrite(str(tmp_path / "red.png"), np.full((60, 90, 3), (20, 20, 220), np.uint8))
    (tmp_path / "world.yaml").write_text("base: Cardboard\npicture: red.png\nmat: pink\ntable_high_mm: 1.5\n")
    world = make_world(WorldOptions(["2x2"], world=str(tmp_path / "world.yaml"), pitch=30))
    world.bodies[1].proud = 0.2
    save_world(world, world.seed, Scenario(), 0, tmp_path / "saved")
    save_state(world, tmp_path / "saved")
    (tmp_path / "red.png").unlink()
    loaded = load_world(tmp_path / "saved")[0]
    assert (loaded.table.physics, loaded.bodies[1].proud) == (world.table.physics, 0.2)
    assert loaded.cuts[0].size_mm == pytest.approx((60, 60), rel=0.09)
    loaded.camera.offset_mm = loaded.bodies[0].position - loaded.mechanism.position
    assert np.argmax(loaded.camera.render()[720, 960] - np.array([100, 100, 0])) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("creep: 0.1", "line 1: creep is not a setting. Did you mean creep_mm?"),
        ("mat: red", "mat is 'red'. Write 'black'"),
        ("base: cardboard\nsnug_share: 10", "line 2: snug_share is 10"),
        ("picture: gone.jpg", "gone.jpg"),
        ("picture: blank", "w.yaml: picture is 'blank', and there is no such file"),
        ("picture: ~nobody-here.png", "there is no such file"),
        ("creep_mm: 0,1", "with a point for decimals"),
        ("just words", "is not a world file"),
    ],
)
def test_a_bad_world_file_is_explained(tmp_path, text, message):
    (tmp_path / "w.yaml").write_text(text)
    with pytest.raises(InputError) as error:
        make_world(WorldOptions(["2x2"], world=str(tmp_path / "w.yaml")))
    assert message in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_world_file_saved_on_windows_is_the_same(tmp_path, encoding):
    (tmp_path / "W.YML").write_bytes("mat: Blue\r\npicture: None\r\ncreep_mm:\t2e-1  # worn\r\n".encode(encoding))
    physics, appearance = read_world(WorldOptions(world=str(tmp_path / "W.YML")))
    assert (physics.creep_mm, appearance.mat, appearance.is_blank) == (0.2, "blue", True)


def test_a_world_file_may_name_a_picture_in_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    cv2.imwrite(str(tmp_path / "grey.png"), np.full((20, 30), 99, np.uint8))
    (tmp_path / "w.yaml").write_text("picture: ~/grey.png")
    assert read_world(WorldOptions(world=str(tmp_path / "w.yaml")))[1].picture.shape == (20, 30, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"world": "cardbord"}, "Give ideal, cardboard or a FILE.yaml"),
        ({"world": "gone.yaml"}, "Cannot read the world file gone.yaml"),
        ({"picture": Path("none")}, "Write picture: none in a world file"),
        ({"picture": Path("tiny.png")}, "too small"),
        ({"picture": Path(__file__)}, "not a readable image"),
        ({"pitch": 2.5}, "Give 14 to 60 mm"),
        ({"pitch": float("nan")}, "Give 14 to 60 mm"),
        ({"pitch": 30, "cut": [Path("cut.json")]}, "a cut file has its own size"),
    ],
)
def test_a_bad_world_picture_or_pitch_is_explained(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("tiny.png", np.zeros((5, 5), np.uint8))
    with pytest.raises(InputError, match=message):
        make_world(WorldOptions(**options))
