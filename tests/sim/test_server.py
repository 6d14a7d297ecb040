"""The served rig, reached as `jigcell run` reaches it: through a port, a stream and the operator's address."""

import json
import socket
import urllib.request
from contextlib import closing, contextmanager

import numpy as np
import pytest

from jigcell.config import InputError
from jigcell.drivers import ArmPoint, ArmPose, RigFault, open_arm, open_camera
from jigcell.sim.faults import FaultKind
from jigcell.sim.serve import Server
from tests.cells import world_of
from tests.emulator import world_in


@contextmanager
def serving(world, folder, **options):
    """Yields the served rig."""
    server = Server(world, folder, 1000, lambda _: b"{}", **{"tcp": True, **options})
    with server.in_background():
        yield server.rig


def pick_and_release(world):
    """Returns whether the cup took the piece."""
    head, at = world.mechanism, world.bodies[0].position
    head.move_to(ArmPose(at.real, at.imag, world.rig.arm.safe_z_mm, 0))
    head.move_to(head.pose.at_z(head.contact_z_mm() - 0.1))
    head.set_vacuum(True)
    held = head.held is not None
    head.set_vacuum(False)
    head.move_to(head.pose.at_z(world.rig.arm.safe_z_mm))
    return held


def ask_operator(rig, task):
    urllib.request.urlopen(rig.calibrating.operator_url, json.dumps({"chore": task}).encode()).close()


def test_faults_strike_except_during_calibration(tmp_path):
    world = world_of((2, 2))
    with serving(world, tmp_path, fault_rate=1, fault_kinds=[FaultKind.MISSED_PICK]) as rig:
        assert not pick_and_release(world)
        ask_operator(rig, "prepare")
        assert pick_and_release(world)
        ask_operator(rig, "finish")
        assert not pick_and_release(world)
    assert world_in(tmp_path)["faults"] == {"missed pick": 2}


@pytest.mark.parametrize("kind", [FaultKind.BLACK_FRAME, FaultKind.STALE_FRAME])
def test_a_camera_fault_spoils_one_capture_from_the_stream(kind, tmp_path):
    world = world_of((2, 2))
    with serving(world, tmp_path, fault_rate=1, fault_kinds=[kind]) as rig, closing(open_camera(rig)) as camera:
        before = camera.capture()
        pick_and_release(world)
        spoilt, after = camera.capture(), camera.capture()
        assert world_in(tmp_path)["faults"] == {kind: 1}
    assert np.array_equal(spoilt, before if kind is FaultKind.STALE_FRAME else np.zeros_like(before))
    assert not np.array_equal(after, spoilt)


def test_a_wire_fault_reaches_the_driver(tmp_path):
    world = world_of((2, 2))
    with serving(world, tmp_path, fault_rate=1, fault_kinds=[FaultKind.REBOOT]) as rig, closing(open_arm(rig)) as arm:
        arm.home()
        world.mechanism.due.append(FaultKind.REBOOT)

        def shuttle():
            for step in range(200):
                arm.travel(ArmPoint(*rig.table.assembly.centre_mm), step % 2)

        with pytest.raises(RigFault, match=r"restart|reset"):
            shuttle()
    assert world_in(tmp_path)["faults"] == {"reboot": 1}


def test_the_firmware_is_served_on_the_port_asked_for_once_that_is_free(tmp_path):
    world = world_of((2, 2))
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        with pytest.raises(InputError, match=f"port {port}: it is in use"):
            Server(world, tmp_path, 1, bytes, port=port)
    with serving(world, tmp_path, tcp=False, port=port) as rig, closing(open_arm(rig)) as arm:
        assert rig.arm.port == f"socket://127.0.0.1:{port}"
        arm.home()


@pytest.mark.parametrize("option", [{"port": 0}, {"port": 65536}, {"fault_rate": 1.5}, {"fault_rate": float("nan")}])
def test_a_port_or_fault_rate_out_of_range_is_bad_input(option, tmp_path):
    with pytest.raises(InputError, match="Give"):
        Server(world_of((2, 2)), tmp_path, 1, bytes, **option)
