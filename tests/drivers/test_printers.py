"""What the Klipper and the Marlin printer drivers both do."""

from dataclasses import replace

import pytest
from pydantic import ValidationError

from jigcell.drivers import ArmPoint, Link, NeedsOperator, RigFault, SafeArm
from jigcell.drivers.klipper.driver import Klipper
from jigcell.drivers.link import Notes
from jigcell.drivers.marlin.printer import Printer
from jigcell.drivers.printers import PrinterLimits, rig_values
from tests.drivers.bench import bench, changed, profile, texts

pytestmark = pytest.mark.parametrize("name", ["klipper", "printer"])


def test_z_is_not_homed_onto_an_area(name):
    b = bench(name, home=False, arm={"z_home_mm": (175, 175)})
    with pytest.raises(NeedsOperator, match=r"lowers the nozzle to the bed at x 175, y 175, onto table\.supply"):
        b.arm.home()
    assert b.tap.moves == []


@pytest.mark.parametrize(
    ("spot", "x_mm", "y_mm"),
    [((0, 0), [15, 348], [2, 348]), ((100, 350), [2, 348], [2, 335]), ((175, 175), [2, 348], [2, 348])],
)
def test_a_discovered_workspace_leaves_out_a_homing_spot_near_its_edge(name, spot, x_mm, y_mm):
    limits = PrinterLimits({"x_mm": (0, 350), "y_mm": (0, 350), "z_mm": (0, 250)}, 300, 5, 3000, True, spot)
    values, _ = rig_values(profile(name), limits, moving_bed=True)
    assert [values[f"arm.workspace.{axis}_mm"] for axis in "xyz"] == [x_mm, y_mm, [1, 225]]


def test_a_rig_whose_workspace_leaves_the_homing_spot_out_can_be_simulated(name):
    workspace = {"x_mm": (15, 348), "y_mm": (2, 348), "z_mm": (2, 225)}
    b = bench(name, arm={"workspace": workspace, "z_home_mm": (0, 0)})
    assert (b.board.frame.corner[:2], b.head.pose.point, b.head.collisions) == ((0, 0), ArmPoint(15, 2), 0)


def test_the_contact_switch_ends_a_homing_that_comes_down_on_the_board(name):
    b = bench(name, home=False)
    b.board.frame = replace(b.board.frame, z_home=(b.piece.x_mm, b.piece.y_mm), spot_is_bare=False)
    with pytest.raises(NeedsOperator, match=r"touching something while homing|onto table\.supply"):
        b.arm.home()
    assert b.head.pose.z_mm > b.top_mm - 0.1
    assert b.head.collisions == 0


def test_homing_in_a_run_leaves_the_pieces_alone_and_slows_a_moving_bed(name):
    times_s = {}
    for moving_bed in (True, False):
        b = bench(name, arm={"moving_bed": moving_bed})
        b.arm.travel(b.spot)
        b.arm.jog_z(1)
        was, start_s = [body.position for body in b.world.bodies], b.world.clock.now_s()
        b.world.port.reboot()
        b.arm.home()
        times_s[moving_bed] = b.world.clock.now_s() - start_s
        assert (b.head.collisions, [body.position for body in b.world.bodies]) == (0, was)
    assert times_s[True] - times_s[False] > 0.9 * (b.spot.y_mm / 20 - b.spot.y_mm / 50)


def test_restarts_during_homing_do_not_add_up_lifts(name):
    b = bench(name, arm={"safe_z_mm": 225})
    b.arm.travel(b.spot)
    for _ in range(3):
        b.world.port.reboot()
        b.after(8, b.world.port.reboot)
        with pytest.raises(RigFault, match="restarted"):
            b.arm.home()
    assert b.head.pose.z_mm == pytest.approx(225 + 12)


@pytest.mark.parametrize(
    ("arm", "cause"),
    [
        ({"acceleration_mm_s2": 2000}, "would slide the pieces"),
        ({"workspace": {"x_mm": (2, 400), "y_mm": (2, 348), "z_mm": (1, 225)}}, "x runs from 0 to 350"),
        ({"workspace": {"x_mm": (2, 348), "y_mm": (2, 348), "z_mm": (1, 250)}, "safe_z_mm": 245}, "to 238 or less"),
    ],
)
def test_doctor_finds_a_rig_file_that_does_not_suit_the_printer(name, arm, cause):
    assert cause in texts(bench(name, home=False, built_as=name, arm=arm), "problem")


def test_a_heater_that_was_left_on_is_switched_off(name):
    b = bench(name, home=False)
    b.board.receive(b"M104 S200\n")
    assert "A heater is on" in texts(b, "warning")
    b.arm.home()
    assert texts(b, "warning") == ""


def test_a_homing_routine_that_heats_stops_the_work(name):
    b = bench(name)
    b.arm.travel(b.spot)
    heat = (
        (lambda: b.board.targets_c.update(T=120)) if name == "printer" else lambda: vars(b.board).update(heater_on=True)
    )
    b.after(10, heat)
    with pytest.raises(NeedsOperator, match="heater was on"):
        b.arm.home()
    assert "heater" not in texts(b, "warning")


@pytest.mark.parametrize("line", ["M104 S200", "M500"])
def test_no_consent_lets_a_rig_file_heat_or_store(name, line):
    with pytest.raises(ValidationError, match="never heats"):
        changed(name, arm={"start_commands": [line], "allow_commands": [line.split()[0]]})


def test_the_turn_keeps_its_zero_when_the_firmware_restarts_between_programs(name, tmp_path):
    b = bench(name, home=False)
    for _ in range(2):
        link = Link(b.tap, b.world.clock, Notes(tmp_path))
        arm = SafeArm(b.rig, (Klipper if name == "klipper" else Printer)(b.rig, link), link)
        arm.home()
        arm.travel(b.spot, 100)
        assert b.head.pose.turn_deg == pytest.approx(100, abs=0.1)
        arm.close()
        b.world.port.reboot()


def test_a_long_descent_is_made_in_coarse_steps_and_ends_in_fine_ones(name):
    b = bench(name, arm={"safe_z_mm": 225})
    b.arm.travel(ArmPoint(*profile(name).table.assembly.centre_mm))
    b.tap.sent.clear()
    b.arm.jog_z(1)
    assert b.arm.pose.z_mm == pytest.approx(b.rig.table.z_mm, abs=0.15)
    assert (len(b.tap.moves) < 170, b.head.collisions) == (True, 0)
    with pytest.raises(ValidationError, match="the spring must take a whole step"):
        changed(name, arm={"switch": {"coarse_step_mm": 3}})
