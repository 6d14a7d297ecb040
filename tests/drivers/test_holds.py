"""Whatever state a person put the machine in, only a person takes it out."""

import pytest

from jigcell.drivers import ArmPoint, NeedsOperator, RigFault, Stopped, open_arm
from tests.drivers.bench import GRBLS, bench

every_grbl = pytest.mark.parametrize("rig", GRBLS.values(), ids=GRBLS)


def hold(board):
    board.receive(b"!")


def open_door(board):
    board.open_door()


def release(b):
    b.board.close_door()
    b.board.receive(b"~")
    b.settle()


def assert_left_held(b):
    b.settle()
    held_at = b.head.pose
    for act in (b.arm.home, b.arm.examine):
        with pytest.raises(NeedsOperator, match="cycle start"):
            act()
    b.arm.close()
    b.arm = open_arm(b.rig, b.tap, b.world.clock)
    with pytest.raises(NeedsOperator, match="cycle start"):
        b.arm.home()
    b.settle()
    assert ("\x18" in b.tap.text, "~" in b.tap.text, b.head.pose) == (False, False, held_at)


@every_grbl
@pytest.mark.parametrize("press", [hold, open_door])
def test_a_hold_at_rest_stays_and_nothing_waits_behind_it(rig, press):
    b = bench(rig)
    was = b.head.pose
    press(b.board)
    b.world.clock.sleep(1)
    with pytest.raises(NeedsOperator, match="cycle start"):
        b.arm.travel(b.spot)
    assert_left_held(b)
    release(b)
    assert b.head.pose == was
    b.arm.home()
    b.arm.travel(b.spot)


@every_grbl
@pytest.mark.parametrize("act", ["grip", "release", "press"])
def test_a_hold_that_withholds_an_ok_is_no_cable_fault(rig, act):
    b = bench(rig)
    hold(b.board)
    with pytest.raises(NeedsOperator, match="feed hold"):
        (b.press if act == "press" else getattr(b.arm, act))()
    assert_left_held(b)


@every_grbl
@pytest.mark.parametrize("press", [hold, open_door])
def test_a_hold_in_a_move_stays_and_the_vacuum_goes_off_after_it(rig, press):
    b = bench(rig)
    b.pick()
    b.arm.rise()
    b.after(0.1, lambda: press(b.board))
    with pytest.raises(NeedsOperator, match="cycle start"):
        b.arm.travel(b.spot)
    assert_left_held(b)
    release(b)
    assert (b.head.pose.point, b.head.held) == (b.spot, None)


@every_grbl
def test_neither_a_stop_nor_another_fault_clears_a_hold(rig):
    b = bench(rig)
    hold(b.board)
    b.tap.inject(b"\xff\r\n")
    with pytest.raises(NeedsOperator, match="feed hold"):
        b.arm.travel(b.spot)
    release(b)
    b.arm.home()
    b.tap.sent.clear()
    hold(b.board)
    b.arm.stop()
    b.arm.close()
    assert "\x18" not in b.tap.text


@every_grbl
@pytest.mark.parametrize("rested_s", [0, 1])
def test_a_hold_outlasts_a_link_that_is_silent_for_a_while(rig, rested_s):
    b = bench(rig)
    hold(b.board)
    b.world.clock.sleep(rested_s)
    b.tap.incoming = lambda _: b""
    for act in (lambda: b.arm.travel(b.spot), b.arm.home):
        with pytest.raises(RigFault):
            act()
    b.tap.incoming = lambda data: data
    assert_left_held(b)


@every_grbl
def test_the_drivers_own_hold_is_not_taken_for_a_persons(rig):
    b = bench(rig)
    b.after(0.2, b.arm.stop)
    with pytest.raises(Stopped):
        b.arm.travel(b.spot)
    b.arm.clear_stop()
    b.arm.home()
    assert b.arm.homed


@every_grbl
def test_a_door_that_is_open_before_homing_is_named(rig):
    b = bench(rig, home=False)
    open_door(b.board)
    with pytest.raises(NeedsOperator, match="door switch is active"):
        b.arm.home()
    assert b.tap.moves == []


@every_grbl
def test_the_abort_button_is_not_taken_for_a_power_dip(rig):
    b = bench(rig)
    b.board.receive(b"\x18")
    with pytest.raises(NeedsOperator, match="abort button"):
        b.arm.travel(b.spot)


@pytest.mark.parametrize("name", ["grbl", "marlin", "dobot"])
def test_an_arm_that_was_moved_during_a_pause_stays_there(name):
    b = bench(name)
    b.arm.travel(b.spot)
    x, y, z, turn = b.board.motors.counts
    b.board.motors.jump((x + 5, y, z - 5, turn))
    b.world.clock.sleep(10)
    b.tap.sent.clear()
    with pytest.raises(NeedsOperator, match="has been moved"):
        b.arm.travel(ArmPoint(x + 20, y))
    assert b.tap.moves == []


@pytest.mark.parametrize("line", [b"echo:busy: paused for user\n", b"Error:Printer halted. kill() called!\n"])
def test_the_port_of_a_marlin_that_waits_for_a_person_is_not_opened_afresh(line):
    """Opening it would restart most boards."""
    b = bench("marlin")
    b.tap.incoming = lambda _: line
    with pytest.raises(NeedsOperator, match="reset"):
        b.arm.home()
    assert not b.world.port.open()


def test_a_marlin_that_was_halted_unheard_is_not_restarted_by_recovery():
    b = bench("marlin")
    b.world.port.drop_next_reply()
    b.board.receive(b"M112\n")
    with pytest.raises(RigFault):
        b.arm.travel(b.spot)
    with pytest.raises(NeedsOperator, match="reset button"):
        b.arm.home()
