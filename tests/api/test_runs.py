"""`simulate`, `calibrate`, `run` and `resume`."""

import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import jigcell
from jigcell.app.world import simulated_operator
from jigcell.cell import read_journal
from jigcell.config import save_rig
from tests.cells import world_of
from tests.drivers.bench import changed

STOPPED_RUN = Path(__file__).parents[1] / "cli" / "run-format-1"


def read(folder, name):
    return json.loads((folder / name).read_text())


def test_a_simulation_in_a_thread_is_silent_and_reports_its_files_and_events(small_rig, tmp_path, capfd):
    events, matched = [], []
    options = {"on_event": events.append, "matcher": lambda matches: matched.append(matches) or matches}
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(jigcell.simulate, rig=str(small_rig), size=(2, 2), out=tmp_path, **options).result()
    assert (run.status, run.folder, run.failure, run.joins_made, len(matched)) == ("complete", tmp_path, None, 4, 1)
    assert (run.summary, run.world) == (read(tmp_path, "summary.json"), read(tmp_path, "world.json"))
    assert run.summary.keys() == jigcell.Summary.__required_keys__
    assert run.world.keys() == jigcell.WorldReport.__required_keys__
    assert events == read_journal(tmp_path)
    assert sum(isinstance(event, jigcell.VerdictGiven) for event in events) == 4
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("error", [jigcell.RigFault("the caller's own"), KeyboardInterrupt()])
def test_an_exception_in_a_callback_propagates_and_leaves_a_stopped_run(error, tmp_path):
    folder, handlers = shutil.copytree(STOPPED_RUN, tmp_path / "run"), []

    def fail(event):
        handlers.append(signal.getsignal(signal.SIGINT))
        if isinstance(event, jigcell.PieceMoving):
            raise error

    with pytest.raises(type(error)) as raised:
        jigcell.resume(folder, on_event=fail)
    assert (raised.value, set(handlers)) == (error, {signal.getsignal(signal.SIGINT)})
    assert read(folder, "summary.json")["to_do"] == [f"Stopped by {error!r}."]
    assert read_journal(folder)[-1].state == "stopped"


def test_a_verdict_rule_gives_the_verdicts(tmp_path):
    folder = shutil.copytree(STOPPED_RUN, tmp_path / "run")
    verdicts = iter([jigcell.Verdict.UNDECIDABLE, "perhaps"])
    with pytest.raises(jigcell.InputError, match="The verdict rule returned 'perhaps'"):
        jigcell.resume(folder, verdict_rule=lambda seams: next(verdicts))
    assert read(folder, "summary.json")["verdicts"]["undecidable"] == 1
    assert jigcell.resume(str(folder)).status == "complete"


def test_a_simulated_calibration_reports_its_progress(small_rig, tmp_path):
    events = []
    result = jigcell.calibrate(small_rig, sim=True, size="2x2", step="lens", out=tmp_path, on_event=events.append)
    assert (result.status, result.path, result.world) == ("complete", None, read(tmp_path, "world.json"))
    assert {type(event) for event in events} == {jigcell.StageProgress, jigcell.Notice}


class InstantArm:
    """A driver with no port, which moves a simulated mechanism directly."""

    def __init__(self, mechanism):
        self.mechanism, self.interrupt_when_holding, self.calls = mechanism, False, []

    def connect(self):
        return "instant"

    def review(self):
        return iter(())

    def home(self):
        self.set_vacuum(False)
        self.mechanism.home(jigcell.ArmPose(-2, -2, -1, 0))
        return self.mechanism.pose

    def move(self, target, speed_mm_s):
        if self.interrupt_when_holding and self.mechanism.held:
            self.interrupt_when_holding = False
            raise KeyboardInterrupt
        self.mechanism.move_to(target)
        return target

    def touching(self):
        return self.mechanism.touching

    def set_vacuum(self, on):
        self.calls.append("vacuum on" if on else "vacuum off")
        self.mechanism.set_vacuum(on)

    def halt(self):
        self.calls.append("halt")


def test_a_rig_with_a_python_driver_is_calibrated_run_interrupted_and_resumed(tmp_path, monkeypatch):
    world, rig = world_of((2, 2)), tmp_path / "rig.yaml"
    arm_settings = {"protocol": "python", "port": None, "sensing": "switch"}
    save_rig(changed(world.rig, arm=arm_settings, vacuum={"grip_s": 0, "release_s": 0}), rig)
    for module in ("calibrate", "runs"):
        monkeypatch.setattr(f"jigcell.app.{module}.open_camera", lambda *_: world.camera)
    arm = InstantArm(world.mechanism)
    driver = {"driver": lambda rig, link: arm}
    with pytest.raises(jigcell.InputError, match="Pass operator="):
        jigcell.calibrate(rig, out=tmp_path / "cal", **driver)
    result = jigcell.calibrate(rig, out=tmp_path / "cal", operator=simulated_operator(world), **driver)
    assert (result.status, result.path) == ("complete", tmp_path / "calibration.json")
    assert result.verification["p95_mm"] == read(result.folder, "verification.json")["p95_mm"]

    arm.interrupt_when_holding = True
    with pytest.raises(KeyboardInterrupt):
        jigcell.run(rig, out=tmp_path / "run", **driver)
    assert arm.calls[-3:] == ["vacuum on", "halt", "vacuum off"]
    with pytest.raises(ZeroDivisionError):
        jigcell.resume(tmp_path / "run", verdict_rule=lambda seams: 1 / 0, **driver)
    assert arm.calls[-2:] == ["vacuum off", "halt"]
    run = jigcell.resume(tmp_path / "run", **driver)
    assert (run.status, run.world, world.joins()) == ("complete", None, (4, 4))
