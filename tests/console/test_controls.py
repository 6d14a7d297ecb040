"""The console's controls and its layout on a phone. The arm is emulated, and the test plays the cell on a recording."""

import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from jigcell.cell import RunState, State, read_journal, summarise
from jigcell.cell.operator import Operator, OperatorCommand
from jigcell.console.robot_console import RobotConsole, RunBindings
from jigcell.console.server import open_listener, serving
from jigcell.drivers import Stopped, open_arm
from tests.cells import world_of
from tests.console.canvas import MapText
from tests.console.served import PATIENCE_S

expect = pytest.importorskip("playwright.sync_api").expect

PHONES = [(360, 640), (375, 553), (390, 720), (640, 360), (720, 390)]


@pytest.fixture
def rig(half_done):
    """A run with 3 of 12 pieces placed, which passes from one safe point to the next and does nothing else."""
    world, history = world_of((2, 2)), read_journal(half_done)
    arm, address, run_state = (
        open_arm(world.rig, world.port, world.clock),
        open_listener("127.0.0.1", 0),
        RunState.of(history),
    )
    console, orders = RobotConsole(arm), []
    console.follow(half_done, history, SimpleNamespace(state=State.CHOOSING, matches=None, apply_command=orders.append))
    camera = SimpleNamespace(latest=None, capture=lambda: None)

    def work():
        with suppress(Stopped), console.in_control(RunBindings(run_state, history.append, camera, Operator())):
            while True:
                arm.checkpoint()

    arm.home()
    arm.pause()
    cell = threading.Thread(target=work)
    with address.listener, serving(console, address):
        cell.start()
        yield SimpleNamespace(url=address.url, console=console, history=history, run_state=run_state, orders=orders)
        arm.stop()
        cell.join(PATIENCE_S)


def test_a_double_click_steps_once_and_a_refused_jog_is_told_each_time(rig, page):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url.rpartition("/")[2]))
    page.goto(rig.url)
    notice = page.locator("#notice")
    with page.expect_response("**/api/step"):
        page.get_by_role("button", name="Step").dblclick()
    page.locator("#jog-by").select_option("50")
    expect(notice).to_be_hidden()
    assert sent == ["step"]

    while not rig.console.status()["notice"]:
        with page.expect_response("**/api/jog"):
            page.get_by_role("button", name="X+").click()
    for _ in range(2):
        expect(notice).to_be_visible()
        expect(notice).to_contain_text("Refused")
        notice.evaluate("(shown) => (shown.hidden = true)")  # As it is after some seconds.
        page.get_by_role("button", name="X+").click()
    expect(notice).to_be_visible()


def test_the_piece_box_says_when_there_is_no_such_piece_and_skip_asks_before_it_lifts(rig, page):
    page.goto(rig.url)
    expect(page.locator("#count")).to_contain_text("3 of 12")
    for number in ("12", "-1", "1.5", "1073741825"):
        page.locator("#find").fill(number)
        expect(page.locator("#detail")).to_have_text(
            f"There is no piece {number}. The pieces are numbered from 0 to 11."
        )
        expect(page.locator("#find-note")).to_have_text("No such piece")
        page.evaluate("() => new Promise(requestAnimationFrame)")  # The fixture fails on an error in the drawing.

    placed, overtaken = min(rig.run_state.inventory.placed), min(rig.run_state.inventory.loose)
    page.locator("#find").fill(str(overtaken))
    rig.run_state.inventory.placed.add(overtaken)  # The page does not know yet.
    page.get_by_role("button", name="Skip this piece").press("Enter")
    expect(page.locator("#notice")).to_contain_text("placed meanwhile, so it was not skipped")

    page.locator("#find").fill(str(placed))
    page.get_by_role("button", name="Skip this piece").dblclick()
    expect(page.locator("#detail")).to_contain_text(f"Lift piece {placed} out of the puzzle?")
    page.get_by_role("button", name="Keep it").press("Enter")
    page.get_by_role("button", name="Skip this piece").press("Enter")
    assert rig.orders == []
    with page.expect_response("**/api/order"):
        page.get_by_role("button", name="Lift and skip it").press("Enter")
    while not rig.orders:
        page.wait_for_event("response")
    assert rig.orders == [OperatorCommand("skip", placed)]


def is_whole(locator):
    """Whether nothing of an element is cut off, by its own box or by the screen's."""
    return locator.evaluate("""(element) => {
      const { left, top, right, bottom } = element.getBoundingClientRect();
      const onScreen = Math.min(left, top, innerWidth - right, innerHeight - bottom) >= 0;
      return onScreen && right > left && element.scrollWidth <= element.clientWidth;
    }""")


def test_a_phone_shows_the_numbers_the_time_left_and_the_warning_beside_resume(rig, browser):
    with browser.new_context(viewport={"width": 412, "height": 900}, is_mobile=True, has_touch=True) as phone:
        page = phone.new_page()
        text = MapText(page)
        page.goto(rig.url)
        expect(page.locator("#count")).to_contain_text("left")
        for warning in ("Resume and Step move the arm", "Resume homes the arm, which moves it"):
            expect(page.locator("#warning")).to_contain_text(warning)
            for width, height in PHONES:
                page.evaluate("drawnText.length = 0")
                page.set_viewport_size({"width": width, "height": height})
                page.locator("#log").scroll_into_view_if_needed()
                for part in ("#count", "#warning", "#add", "#pause", "#step", "#resume", "#stop"):
                    assert is_whole(page.locator(part)), (part, width, height)
                assert page.evaluate("document.documentElement.scrollWidth") == width
                assert page.locator(".bar").bounding_box()["height"] < height / 3
                assert len({text.piece_number(piece) for piece in range(12)}) == 12
            rig.console.resumable, rig.console.summary = True, summarise(rig.run_state, "Stopped by the operator.", 0)

        for question, answer in (("What are M and the tour?", "order round the"), ("What is RMS?", "Root mean square")):
            page.get_by_text(question).tap()
            expect(page.get_by_text(answer)).to_be_visible()


def test_stop_during_calibration_is_told_as_such(serve, page, tmp_path):
    served = serve("simulate", "--size", "2x2", "--console", "--out", tmp_path)
    served.post("pause")
    page.goto(served.url)
    expect(page.locator("#doing")).to_have_text("Calibrating")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#banner")).to_contain_text("Stopped by the operator.")
    expect(page.locator("#banner")).to_contain_text("still being calibrated, so start the command again")
    page.get_by_role("button", name="Close jigcell").click()
    assert served.finish()[0] == 3
