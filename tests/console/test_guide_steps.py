"""The guide's steps on a phone: what a finger can do by mistake, and how the guide recovers."""

import json
import shutil

import pytest

from jigcell.cell import RunState, read_journal
from tests.console.puzzler import DOUBLE_TAP, Person, expect, truth_of
from tests.console.served import Served
from tests.scenes import save, scatter

PHONES = (360, 640), (375, 553), (390, 720), (640, 360), (720, 390), (667, 320)
RING = """(canvas) => new Promise((resolve) => requestAnimationFrame(() => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const [xs, ys] = [[], []];
  for (let n = 0; n < width * height; n++) {
    if (data[4 * n] === 0x4c && data[4 * n + 1] === 0xc2 && data[4 * n + 2] === 0xff) {
      xs.push((n % width) / width);
      ys.push(Math.floor(n / width) / height);
    }
  }
  const [left, right, top, bottom] = [xs, ys].flatMap((all) => [Math.min(...all), Math.max(...all)]);
  resolve(xs.length ? { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left } : null);
}))"""


@pytest.fixture(scope="module")
def _begun(tmp_path_factory):
    scene, folder = scatter(3, 3), tmp_path_factory.mktemp("begun")
    served = Served("guide", save(folder / "photo.png", scene.photo()), "--out", folder / "run")
    try:
        served.until(lambda status: status["step"])
        served.post("stop")
        assert served.finish()[0] == 3
    finally:
        served.close()
    return folder / "run", truth_of(scene, 3)


@pytest.fixture
def resume(_begun, serve, page, tmp_path):
    """Resumes a 3x3 puzzle that is at its first step. The person remembers any earlier sitting."""
    folder, known = shutil.copytree(_begun[0], tmp_path / "run"), {}

    def start():
        person = Person(serve("resume", folder), page, _begun[1])
        person.known, person.hurried = known, True
        return person

    return start


def stop(person):
    person.press("Stop for now")
    assert person.served.finish()[0] == 3


def box(page, selector):
    found = page.locator(selector).bounding_box()
    return found["x"], found["y"], found["x"] + found["width"], found["y"] + found["height"]


def check_buttons(page):
    """Each is wholly in view, large enough for a finger, and holds its label."""
    width, height = page.viewport_size.values()
    for button in page.locator(".answers > :visible, .bar button:visible").all():
        at = button.bounding_box()
        assert 0 <= at["x"] <= width - at["width"] + 0.5
        assert 0 <= at["y"] <= height - at["height"] + 0.5
        assert min(at["width"], at["height"]) >= 44
        assert button.evaluate("b => b.scrollWidth <= b.clientWidth && b.scrollHeight <= b.clientHeight")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_double_tap_answers_one_step_and_does_not_press_finish(resume, page, tmp_path):
    page.set_viewport_size({"width": 375, "height": 553})
    person = resume()
    person.go_on_until(lambda step: step["joins"])
    for apart_ms in (125, 300, 460):
        page.evaluate(DOUBLE_TAP, ["[data-reply=fits]", apart_ms])
        person.look()
        person.read()
    assert RunState.of(read_journal(tmp_path / "run")).guided.replies == ["done", "fits", "fits", "fits"]
    person.answer()
    person.go_on_until(lambda step: person.served.status()["placed"] == 8)
    page.evaluate(DOUBLE_TAP, ["[data-reply=fits]", 460])
    assert person.look()["kind"] == "finish"
    person.read()
    page.evaluate(DOUBLE_TAP, ["[data-reply=done]", 460])
    expect(page.get_by_role("link", name="Save the report")).to_be_visible()
    assert person.served.end()[0] == 0


def test_the_page_suits_a_phone_either_way_up(resume, page):
    person = resume()
    person.go_on_until(lambda step: step["joins"])
    for width, height in PHONES:
        page.set_viewport_size({"width": width, "height": height})
        check_buttons(page)
        for canvas, card in (("#photo", ".finding"), ("#map", ".placing")):
            left, top, right, bottom = box(page, canvas)
            assert min(right - left, bottom - top) >= 160
            assert right <= width
            assert bottom <= height
            assert box(page, f"{card} .zoom")[0] >= right
    page.set_viewport_size({"width": 375, "height": 553})
    for canvas, zoom in (("#photo", "Zoom in on the photo"), ("#map", "Zoom in on the puzzle")):
        before = page.locator(canvas).evaluate(RING)
        assert max(abs(before["x"] - 0.5), abs(before["y"] - 0.5)) > 0.15
        person.press(zoom)
        after = page.locator(canvas).evaluate(RING)
        assert (after["x"], after["y"]) == pytest.approx((0.5, 0.5), abs=0.08)
        assert after["width"] > 1.3 * before["width"]

    person.reply("skip")
    person.go_on_until()
    for width, height in PHONES:
        page.set_viewport_size({"width": width, "height": height})
        check_buttons(page)
        assert page.locator("#map").bounding_box()["height"] >= 170
    person.press("Photos")
    for width, height in PHONES:
        page.set_viewport_size({"width": width, "height": height})
        check_buttons(page)
        assert page.locator("#album").evaluate("album => album.scrollWidth <= album.clientWidth")


def test_the_guide_goes_on_elsewhere_when_the_first_pieces_cannot_be_found(serve, page, tmp_path, data):
    puzzle = data / "puzzles" / "green-24"
    truth = json.loads((puzzle / "truth.json").read_text())["pieces"]
    person = Person(serve("guide", puzzle / "images", "--out", tmp_path), page, truth)
    person.look()
    person.answer()
    for _ in range(2):
        person.look()
        person.press("Can't find it")
    person.look()
    expect(page.locator("#title")).to_contain_text("Go on elsewhere")
    person.hurried = True
    person.answer()
    person.go_on_until()
    expect(page.locator("#count")).to_have_text("22 of 24 placed")
    expect(page.locator("#leftovers li")).to_contain_text(["You could not find it."] * 2)
    person.press("Try the leftovers again")
    person.go_on_until(lambda step: True)
    expect(page.locator(".note")).to_contain_text("Slide them together")
    person.answer()
    person.finish()
    person.check_instructions()
    assert person.lifted == []


def test_a_right_piece_that_was_refused_comes_back_on_request_and_after_a_resume(resume, page):
    person = resume()
    piece = person.go_on_until(lambda step: step["joins"] and not step["borders"])["piece"]

    def refuse_it_to_the_end():
        refusals = 0
        while person.step["kind"] != "finish":
            refusals += person.step["piece"] == piece
            person.reply("does_not_fit") if person.step["piece"] == piece else person.answer()
            person.look()
        return refusals

    assert refuse_it_to_the_end() >= 4
    expect(page.locator("#leftovers li")).to_contain_text("It did not fit where it was tried")
    person.press("Try the leftovers again")
    person.look()
    assert refuse_it_to_the_end() >= 1
    person.press("Finish")
    assert person.served.end()[0] == 1

    person = resume()
    assert person.look()["piece"] == piece
    person.answer()
    person.finish()


def test_a_photo_that_failed_to_load_is_asked_for_again(resume, page, tmp_path):
    page.route("**/api/photos/*", lambda route: route.abort())
    person, photo = resume(), page.locator("#photo")
    person.look()
    expect(photo).to_have_attribute("data-trouble", "No photo yet. Trying again")
    assert photo.evaluate(RING) is None
    page.unroute("**/api/photos/*")
    expect(photo).to_have_attribute("data-trouble", "")
    assert photo.evaluate(RING)
    (tmp_path / "run" / "photos" / "0.jpg").unlink()
    page.reload()
    expect(photo).to_have_attribute("data-trouble", "This photo is missing from the run's folder")


def test_undo_and_unsure_say_what_they_did_and_a_resume_opens_the_same_step(resume, page):
    person = resume()
    second = person.go_on_until(lambda step: step["joins"])
    person.answer()
    person.look()
    person.reply("undo")
    person.go_on_until(lambda step: True)
    expect(page.locator(".note")).to_contain_text(f"take piece {second['piece']} off the table")

    person.press("Unsure")
    other = person.look()
    assert other["piece"] != second["piece"]
    stop(person)
    person = resume()
    assert {**person.look(), "number": other["number"]} == other

    person.answer()
    last = person.go_on_until(lambda step: person.served.status()["placed"] == 8)
    for _ in range(3):
        person.press("Unsure")
        assert person.go_on_until(lambda step: True)["piece"] == last["piece"]
        expect(page.locator(".note")).to_contain_text("You were unsure")
    person.answer()
    person.finish()
