"""Loads and stacks in the console and the report. The test plays the cell, on top of a short recorded run."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from jigcell import events
from jigcell.cell import RunState, State, read_journal
from jigcell.cell.operator import Operator
from jigcell.config.table import Area
from jigcell.console.feed import EventFeed
from jigcell.console.report import write_report
from jigcell.console.robot_console import RobotConsole, RunBindings
from jigcell.console.server import open_listener, serving
from jigcell.console.summary import STATE_LABELS
from jigcell.drivers import Stopped, open_arm
from jigcell.geometry import Pose
from tests.cells import world_of
from tests.console.served import PATIENCE_S, request

expect = pytest.importorskip("playwright.sync_api").expect

RECORDED = Path(__file__).parents[1] / "cli" / "run-format-1"


@pytest.fixture
def history():
    """Four pieces have been found, and nothing has moved."""
    recorded = read_journal(RECORDED)
    return [recorded[0], *(event for event in recorded if isinstance(event, events.PieceFound))]


def load_request(history):
    return events.LoadRequested(area=Area.model_validate(history[0].area), room=40, text="Spread <b>40</b> pieces.")


def stacking(history, piece, on):
    pose = Pose(history[1].pose.position)
    return [events.PieceMoving(piece=piece, to=(pose,)), events.PieceStacked(piece=piece, pose=pose, on=on)]


class Keyboard:
    """A `PolledSupply`."""

    answer, shown = None, 0

    def show(self, request):
        self.shown += 1

    def poll(self):
        return self.answer


@pytest.fixture
def rig(history):
    world, keyboard = world_of((2, 2)), Keyboard()
    arm, address = open_arm(world.rig, world.port, world.clock), open_listener("127.0.0.1", 0)
    console = RobotConsole(arm)
    console.follow(RECORDED, history, SimpleNamespace(state=State.CHOOSING, matches=None))
    camera = SimpleNamespace(latest=None, capture=lambda: None)
    bindings = RunBindings(RunState.of(history), history.append, camera, Operator(), keyboard)

    def until(wanted):
        deadline_s = time.monotonic() + PATIENCE_S
        while not wanted(status := json.loads(console.news(0))["status"]):
            assert time.monotonic() < deadline_s, status
            time.sleep(0.02)
        return status

    def ask():
        """The future answer, and the request's id."""
        history.append(load_request(history))
        return cell.submit(console.next_load, history[-1]), until(lambda status: status["load"])["load"]["id"]

    def post(name, **body):
        return request(address.url, "POST", f"/api/{name}", body or None)[0]

    with serving(console, address), console.in_control(bindings), ThreadPoolExecutor(1) as cell:
        yield SimpleNamespace(console=console, url=address.url, keyboard=keyboard, ask=ask, post=post, until=until)
        arm.stop()


def test_an_answer_counts_once_and_only_for_its_own_request(rig):
    answer, first = rig.ask()
    assert rig.post("load", request=first, answer="maybe") == 422
    assert [rig.post("load", request=first, answer=word) for word in ("more", "last")] == [204, 409]
    assert answer.result(PATIENCE_S) == "more"
    answer, _ = rig.ask()
    assert rig.post("load", request=first, answer="more") == 409
    rig.keyboard.answer = "none"
    assert answer.result(PATIENCE_S) == "none"
    assert rig.console.status()["load"] is None


def test_pause_and_stop_work_while_the_cell_waits(rig):
    answer, waiting = rig.ask()
    rig.post("pause")
    rig.until(lambda status: status["mode"] == "paused")
    assert rig.post("load", request=waiting, answer="more") == 409
    rig.post("resume")
    rig.until(lambda status: rig.keyboard.shown == 2)
    rig.post("stop")
    assert isinstance(answer.exception(PATIENCE_S), Stopped)
    assert rig.post("load", request=waiting, answer="more") == 409


def test_the_owner_adds_pieces_on_the_page(rig, page):
    page.goto(rig.url)
    expect(page.locator("#mode")).to_contain_text("Running")
    assert not rig.console.wants_to_add_pieces()
    page.get_by_role("button", name="Add pieces").click()
    expect(page.locator("#load")).to_contain_text("Keep clear")
    assert [rig.console.wants_to_add_pieces(), rig.console.wants_to_add_pieces()] == [True, False]

    answer, _ = rig.ask()
    expect(page.locator("#load")).to_contain_text("Spread <b>40</b> pieces.")
    assert rig.post("add") == 409
    page.get_by_role("button", name="these are the last").dblclick()
    assert answer.result(PATIENCE_S) == "last"
    expect(page.locator("#load")).to_be_hidden()
    expect(page.locator("#notice")).to_be_hidden()


def test_the_feed_follows_a_stack_as_it_grows_and_shrinks(history):
    feed = EventFeed()

    def places_after(*more):
        history.extend(more)
        feed.catch_up(history)
        return {piece: now[3:] for update in feed.updates for piece, now in update.get("pieces", {}).items() if now}

    three = {0: [1, True], 1: [2, True], 2: [3, False], 3: []}
    assert places_after(*stacking(history, 1, on=0), *stacking(history, 2, on=1)) == three
    assert places_after(events.PieceLocated(piece=2, pose=Pose(5j))) == three
    assert places_after(events.PieceMoving(piece=2, to=())) == {0: [1, True], 1: [2, False], 2: [], 3: []}
    assert places_after(events.PieceUnlocated(piece=0, to=())) == {0: [], 1: [], 2: [], 3: []}


@pytest.mark.parametrize(
    "end", [events.LoadAnswered(answer="more"), events.StateEntered(state="stopped"), events.RunResumed()]
)
def test_the_area_is_highlighted_only_while_the_cell_waits(history, end):
    feed, asked = EventFeed(), load_request(history)
    feed.catch_up([*history, asked, end])
    assert [update["load"] for update in feed.updates if "load" in update] == [asked.area.model_dump(), False]


def test_the_report_replays_stacks(history, page, tmp_path):
    history += [*stacking(history, 1, on=0), *stacking(history, 2, on=1), load_request(history)]
    page.goto(write_report(tmp_path, history, None).as_uri())
    expect(page.locator("#stack-key")).to_be_visible()
    expect(page.locator("#log")).to_contain_text("Spread <b>40</b> pieces.")
    page.locator("#find").fill("2")
    expect(page.locator("#detail")).to_contain_text("on top of a stack of 3")
    page.locator("#scrub").press("Home")
    page.locator("#find").fill("0")
    expect(page.locator("#detail")).to_contain_text("covered, at level 1")


def test_every_state_has_a_label():
    assert set(State) <= STATE_LABELS.keys()
