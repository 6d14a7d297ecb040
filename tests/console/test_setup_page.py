"""From no rig file to an assembled puzzle, in a browser, with nothing typed."""

import json
import math
import sys

import pytest

from jigcell.config import load_rig, profile_text
from jigcell.config.editing import with_values
from tests.console.setting_up import LAST, rehearsing
from tests.emulator import wait_until, world_in

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect


def click_until(page, setup, title):
    while not (prompt := setup.prompt())["title"].startswith(title):
        label = prompt["choices"][setup.usual_choice()]
        expect(page.locator("#title")).to_have_text(prompt["title"])
        page.get_by_role("button", name=label, exact=True).click()
        setup.answered = prompt["number"]
    expect(page.locator("#title")).to_contain_text(title)


def moved_to(setup, start):
    return setup.until(lambda status: status["pose"] != start and not status["moving"])["pose"]


def jog_and_click_in_the_picture(page, setup):
    start = setup.status()["pose"]
    page.get_by_label("Jog left").click()
    assert moved_to(setup, start)[:2] == pytest.approx([start[0] - 10, start[1]])
    start = setup.status()["pose"]
    for _ in range(3):  # The page asks for a picture only once it has shown the one before.
        page.wait_for_event("response", lambda response: response.url.endswith("camera.jpg"))
    page.locator("#picture").click()
    return [now - then for now, then in zip(moved_to(setup, start)[:2], start[:2], strict=True)]


def drag_a_fiducial_into_the_assembly_area_and_back(page):
    fiducial, checks = page.get_by_label("Fiducial 1"), page.locator("#live-checks")
    box = fiducial.bounding_box()
    fiducial.drag_to(page.get_by_label("Assembly area", exact=True))
    expect(checks).to_contain_text("where pieces would hide it")
    page.get_by_role("button", name="Use this layout").click()
    expect(page.locator("#notice")).to_contain_text("where pieces would hide it")
    page.get_by_role("button", name="Propose again").click()
    expect(checks).to_contain_text("This takes about")
    assert fiducial.bounding_box() == box
    fiducial.press("ArrowRight")


def small_machine(protocol, path):
    """It has few pixels and little table, so that the test is quick."""
    low = -237 if protocol == "grbl" else 2
    whole, across = [low, low + 235], [low + 30, low + 230]
    values = {
        "arm.workspace": {"x_mm": whole, "y_mm": whole},
        "camera": {"resolution_px": [1120, 840], "px_per_mm": 8},
        "table.supply": [{"x_mm": across, "y_mm": [low + 30, low + 130]}],
        "table.assembly": {"x_mm": across, "y_mm": [low + 130, low + 230]},
        "table.fiducials_mm": [],
    }
    path.write_text(with_values(profile_text(protocol), values))
    return path


def assemble_in_loads(page, rig_file):
    """The cell calls its owner, who answers in the console that the box is empty."""
    message = rig_file.with_name("message.txt")
    program = f"import sys; open({str(message)!r}, 'a').write(sys.stdin.read())"
    rig_file.write_text(with_values(rig_file.read_text(), {"notify.command": [sys.executable, "-c", program]}))
    page.get_by_role("button", name="Assemble in loads").click()
    expect(page.locator("#load")).to_be_visible()
    wait_until(lambda: message.exists() and "load" in message.read_text())
    page.get_by_role("button", name="None left to add").click()


@pytest.mark.parametrize("protocol", ["grbl", "klipper"])
def test_an_owner_goes_from_no_rig_file_to_an_assembled_puzzle(protocol, page, jigcell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    machine = small_machine(protocol, tmp_path / "machine.yaml")
    with rehearsing(tmp_path, "--rig", machine, "--size", "2x3", "--world", "cardboard") as setup:
        page.goto(setup.url)
        click_until(page, setup, "Focus on the target")
        expect(page.locator("#live-checks")).to_contain_text("The exposure is good")
        assert setup.status()["live"]["sharpness"] > 0.5
        click_until(page, setup, "The camera is measured")
        true = load_rig(tmp_path / "emulator" / "rig.yaml")
        assert math.dist(jog_and_click_in_the_picture(page, setup), true.camera.centre_mm) < 12  # It is tilted.

        click_until(page, setup, "Lay out the table")
        proposed = setup.status()["layout"]["fiducials_mm"][0]
        drag_a_fiducial_into_the_assembly_area_and_back(page)
        setup.answered = setup.status()["prompt"]["number"] - 1
        click_until(page, setup, LAST)
        page.set_viewport_size({"width": 360, "height": 640})
        page.locator("#table").scroll_into_view_if_needed()
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
        if protocol == "grbl":
            assemble_in_loads(page, tmp_path / "rig.yaml")
        else:
            page.get_by_role("button", name="Assemble them").click()
        expect(page.locator("#map")).to_be_attached()  # The console has taken over.
        page.get_by_role("button", name="Close jigcell").click()
        status, printed = setup.finish()
        assert (status, "Complete: 6 of 6" in printed) == (0, True), printed
        assert "jigcell run" in jigcell("doctor", tmp_path / "rig.yaml")[1]

    rig, world = load_rig(tmp_path / "rig.yaml"), world_in(tmp_path / "emulator")
    assert rig.table.fiducials_mm[0] == (proposed[0] + 2, proposed[1])
    assert rig.table.z_mm == pytest.approx(true.table.z_mm, abs=2)
    assert rig.camera.px_per_mm == pytest.approx(true.camera.px_per_mm, rel=0.05)
    assert rig.camera.height_mm == pytest.approx(true.camera.height_mm, rel=0.15)
    assert "EDIT" not in (tmp_path / "rig.yaml").read_text()
    assert json.loads((tmp_path / "rig-calibration" / "verification.json").read_text())["passed"]
    assert world["collisions"] == 0
    assert all(piece["seated"] for piece in world["pieces"])
    corners = {(piece["row"], piece["col"]): piece["corners"] for piece in world["pieces"]}
    for (row, col), own in corners.items():
        assert math.dist(own[1], corners.get((row, col + 1), [own[1]])[0]) < 1
        assert math.dist(own[3], corners.get((row + 1, col), [own[3]])[0]) < 1
