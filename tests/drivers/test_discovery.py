import pytest

from jigcell.config import Rig
from jigcell.config.arm import PRINTERS
from jigcell.drivers import RigFault
from jigcell.drivers.discovery import discover, discover_on
from jigcell.drivers.printers import HOMING_SPOT_MM
from jigcell.drivers.serial_port import SerialPort
from jigcell.sim.serve.wires import TcpWire
from jigcell.testing.bench import Bench
from tests.drivers.bench import GRBLS, bench, changed, profile

MACHINES = {
    "grbl": (GRBLS["grbl"], "grbl-servo"),
    "grblhal": (GRBLS["grblhal"], "grbl"),
    "fluidnc": (GRBLS["fluidnc"], "grbl"),
    "lumenpnp": (profile("marlin"), "marlin"),
    "marlin-probe": (changed("marlin", arm={"sensing": "probe"}), "marlin"),
    "dobot": (profile("dobot"), "dobot"),
    "klipper": (profile("klipper"), "klipper"),
    "printer": (profile("printer"), "printer"),
}


def discovered(b):
    return discover_on("PORT", lambda _: b.tap, b.world.clock)


def first_rig(machine):
    """The rig with which a machine is first homed: it travels at the top, and the table may be anywhere below."""
    content = profile(machine.profile).model_dump()
    for key, value in machine.values.items():
        *path, last = key.split(".")
        section = content
        for name in path:
            section = section[name]
        section[last] = value
    low, high = content["arm"]["workspace"]["z_mm"]
    content["arm"]["safe_z_mm"], content["table"]["z_mm"] = high, low + 0.1
    return Rig.model_validate(content)


@pytest.mark.parametrize("name", MACHINES)
def test_a_machine_is_recognised_without_moving_and_its_values_find_the_table(name):
    built, expected = MACHINES[name]
    b = bench(built, home=False)
    was, machine = b.head.pose, discovered(b)
    b.settle()
    assert (machine.profile, machine.values["arm.protocol"]) == (expected, built.arm.protocol)
    assert (b.tap.moves, b.head.pose) == ([], was)
    rig = first_rig(machine)
    left, right = built.arm.workspace.x_mm
    left = HOMING_SPOT_MM if name in PRINTERS else left  # The strip in which z homes is left out.
    assert rig.arm.workspace.x_mm == pytest.approx((left, right), abs=3)
    assert rig.arm.workspace.y_mm == pytest.approx(built.arm.workspace.y_mm, abs=3)
    assert rig.arm.speed_mm_s <= built.arm.speed_mm_s
    assert rig.arm.sensing == built.arm.sensing

    b = Bench.build(rig, built_as=built, home=False)
    assert [check for check in b.arm.examine() if check.level != "ok"] == []
    b.arm.home()
    b.arm.travel(b.spot)
    if rig.arm.sensing != "camera":
        b.arm.jog_z(rig.arm.workspace.z_mm[0])
        assert built.table.z_mm - 2.5 < b.arm.pose.z_mm < built.table.z_mm + 0.1
    assert b.head.collisions == 0


def test_a_marlin_at_250000_baud_is_found_after_noise_at_115200():
    b = bench("marlin", home=False)

    def port_at(baud):
        b.tap.incoming = bytes if baud == 250000 else lambda data: b"\xf8\x80" * len(data)
        return b.tap

    assert discover_on("PORT", port_at, b.world.clock).values["arm.baud"] == 250000


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(b"", "Nothing answers on PORT"), (b"FIRMWARE_NAME: RepRapFirmware for Duet\nok\n", "says .*RepRapFirmware")],
)
def test_silence_and_an_unknown_firmware_are_explained(reply, cause):
    b = bench("marlin", home=False)
    b.tap.incoming = lambda _: reply
    with pytest.raises(RigFault, match=cause):
        discovered(b)


def test_a_grbl_that_another_program_is_moving_is_left_alone():
    b = bench("grbl")
    b.board.receive(b"G53 G1 X-700 F60\n")
    with pytest.raises(RigFault, match="is at work"):
        discovered(b)
    assert b.tap.text == "?"


def test_a_port_in_use_is_a_fault():
    wire = TcpWire()
    holder = SerialPort(wire.name, 115200)
    holder.open()
    with pytest.raises(RigFault, match="another program has it"):
        discover(wire.name)
    holder.close()
    wire.close()
