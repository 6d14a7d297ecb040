import signal
import threading
import time

import pytest

from jigcell.cli import signals
from jigcell.cli.signals import obey_signals
from jigcell.drivers import Stopped
from tests.drivers.bench import bench


def eventually(condition):
    deadline_s = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.005)


def test_another_thread_can_pause_step_resume_and_stop():
    b, passed, ended = bench("grbl"), [], []

    def work():
        try:
            for n in range(4):
                b.pick()
                if n == 3:
                    b.arm.pause()
                b.arm.checkpoint()
                passed.append(n)
        except Stopped:
            ended.append(True)

    b.arm.pause()
    threading.Thread(target=work, daemon=True).start()
    eventually(lambda: b.arm.paused)
    assert (passed, b.head.pose.z_mm) == ([], b.rig.arm.safe_z_mm)
    b.arm.step()
    eventually(lambda: passed == [0] and b.arm.paused)
    b.arm.resume()
    eventually(lambda: passed == [0, 1, 2] and b.arm.paused)
    b.arm.stop()
    eventually(lambda: ended)


def test_one_ctrl_c_lets_the_move_end_and_enter_goes_on(monkeypatch, capfd):
    b, presses = bench("grbl"), iter([False, True, False, True])
    monkeypatch.setattr(signals, "has_terminal", lambda: True)
    monkeypatch.setattr(signals, "_enter_pressed", lambda: next(presses))
    with obey_signals(b.arm):
        for point in (b.spot, b.piece):
            b.after(0.1, lambda: signal.raise_signal(signal.SIGINT))
            b.arm.travel(point)
            b.arm.checkpoint()
    assert list(presses) == []
    assert capfd.readouterr().err.count("Enter goes on") == 2


def test_without_a_terminal_one_ctrl_c_ends_the_work_at_the_safe_point():
    b = bench("grbl")
    with obey_signals(b.arm):
        b.after(0.1, lambda: signal.raise_signal(signal.SIGINT))
        b.arm.travel(b.spot)
        with pytest.raises(Stopped, match="safe point"):
            b.arm.checkpoint()
    assert b.head.pose.point == b.spot


@pytest.mark.parametrize("numbers", [[signal.SIGINT] * 2, [signal.SIGTERM], [signal.SIGTERM] * 3])
def test_a_second_ctrl_c_or_sigterm_stops_the_move(numbers):
    b, handler = bench("grbl"), signal.getsignal(signal.SIGINT)
    b.after(0.1, lambda: [signal.raise_signal(number) for number in numbers])
    with pytest.raises(Stopped), obey_signals(b.arm):
        b.arm.travel(b.spot)
    b.settle()
    assert b.head.pose.x_mm > b.spot.x_mm + 20
    assert signal.getsignal(signal.SIGINT) is handler


def test_sigterm_interrupts_work_that_is_not_the_arms():
    b = bench("grbl")
    with obey_signals(b.arm), pytest.raises(Stopped):
        signal.raise_signal(signal.SIGTERM)


def test_any_exception_in_a_move_halts_the_machine():
    b = bench("grbl")
    b.after(0.1, lambda: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        b.arm.travel(b.spot)
    b.settle()
    assert b.head.pose.x_mm > b.spot.x_mm + 20
    assert not b.arm.homed
