import pytest

from jigcell.drivers import NeedsOperator, RigFault
from tests.drivers.bench import GRBLS, bench, changed, texts


@pytest.fixture
def b():
    return bench(GRBLS["fluidnc"], home=False)


def test_a_sound_configuration_passes(b):
    assert (texts(b, "problem"), "FluidNC v4.0.4 with axes XYZA" in texts(b, "ok")) == ("", True)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"axes/z/homing/cycle": 3}, "does not start with z alone"),
        ({"axes/z/homing/cycle": 2}, "does not start with z alone"),
        ({"axes/y/homing/cycle": 0}, "does not home all"),
        ({"axes/z/homing/positive_direction": False}, "into the table"),
        ({"axes/a/soft_limits": True}, "soft limits of A off"),
        ({"axes/x/homing/mpos_mm": 900}, "mind their sign"),
        ({"stepping/idle_ms": 25}, "idle_ms to 255"),
    ],
    ids=str,
)
def test_a_dangerous_configuration_prevents_homing(b, config, cause):
    b.board.config |= config
    with pytest.raises(NeedsOperator, match=cause):
        b.arm.home()
    assert (b.tap.moves, "=" in b.tap.text) == ([], False)


def test_an_invalid_configuration_is_found_after_a_reset_has_hidden_it(b):
    b.board.startup_errors = ["gpio.25 - Unavailable GPIO"]
    for _ in range(2):
        assert "invalid: 'gpio.25 - Unavailable GPIO'" in texts(b, "problem")


def test_a_garbled_setting_is_a_fault_and_not_a_missing_one(b):
    b.board.config["stepping/idle_ms"] = 25
    b.tap.once("incoming", b"idle_ms=", b"idle_ms\xff")
    with pytest.raises(RigFault, match="garbled"):
        b.arm.home()


def test_line_editing_is_switched_off(b):
    b.board.receive(b"\t")
    assert "line editing" in texts(b, "warning")
    b.arm.home()
    b.pick()
    assert b.head.held


@pytest.mark.parametrize("segments", [12, 20])
def test_a_press_is_slowed_so_that_it_overshoots_by_at_most_half_the_spring(b, segments):
    b.board.config["stepping/segments"] = segments
    assert "presses are slowed" in texts(b, "warning")
    b.arm.home()
    b.arm.travel(b.piece)
    contact_mm = b.arm.press(b.top_mm - 2, b.top_mm + 3)
    assert 1 < contact_mm - b.head.pose.z_mm <= b.rig.nozzle.spring_travel_mm / 2


def test_a_workspace_with_positive_coordinates_is_emulated_as_fluidnc():
    space = changed("grbl").arm.workspace.model_copy(update={"x_mm": (-800, 20)})
    assert "FluidNC" in texts(bench("grbl", arm={"workspace": space}), "ok")
