"""The console, in a browser and over HTTP, on simulated runs."""

import json
import os
import queue
import signal
import threading

import pytest

from jigcell import resume
from jigcell.cell import RunState, read_journal
from jigcell.console.server import open_listener
from jigcell.manipulation import InsertionResult, RobotManipulator
from jigcell.solver import Verdict
from tests.cells import records_in
from tests.console.canvas import MapText
from tests.console.served import PATIENCE_S
from tests.platforms import needs_pty, needs_signals

expect = pytest.importorskip("playwright.sync_api").expect


def records(folder, kind):
    return [record for record in records_in(folder) if record["kind"] == kind]


def paused_between_placements(serve, folder, speed=20):
    served = serve("resume", folder, "--console", "--speed", speed)
    served.post("pause")
    served.step_until(lambda status: status["state"] == "choosing")
    return served


def test_an_operator_watches_pauses_steps_overrules_stops_and_resumes_to_the_end(serve, half_done, page):
    served = paused_between_placements(serve, half_done)
    page.goto(served.url)
    mode, count = page.locator("#mode"), page.locator("#count")
    expect(mode).to_contain_text("Paused")
    expect(count).to_contain_text("3 of 12 placed")
    expect(page.locator("#matrix-note")).to_have_text("2 fixed, 0 banned")
    page.wait_for_function("() => document.getElementById('camera').naturalWidth > 100")

    page.get_by_role("button", name="Step").click()
    expect(count).to_contain_text("4 of 12 placed")
    expect(mode).to_contain_text("Paused")

    before = served.status()["arm"]
    page.get_by_role("button", name="X+").click()
    assert served.until(lambda status: status["arm"] != before)["arm"] == {**before, "x_mm": before["x_mm"] + 10}

    doubted = records(half_done, "verdict")[-1]
    page.locator("#log button").first.click()
    expect(page.locator("#detail-title")).to_contain_text(f"Join of pieces {doubted['piece']} and")
    expect(page.locator("#detail")).to_contain_text("it seated")
    page.get_by_role("button", name="Mark incorrect").click()
    expect(page.locator("#matrix-note")).to_have_text("2 fixed, 1 banned")
    page.get_by_role("button", name="Step").click()
    expect(page.locator("#log")).to_contain_text("Frame round 2")
    expect(mode).to_contain_text("Paused")
    # The verdict was right after all.
    page.get_by_role("button", name="Mark correct").click()
    expect(page.locator("#matrix-note")).to_have_text("3 fixed, 0 banned")

    page.get_by_role("button", name="Resume").click()
    expect(mode).to_contain_text("Running")
    page.keyboard.press("p")
    expect(mode).to_contain_text("Paused")
    page.get_by_role("button", name="Resume").click()
    expect(mode).to_contain_text("Running")
    page.keyboard.press("Escape")
    expect(page.locator("#banner")).to_contain_text("Stopped by the operator.")
    assert json.loads((half_done / "summary.json").read_text())["status"] == "stopped"

    page.get_by_role("button", name="Resume").click()
    expect(mode).to_contain_text("Complete")
    status, printed = served.end()
    assert status == 0
    assert "17 of 17 joins made" in printed
    overruled = [(record["joins"], record["verdict"]) for record in records(half_done, "overruled")]
    assert overruled == [(doubted["joins"], "incorrect"), (doubted["joins"], "correct")]
    with page.expect_download() as saved:
        page.get_by_role("link", name="Save the report").click()
    assert saved.value.path().read_bytes() == (half_done / "report.html").read_bytes()


def test_a_mistaken_mark_and_a_skip_are_named_and_undone_after_the_run_has_ended_incomplete(serve, half_done, page):
    run_state, text = RunState.of(read_journal(half_done)), MapText(page)
    marked, skipped = run_state.trials[-1].piece, min(run_state.plan.slot_of.keys() - run_state.plan.frame)
    served = paused_between_placements(serve, half_done, speed=100)
    page.goto(served.url)
    page.locator("#log button").first.click()
    page.get_by_role("button", name="Mark incorrect").dblclick()
    page.locator("#find").fill(str(skipped))
    page.get_by_role("button", name="Skip this piece").press("Enter")
    orders = page.locator("#orders li")
    expect(orders).to_contain_text([f"Marked piece {marked} incorrect beside", f"Skipped piece {skipped}"])
    page.get_by_role("button", name="Resume").click()

    to_do = page.locator("#to-do")
    expect(to_do.locator("li").first).to_contain_text(f"1The operator marked piece {marked} incorrect beside")
    expect(to_do).to_contain_text("was skipped by the operator")
    expect(to_do).not_to_contain_text("damage")
    expect(page.locator("#warning")).to_contain_text("Resume homes the arm")
    assert abs(text.to_do_number(1) - text.piece_number(marked)) < 40
    assert len({text.to_do_number(item + 1) for item in range(to_do.locator("li").count())}) >= 3
    for left in (1, 0):
        orders.first.get_by_role("button", name="Undo").press("Enter")
        expect(orders).to_have_count(left)
    expect(to_do).to_contain_text("Marks or skips have changed")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#mode")).to_contain_text("Complete")
    status, printed = served.end()
    assert status == 0
    assert "The operator gave 1 mark and 1 skip; 2 undone." in printed

    page.goto((half_done / "report.html").as_uri())
    expect(page.locator(".outcome dl")).to_contain_text("Operator's marks1Operator's skips1")
    expect(page.locator(".orders tbody tr")).to_contain_text(["Undone or replaced at"] * 2)


@pytest.fixture
def doubtful(half_done, monkeypatch):
    """A piece whose tests stay undecidable until the operator confirms it."""
    run_state = RunState.of(read_journal(half_done))
    doubtful, test = min(run_state.plan.slot_of.keys() - run_state.plan.frame), RobotManipulator.test

    def never_sure(manipulator, task, *rest):
        unsure = task.piece == doubtful and not task.operator_confirmed
        return (
            InsertionResult(Verdict.UNDECIDABLE, "<b>a bad reading</b>") if unsure else test(manipulator, task, *rest)
        )

    monkeypatch.setattr(RobotManipulator, "test", never_sure)
    return doubtful


def test_with_no_page_and_no_terminal_a_question_is_deferred(half_done, doubtful, jigcell):
    status, printed, _ = jigcell("resume", half_done, "--console", "--port", 0, "--speed", 10_000)
    assert status == 1
    assert f"Piece {doubtful}, at" in printed
    assert [record["piece"] for record in records(half_done, "asked")] == [doubtful]


@needs_pty
def test_without_the_console_the_question_comes_in_the_terminal(half_done, doubtful, jigcell, monkeypatch):
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "w") as typing, os.fdopen(terminal) as stdin:
        print("what?\nFits", file=typing, flush=True)
        monkeypatch.setattr("sys.stdin", stdin)
        status, printed, _ = jigcell("resume", half_done)
    assert status == 0
    assert printed.count(f"cannot tell whether piece {doubtful} fits") == 2


def test_an_undecidable_join_is_settled_on_the_page(half_done, doubtful, page):
    events, statuses = queue.Queue(), []
    options = {"console": True, "speed": 20, "port": 0, "on_event": events.put}
    run = threading.Thread(target=lambda: statuses.append(resume(half_done, **options).status), daemon=True)
    run.start()
    page.goto(events.get(timeout=120).text.removeprefix("The console is at "))
    expect(page.locator("#question")).to_contain_text(f"cannot tell whether piece {doubtful} fits")
    expect(page.locator("#detail")).to_contain_text("<b>a bad reading</b>")
    with page.expect_response("**/api/order"):  # Closing the page sooner could cancel the request.
        page.get_by_role("button", name="It fits").click()
    page.close()
    run.join(PATIENCE_S)
    assert statuses == ["complete"]
    assert [(r["piece"], r["verdict"]) for r in records(half_done, "overruled")] == [(doubtful, "correct")]


def test_a_skipped_piece_is_left_out_until_it_is_tried_again(serve, half_done):
    run_state = RunState.of(read_journal(half_done))
    left_out, retried = sorted(run_state.plan.slot_of.keys() - run_state.plan.frame)
    served = paused_between_placements(serve, half_done, speed=100)
    for answer, piece in (("skip", left_out), ("skip", retried), ("retry", retried)):
        assert served.post("order", answer=answer, piece=piece) == 204
    served.post("resume")
    status, printed = served.finish()
    assert status == 1
    assert "11 of 12 pieces placed" in printed
    assert RunState.of(read_journal(half_done)).inventory.set_aside == {left_out: "the operator skipped it"}


@needs_signals
def test_commands_that_make_no_sense_are_refused_and_move_nothing(serve, half_done):
    served = paused_between_placements(serve, half_done)
    arm = served.status()["arm"]
    assert served.post("jog", axis="x", by=101) == 422
    assert served.post("jog", axis="x", by=float("nan")) == 422
    assert served.post("jog", axis="z", by=-1) == 422
    assert served.post("order", answer="skip", piece=12) == 409
    assert served.post("order", answer="skip", piece=-1) == 409
    assert served.post("order", answer="correct", piece=0, trial=99) == 409
    assert served.post("order", answer="correct", piece=0) == 409
    assert served.post("order", answer="unmark", piece=0, trial=0) == 409
    assert served.post("end") == 409
    assert served.post("dance") == 404
    assert served.status()["arm"] == arm

    for _ in range(8):
        served.post("jog", axis="y", by=100)
    assert served.until(lambda status: "Refused" in status["notice"])["mode"] == "paused"

    served.post("stop")
    assert served.until(lambda status: status["mode"] == "stopped")["arm"] is None
    assert [served.post("step"), served.post("jog", axis="x", by=1)] == [409, 409]
    served.process.send_signal(signal.SIGINT)
    assert served.finish()[0] == 3


def test_stop_overtakes_the_queue(serve, half_done):
    served = serve("resume", half_done, "--console", "--speed", 3)
    served.post("pause")
    served.until(lambda status: status["mode"] == "paused")
    for by in (90, -90) * 3:
        assert served.post("jog", axis="turn", by=by) == 204
    served.post("stop")
    served.until(lambda status: status["mode"] == "stopped")
    jogs = len(records(half_done, "jogged"))
    served.post("resume")
    served.until(lambda status: status["mode"] == "running")
    served.post("pause")
    served.until(lambda status: status["mode"] == "paused")
    assert len(records(half_done, "jogged")) == jogs < 6


@needs_signals
def test_a_signal_ends_the_process_without_waiting_for_the_page(half_done, serve):
    served = serve("resume", half_done, "--console")
    served.until(lambda status: status["arm"] and status["state"])
    served.process.terminate()
    status, printed = served.finish()
    assert status == 3
    assert "jigcell resume" in printed


def test_a_port_in_use_is_refused_before_anything_is_written(jigcell, tmp_path):
    with open_listener("127.0.0.1", 0).listener as taken:
        status, _, errors = jigcell("simulate", "--console", "--port", taken.getsockname()[1], "--out", tmp_path / "a")
    assert (status, errors.count("\n")) == (2, 1)
    assert "already in use" in errors
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("options", "remedy"),
    [(["--port", 1234], "Add --console"), (["--speed", 0], "0.1 to"), (["--speed", "nan"], "0.1 to")],
)
def test_bad_options_name_their_remedy(jigcell, options, remedy):
    status, _, errors = jigcell("simulate", *options)
    assert status == 2
    assert remedy in errors
