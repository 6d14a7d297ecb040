import pytest

from jigcell.drivers import NeedsOperator, RigFault, Stopped
from jigcell.drivers.discovery import discover_on
from tests.drivers.bench import bench, texts


@pytest.mark.parametrize("left_over", [b"", b"M200 D1.75\nM221 S90\n", b"G92 E1523.4\n"])
def test_the_nozzle_turns_by_degrees_whatever_printing_left_set(left_over):
    b = bench("printer", home=False, arm={"turn_steps": 6400})
    b.board.receive(left_over)
    b.arm.home()
    for turn_deg in (0, -270, 270):
        b.arm.travel(b.spot, turn_deg)
        assert b.head.pose.turn_deg == pytest.approx(turn_deg, abs=0.01)


def test_a_turn_of_too_few_steps_is_approached_from_further_off():
    b = bench("printer")
    b.arm.travel(b.spot, 10)
    b.arm.travel(b.spot, 10.3)
    assert b.head.pose.turn_deg == pytest.approx(10.3, abs=0.01)


def test_a_turn_that_the_firmware_skips_is_a_fault():
    b = bench("printer")
    b.board.cold_extrusion = False
    with pytest.raises(NeedsOperator, match="cold extrusion prevented"):
        b.arm.travel(b.spot, 90)


def test_a_turn_longer_than_the_longest_extrusion_is_found_by_doctor():
    assert "too long an extrusion" in texts(bench("printer", home=False, arm={"turn_steps": 16000}), "problem")


@pytest.mark.parametrize("stopped", [False, True])
def test_settings_are_changed_only_while_it_works_and_never_stored(stopped):
    b = bench("printer", home=False)
    b.board.eeprom["M200"]["S"], b.board.eeprom["M204"]["P"], b.board.eeprom["M420"]["S"] = 1, 1500, 1
    b.world.port.reboot()
    before = {code: dict(words) for code, words in b.board.eeprom.items()}
    for _ in range(2):
        b.arm.home()
    stored = b.board.stored
    assert [stored[code]["S"] for code in ("M200", "M412", "M420")] == [0, 0, 0]
    assert (stored["M204"]["P"], stored["M205"]["Y"], stored["M203"]) == (500, 5, before["M203"])
    if stopped:
        b.after(0.3, b.arm.stop)
        with pytest.raises(Stopped):
            b.arm.travel(b.spot)
    b.arm.close()
    b.settle()
    assert stored | {"M420": {"S": 1}} == before == b.board.eeprom
    assert not b.board.cold_extrusion
    assert "M500" not in b.tap.text


def test_a_build_that_refuses_moves_before_homing_is_asked_to_lift_as_it_homes():
    b = bench("printer", home=False)
    b.board._move = lambda words: ["echo:Home XYZ First"]
    with pytest.raises(RigFault, match="was sent to"):
        b.arm.home()
    assert "G28 X Y R12.0" in b.tap.text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(b"Not SD printing", b"SD printing byte 5/90", "print under way"), (b"E93", b"E98", "garbled")],
)
def test_a_printer_that_is_printing_or_misheard_is_not_driven(old, new, cause):
    b = bench("printer", home=False)
    b.tap.once("incoming", old, new)
    with pytest.raises(RigFault, match=cause):
        b.arm.examine()


def test_a_printer_with_a_bed_probe_is_taken_to_home_in_the_middle():
    b = bench("printer", home=False)
    b.board.stored["M851"] = {"Z": -2}
    values = discover_on("PORT", lambda _: b.tap, b.world.clock).values
    assert (values["arm.z_home_mm"], values["arm.switch.endstop"]) == ([175, 175], "filament")
    assert "x 175, y 175, onto table.supply" in texts(b, "problem")
