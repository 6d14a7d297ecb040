"""Guided assembly, by a person who knows where each piece belongs."""

import json

import cv2
import numpy as np
import pytest

from jigcell.cell import RunState, read_journal
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_points, signed_area
from tests.cells import records_in
from tests.console.puzzler import Person, expect, truth_of
from tests.console.twins import TWINS, puzzle_with_twins
from tests.scenes import save, scatter


def test_a_person_completes_a_puzzle_whose_first_proposal_is_wrong(serve, page, tmp_path):
    photo, truth = puzzle_with_twins()
    person = Person(serve("guide", save(tmp_path / "p.jpg", photo), "--out", tmp_path / "run"), page, truth)
    twins, person.hurried = [piece for piece in truth if (piece["row"], piece["col"]) in TWINS], True
    while person.known[person.look()["piece"]] not in twins:
        person.answer()
    # Their print is such that whichever twin the shapes chose is the wrong one.
    if abs(person.place_of(person.step["piece"]) - person.place_of(person.step["joins"][0][1] // 4)) == 1:
        twins[0]["col"], twins[1]["col"] = twins[1]["col"], twins[0]["col"]
    person.answer()
    person.finish()
    person.check_instructions()
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (summary["status"], summary["verdicts"]["incorrect"], summary["frame_rounds"]) == ("complete", 1, 2)

    page.goto((tmp_path / "run" / "report.html").as_uri())
    page.get_by_text("How jigcell worked it out").click()
    refused = next(record for record in records_in(tmp_path / "run") if record.get("verdict") == "incorrect")
    pieces = [side // 4 for side in refused["joins"][0]]
    banned = page.locator(".rounds tbody tr").nth(1).locator("td").nth(4).inner_text()
    assert banned in ("{}\u2192{}".format(*pieces), "{1}\u2192{0}".format(*pieces))


def test_a_wrong_piece_that_seemed_to_fit_is_taken_out_again(serve, page, tmp_path):
    photo, truth = puzzle_with_twins()
    person = Person(serve("guide", save(tmp_path / "p.jpg", photo), "--out", tmp_path / "run"), page, truth)
    twins, seen = [piece for piece in truth if (piece["row"], piece["col"]) in TWINS], []
    person.hurried = True
    while True:
        step = person.look()
        if person.known[step["piece"]] in twins:
            seen.append(step["piece"])
            right = abs(person.place_of(step["piece"]) - person.place_of(step["joins"][0][1] // 4)) == 1
            # The first twin passes, wherever it is put. The second then shows that they have changed places.
            if right == (len(seen) == 2):
                twins[0]["col"], twins[1]["col"] = twins[1]["col"], twins[0]["col"]
        person.answer()
        if len(seen) == 2:
            break
    lift = person.go_on_until(lambda step: step["kind"] == "lift")
    expect(page.locator("#title")).to_have_text(f"Take piece {lift['piece']} out again")
    page.keyboard.press("d")
    person.look()
    person.reply("undo")
    person.go_on_until(lambda step: True)
    expect(page.locator(".note")).to_contain_text("put it back in the puzzle")
    person.answer()
    person.finish()
    person.check_instructions()
    assert seen[0] in person.lifted


def test_photos_at_different_scales_are_brought_to_one(serve, tmp_path):
    scene = scatter(4, 5)
    near = cv2.resize(scene.only(range(10, 20)).photo(), None, fx=1.06, fy=1.06)
    photos = save(tmp_path / "a.png", scene.only(range(10)).photo()), save(tmp_path / "b.png", near)
    served = serve("guide", *photos, "--out", tmp_path / "run")
    served.until(lambda status: status["step"])
    sizes = [shape.footprint(Pose(0j)).area for shape in RunState.of(read_journal(tmp_path / "run")).inventory.shapes]
    true_sizes = [abs(signed_area(as_points(ring))) for ring in scene.rings]
    assert sum(sizes[10:]) / sum(sizes[:10]) == pytest.approx(sum(true_sizes[10:]) / sum(true_sizes[:10]), rel=0.03)


def test_a_person_undoes_doubts_skips_and_goes_on_another_day(serve, page, tmp_path, jigcell):
    scene, folder = scatter(3, 3), tmp_path / "run"
    truth = truth_of(scene, 3)
    name = "<img src=x onerror=alert(1)>.png"
    person = Person(serve("guide", save(tmp_path / name, scene.photo()), "--out", folder), page, truth)
    assert "undo" not in person.look()["replies"]
    expect(page.locator("#photo-name")).to_have_text(name)
    person.answer()

    second = person.look()
    for key in "fnu":
        page.keyboard.press(key)
        person.look()
        page.keyboard.press("z")
        assert {**person.look(), "number": second["number"], "undone": None} == second
    assert person.served.post("reply", step=second["number"], reply="fits") == 409
    assert RunState.of(read_journal(folder)).verdicts == {"correct": 1}

    person.press("Unsure")
    assert person.look()["piece"] != second["piece"]
    person.hurried = True
    person.answer()
    person.go_on_until(lambda step: not step["borders"])
    person.press("Can't find it")
    person.go_on_until()
    expect(page.locator("#leftovers li")).to_contain_text(f"in {name}You could not find it.")
    person.press("Stop for now")
    expect(page.locator("#words")).to_contain_text(f"jigcell resume {folder}")
    assert person.served.finish()[0] == 3

    (tmp_path / name).unlink()
    known, person = person.known, Person(serve("resume", folder), page, truth)
    person.known = known
    assert person.look()["kind"] == "finish"
    expect(page.locator("#count")).to_contain_text("8 of 9 placed")
    person.press("Try the leftovers again")
    person.finish()
    assert jigcell("replay", folder)[0] == 0


def test_photos_with_no_pieces_are_refused(jigcell, tmp_path):
    blank = save(tmp_path / "blank.png", np.full((300, 400, 3), 90, np.uint8))
    status, _, errors = jigcell("guide", blank, "--out", tmp_path / "run", "--port", 0)
    assert status == 2
    assert "No pieces found" in errors
    assert not (tmp_path / "run" / "journal.jsonl").exists()
