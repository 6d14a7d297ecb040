"""What every driver must do. A test class inherits one of these suites, and gives it a `rig` fixture."""

import itertools
import math
import pickle
import random
from collections.abc import Callable, Sequence
from contextlib import suppress

import pytest

from jigcell.config import Rig
from jigcell.drivers import ArmPoint, ArmPose, Clock, NeedsOperator, NoContact, Refused, RigFault, Stopped, open_arm
from jigcell.drivers.registry import DriverFactory
from jigcell.sim.firmware.motors import Mechanism
from jigcell.testing.bench import Bench, moves_in

_DAMAGE_TRIALS = 50
"""For each rig: enough to damage every kind of reply in a pick and a move, in about a second."""


class DriverConformance:
    """For any driver. One that uses an SDK overrides `driver`."""

    def driver(self, mechanism: Mechanism, clock: Clock) -> DriverFactory:
        """The driver, on a stand-in for its SDK that moves `mechanism` and takes its time on `clock`."""
        raise NotImplementedError("Override driver(), or use SerialDriverConformance for a driver with a port.")

    def bench(self, rig: Rig, home: bool = True) -> Bench:
        return Bench.build(rig, home=home, sdk_driver=self.driver)

    def test_a_piece_is_picked_turned_and_set_down(self, rig: Rig) -> None:
        b = self.bench(rig)
        body, sensed = b.world.bodies[0], rig.vacuum.sensor is not None
        was, contact_mm = body.turn, b.pick()
        assert contact_mm == (None if rig.arm.sensing == "camera" else pytest.approx(b.top_mm, abs=0.12))
        assert b.arm.holding() is (True if sensed else None)
        turn_deg = sum(b.arm.turn_range_deg(b.spot)) / 2 + 40
        turned = math.radians(turn_deg - b.arm.pose.turn_deg)
        b.arm.travel(b.spot, turn_deg)
        b.press()
        b.arm.release()
        b.arm.rise()
        assert b.arm.holding() is (False if sensed else None)
        assert body.position == pytest.approx(complex(b.spot.x_mm, b.spot.y_mm), abs=0.01)
        assert body.turn / was == pytest.approx(complex(math.cos(turned), math.sin(turned)), abs=1e-3)
        assert (b.head.picks, b.head.collisions, b.head.held) == (1, 0, None)

    def test_nothing_moves_before_homing(self, rig: Rig) -> None:
        b = self.bench(rig, home=False)
        was = b.head.pose
        assert [check for check in b.arm.examine() if check.level != "ok"] == []
        for act in (b.press, b.arm.rise, b.arm.grip, lambda: b.arm.travel(b.spot), lambda: b.arm.jog_z(b.top_mm)):
            with pytest.raises(Refused):
                act()
        b.settle()
        assert b.head.pose == was

    def test_a_target_outside_the_workspace_is_refused_not_clipped(self, rig: Rig) -> None:
        b, space = self.bench(rig), rig.arm.workspace
        acts: tuple[Callable[[], object], ...] = (
            lambda: b.arm.travel(ArmPoint(space.x_mm[1] + 0.01, b.spot.y_mm)),
            lambda: b.arm.travel(ArmPoint(math.nan, b.spot.y_mm)),
            lambda: b.arm.travel(b.spot, b.arm.turn_range_deg(b.spot)[1] + 0.1),
            lambda: b.arm.travel(b.spot, math.nan),
            lambda: b.arm.press(space.z_mm[0] - 0.1, b.top_mm),
            lambda: b.arm.press(b.top_mm, math.nan),
            lambda: b.arm.press(b.top_mm, b.top_mm - 1),
            lambda: b.arm.jog_z(space.z_mm[1] + 0.1),
        )
        for act in acts:
            with pytest.raises(Refused):
                act()
        assert b.tap.sent == []
        assert b.arm.homed

    def test_a_pressed_nozzle_rises_before_it_travels_or_homes(self, rig: Rig) -> None:
        b = self.bench(rig)
        b.pick()
        b.arm.travel(b.spot)
        b.press()
        b.arm.home()
        assert (b.head.collisions, b.head.held) == (0, None)
        assert b.world.bodies[0].position == pytest.approx(complex(b.spot.x_mm, b.spot.y_mm), abs=0.01)

    def test_a_press_that_meets_nothing_ends_within_the_spring(self, rig: Rig, monkeypatch: pytest.MonkeyPatch) -> None:
        _skip_without_switch(rig)
        b = self.bench(rig)
        b.arm.travel(b.spot)
        lowest: list[float] = []
        move_to = b.head.move_to

        def note_height(pose: ArmPose) -> None:
            lowest.append(pose.z_mm)
            move_to(pose)

        monkeypatch.setattr(b.head, "move_to", note_height)
        with pytest.raises(NoContact):
            b.arm.press(rig.table.z_mm + 4, rig.table.z_mm + 5)
        assert rig.table.z_mm + 4 - rig.nozzle.spring_travel_mm < min(lowest) < rig.table.z_mm + 2
        assert b.arm.pose.z_mm == b.head.pose.z_mm == rig.arm.safe_z_mm

    def test_a_switch_that_closes_early_stops_the_work_unless_a_stray_piece_is_allowed_for(self, rig: Rig) -> None:
        _skip_without_switch(rig)
        b = self.bench(rig)
        b.arm.travel(b.piece)
        with pytest.raises(NeedsOperator, match="closed early"):
            b.arm.press(b.top_mm - 2, b.top_mm - 1)
        assert b.head.pose.z_mm == pytest.approx(rig.arm.safe_z_mm)
        assert b.arm.press(b.top_mm - 2, b.top_mm - 1, stray_mm=2) == pytest.approx(b.top_mm, abs=0.12)
        assert b.head.collisions == 0

    def test_a_switch_that_is_stuck_closed_is_a_fault(self, rig: Rig, monkeypatch: pytest.MonkeyPatch) -> None:
        _skip_without_switch(rig)
        b = self.bench(rig)
        b.arm.travel(b.spot)
        monkeypatch.setattr(type(b.head), "touching", True)
        with pytest.raises(NeedsOperator, match="closed at safe height"):
            b.press()

    def test_jogging_down_ends_on_contact(self, rig: Rig) -> None:
        _skip_without_switch(rig)
        b = self.bench(rig)
        b.arm.travel(b.piece)
        for _ in range(2):
            b.arm.jog_z(rig.arm.workspace.z_mm[0])
        assert b.arm.touching()
        assert b.head.collisions == 0

    def test_a_stop_halts_the_move_and_holds_until_it_is_cleared(self, rig: Rig) -> None:
        b = self.bench(rig)
        b.arm.travel(b.spot)
        b.after(0.15, b.arm.stop)
        with pytest.raises(Stopped):
            b.arm.travel(b.piece)
        b.settle()
        assert math.dist(b.head.pose.values[:2], (b.piece.x_mm, b.piece.y_mm)) > 20
        for act in (b.arm.home, b.arm.rise, b.arm.checkpoint):
            with pytest.raises(Stopped):
                act()
        b.arm.clear_stop()
        _assert_recovers(b)

    def test_a_stop_ends_homing(self, rig: Rig) -> None:
        b = self.bench(rig)
        b.arm.travel(b.spot)
        b.after(0.9, b.arm.stop)
        with pytest.raises(Stopped):
            b.arm.home()
        b.settle()
        assert b.head.pose.point == b.spot
        assert not b.arm.homed

    @pytest.mark.parametrize("stopped", [False, True])
    def test_closing_switches_the_vacuum_off(self, rig: Rig, stopped: bool) -> None:
        b = self.bench(rig)
        b.pick()
        if stopped:
            b.after(0.02, b.arm.stop)
            with pytest.raises(Stopped):
                b.arm.travel(b.spot)
        b.arm.close()
        b.settle()
        assert b.head.held is None


class SerialDriverConformance(DriverConformance):
    """For a driver with a port, whose protocol and emulator are installed as entry points. The link is made to fail."""

    def bench(self, rig: Rig, home: bool = True) -> Bench:
        return Bench.build(rig, home=home)

    def moves(self, sent: Sequence[bytes]) -> Sequence[object]:
        """The commands among those writes that start a move. Override it unless they are G-code or a Dobot's."""
        return moves_in(sent)

    def test_the_suite_recognises_this_protocols_moves(self, rig: Rig) -> None:
        b = self.bench(rig, home=False)
        b.arm.examine()
        assert not self.moves(b.tap.sent)
        b.arm.home()
        assert self.moves(b.tap.sent), "Override moves(), or a move that is sent twice would go unnoticed."

    @pytest.mark.parametrize("failure", ["reboot", "close"])
    @pytest.mark.parametrize("moving", [False, True])
    def test_a_reboot_or_a_lost_port_makes_the_position_unknown(self, rig: Rig, failure: str, moving: bool) -> None:
        b = self.bench(rig)
        b.pick()
        b.tap.sent.clear()
        if moving:
            b.after(0.15, getattr(b.world.port, failure))
        else:
            getattr(b.world.port, failure)()
        with pytest.raises(RigFault) as raised:
            b.arm.travel(b.spot)
        assert not raised.value.needs_operator
        if failure == "reboot" and not moving:
            assert self.moves(b.tap.sent) == []
        _assert_recovers(b)

    def test_a_silent_firmware_is_a_fault_within_seconds(self, rig: Rig) -> None:
        b = self.bench(rig)
        b.tap.incoming, start_s = lambda _: b"", b.world.clock.now_s()
        with pytest.raises(RigFault):
            b.arm.travel(b.spot)
        assert b.world.clock.now_s() - start_s < 3 * rig.arm.reply_timeout_s
        assert len(self.moves(b.tap.sent)) <= 1
        with pytest.raises(RigFault, match=r"arm\.port"):
            b.arm.home()
        b.tap.incoming = lambda data: data
        if b.tap.text.endswith("?") and "!" in b.tap.text:  # A Grbl that was still moving has been left in a hold.
            b.board.receive(b"~")
        _assert_recovers(b)

    def test_a_firmware_that_never_stops_talking_cannot_hold_the_driver(
        self, rig: Rig, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        b = self.bench(rig)

        def chatter(_: float) -> bytes:
            b.world.clock.sleep(0.3)
            return b"echo:busy: processing\n" if rig.arm.protocol in ("marlin", "printer") else b"[MSG:more]\r\n"

        monkeypatch.setattr(b.tap, "read", chatter)
        start_s = b.world.clock.now_s()
        with pytest.raises(RigFault):
            b.arm.travel(b.spot)
        assert b.world.clock.now_s() - start_s < rig.arm.motion_timeout_s + 10

    def test_a_new_program_takes_over_from_one_killed_in_the_middle_of_a_command(self, rig: Rig) -> None:
        b = self.bench(rig)
        b.pick()
        b.arm.rise()
        b.after(0.1, b.world.port.close)
        with pytest.raises(RigFault):
            b.arm.travel(b.spot)
        b.board.receive(b.tap.sent[-2][:3])
        b.arm = open_arm(rig, b.tap, b.world.clock)
        _assert_recovers(b)

    def test_the_emulator_can_be_pickled_in_the_middle_of_a_move(self, rig: Rig) -> None:
        b, saved = self.bench(rig), list[bytes]()
        b.after(0.1, lambda: saved.append(pickle.dumps(b.world)))
        b.arm.travel(b.piece)
        world = pickle.loads(saved[0])
        arm = open_arm(rig, world.port, world.clock)
        arm.home()
        arm.travel(b.spot)
        assert world.mechanism.pose.values[:2] == pytest.approx((b.spot.x_mm, b.spot.y_mm), abs=0.01)

    @pytest.mark.parametrize("chunk", [1, 7])
    def test_replies_may_arrive_in_any_pieces(self, rig: Rig, chunk: int) -> None:
        b = self.bench(rig, home=False)
        b.tap.chunk = chunk
        b.arm.home()
        b.pick()
        assert b.head.held is b.world.bodies[0]

    def test_no_damage_to_a_reply_hangs_crashes_or_repeats_a_move(self, rig: Rig) -> None:
        for seed in range(_DAMAGE_TRIALS):
            b, rng = self.bench(rig), random.Random(seed)
            b.tap.incoming, b.tap.chunk = _damage_one_reply(rng), rng.choice([None, 1, 5])
            start_s = b.world.clock.now_s()
            with suppress(RigFault):
                b.pick()
                b.arm.travel(b.spot)
                assert b.head.pose.distance_mm(b.arm.pose) < 0.01, seed
            assert all(first != second for first, second in itertools.pairwise(self.moves(b.tap.sent))), seed
            assert b.world.clock.now_s() - start_s < 60, seed
            b.tap.incoming = bytes
            b.arm.home()
            assert b.head.collisions == 0, seed


def _damage_one_reply(rng: random.Random) -> Callable[[bytes], bytes]:
    """One of the next 46 replies is dropped, cut short, repeated, or has bytes replaced or inserted."""
    until_damage = itertools.count(rng.randrange(46), -1)

    def damage(data: bytes) -> bytes:
        if next(until_damage) != 0:
            return data
        at, noise = rng.randrange(len(data)), rng.randbytes(rng.randint(1, 6))
        return rng.choice(
            [b"", data[:at], data * 2, data[:at] + noise[:1] + data[at + 1 :], data[:at] + noise + data[at:]]
        )

    return damage


def _skip_without_switch(rig: Rig) -> None:
    if rig.arm.sensing == "camera":
        pytest.skip("this rig has no contact switch")


def _assert_recovers(b: Bench) -> None:
    assert not b.arm.homed
    with pytest.raises(Refused, match="Home it"):
        b.arm.travel(b.spot)
    b.arm.home()
    b.arm.travel(b.spot)
    assert b.head.pose.values[:3] == pytest.approx((b.spot.x_mm, b.spot.y_mm, b.rig.arm.safe_z_mm), abs=0.01)
    assert b.head.collisions == 0
