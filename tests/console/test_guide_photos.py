"""Photos that reach the guide through its page, at the start or later."""

import json
import re

import cv2
import numpy as np

from jigcell.cell import RunState, read_journal
from jigcell.console.guide.uploads import MAX_UPLOAD_BYTES
from jigcell.sim.cut import cut_puzzle
from jigcell.sim.lid import LidView, photograph_lid
from jigcell.sim.picture import generate_picture
from tests.cells import records_in
from tests.console.puzzler import DOUBLE_TAP, Person, expect, truth_of
from tests.console.served import request
from tests.console.twins import PIECE_PX, TWINS, puzzle_with_twins
from tests.half_built import built_places, half_built
from tests.lids import printed_puzzle
from tests.scenes import save, scatter


def use_photos(person):
    """The album stays open if the new photos leave something to warn of."""
    person.press("Use these photos")
    person.look()
    person.read()


def test_a_real_puzzle_is_finished_from_uploads_with_half_of_them_added_midway(serve, page, tmp_path, data, jigcell):
    puzzle, fold_px = data / "puzzles" / "green-24", 730
    whole = cv2.imread(str(puzzle / "images" / "green-24-01.jpg"))
    top = save(tmp_path / "top.jpg", whole[:fold_px])
    bottom = save(tmp_path / "bottom.jpg", cv2.resize(whole[fold_px:], None, fx=0.7, fy=0.7))
    truth = [
        piece | {"image": "top.jpg"}
        if piece["y"] < fold_px
        else piece | {"image": "bottom.jpg", "x": 0.7 * piece["x"], "y": 0.7 * (piece["y"] - fold_px)}
        for piece in json.loads((puzzle / "truth.json").read_text())["pieces"]
    ]
    page.set_viewport_size({"width": 390, "height": 720})
    person = Person(serve("guide", "--out", tmp_path / "run"), page, truth)
    assert person.look()["kind"] == "photos"
    expect(page.locator("#limits")).to_contain_text("up to 50 MB")
    person.upload("pieces", top)
    expect(person.card("top.jpg")).to_contain_text("Found 12 pieces")
    expect(person.card("top.jpg").locator("img")).to_have_js_property("naturalWidth", 1200)
    use_photos(person)
    expect(page.locator("#warnings")).to_contain_text("Pieces seem to be missing: the photos show 12")
    person.press("Go on anyway")
    person.hurried = True
    person.answer()
    person.go_on_until(lambda step: len(person.laid) == 8)
    expect(page.locator("#place")).to_be_empty()  # Rows and columns would be guesses.

    person.press("Photos")
    person.upload("pieces", bottom)
    use_photos(person)
    expect(page.locator("#count")).to_have_text("8 of 24 placed")
    expect(page.locator("#place")).to_contain_text("row")
    assert "undo" not in person.step["replies"]
    person.answer()
    person.finish()
    assert (len(person.laid), person.lifted) == (24, [])
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["verdicts"]["incorrect"] == 0
    assert jigcell("replay", tmp_path / "run")[0] == 0


def test_one_scan_of_two_is_said_to_be_a_part_and_a_resume_takes_the_other(serve, page, tmp_path, data):
    puzzle = data / "puzzles" / "backs-49a"
    first, second = sorted((puzzle / "images").iterdir())
    served = serve("guide", first, "--out", tmp_path)
    served.until(lambda status: status["step"])
    scale = cv2.imread(str(tmp_path / "photos" / "0.jpg")).shape[1] / cv2.imread(str(first)).shape[1]
    truth = json.loads((puzzle / "truth.json").read_text())["pieces"]
    truth = [piece | {"x": scale * piece["x"], "y": scale * piece["y"]} for piece in truth]
    person = Person(served, page, truth)
    expect(page.locator("#warnings")).to_be_visible()
    expect(page.locator("#warnings")).to_contain_text("Pieces seem to be missing")
    person.press("Go on anyway")
    person.hurried = True
    person.go_on_until()
    expect(page.locator("#words")).to_contain_text("its size is not known. Add photos of the rest.")
    person.press("Finish")
    status, printed = served.end()
    assert status == 1
    assert " x " not in printed
    assert RunState.of(read_journal(tmp_path)).verdicts["incorrect"] < 12

    known, person = person.known, Person(serve("resume", tmp_path), page, truth)
    person.known, person.hurried = known, True
    person.look()
    person.press("Photos")
    person.upload("pieces", second)
    use_photos(person)
    person.answer()
    person.finish()


def test_a_half_built_puzzle_is_finished_the_way_up_that_it_lies(serve, page, tmp_path):
    rng = np.random.default_rng(11)
    cut, places = cut_puzzle(5, 6, rng, 25.0), built_places("staircase", 5, 6, rng)
    scene = half_built(cut, generate_picture(rng, 750, 900, 150), places, rng, turn_deg=97, tilt_deg=8)
    built, loose = paths = scene.save(tmp_path)
    truth = [seen._asdict() | {"image": paths[seen.photo].name} for seen in scene.truth]
    person = Person(serve("guide", "--out", tmp_path / "run"), page, truth)
    person.look()
    person.upload("pieces", loose)
    person.upload("built", built)
    expect(person.card("built.jpg")).to_contain_text(f"Found a built part of {len(places)} pieces")
    use_photos(person)
    expect(page.locator("#count")).to_have_text(f"{len(places)} of 30 placed")
    for piece, seen in RunState.of(read_journal(tmp_path / "run")).guided.seen.items():
        person.known[piece] = person.find(seen.name, seen.ring_px)
    person.hurried = True
    person.answer()
    person.finish()
    assert (len(person.laid), person.lifted) == (30 - len(places), [])
    assert RunState.of(read_journal(tmp_path / "run")).verdicts["incorrect"] == 0
    # The camera was turned by a quarter, so the puzzle's rows are the photo's columns.
    said = {(step["row"], step["col"]): person.known[piece] for piece, step in person.laid.items()}
    assert all(place == (piece["col"], 4 - piece["row"]) for place, piece in said.items())


def test_separate_built_parts_move_whole_and_a_second_photo_of_them_is_refused(serve, page, tmp_path):
    rng = np.random.default_rng(12)
    cut = cut_puzzle(3, 8, rng, 25.0)
    places = {(row, col) for row in range(3) for col in (0, 1, 2)} | {(row, col) for row in (0, 1) for col in (5, 6, 7)}
    scene = half_built(cut, generate_picture(rng, 360, 960, 120), places, rng)
    paths = scene.save(tmp_path)
    truth = [seen._asdict() | {"image": paths[seen.photo].name} for seen in scene.truth]
    person = Person(serve("guide", *paths, "--built", paths[0], "--out", tmp_path / "run"), page, truth)
    person.look()
    for piece, seen in RunState.of(read_journal(tmp_path / "run")).guided.seen.items():
        person.known[piece] = person.find(seen.name, seen.ring_px)
    person.press("Photos")
    person.upload("built", paths[0])
    use_photos(person)
    expect(page.locator(".advice").first).to_contain_text("shows built pieces that are in other photos too")
    expect(page.locator("#count")).to_have_text("9 of 24 placed")
    person.press("Back to the puzzle")
    person.hurried = True
    person.answer()
    person.go_on_until(lambda step: step["built"])
    expect(page.locator("#words")).to_contain_text("Move its whole built part, of 6 pieces")
    person.answer()
    person.finish()
    assert len(person.laid) == 24 - 15 + 1


def test_a_turned_picture_changes_the_instructions_and_the_results(serve, page, tmp_path):
    scene, folder = scatter(2, 3), tmp_path / "run"
    person = Person(serve("guide", save(tmp_path / "p.png", scene.photo()), "--out", folder), page, truth_of(scene, 3))
    person.hurried = True
    before = person.go_on_until(lambda step: step["joins"])
    person.press("Turn the picture")
    after = person.go_on_until(lambda step: True)
    assert (after["piece"], after["row"], after["col"]) == (before["piece"], before["col"], 1 - before["row"])
    assert (after["turn_deg"] - before["turn_deg"]) % 360 == 90
    expect(page.locator("#place")).to_have_text(f"row {after['row'] + 1}, column {after['col'] + 1}")
    person.reply("undo")
    person.finish()
    height, width, _ = cv2.imread(str(folder / "assembled.png")).shape
    assert height > 1.2 * width


def test_a_piece_that_was_face_down_or_missing_is_added_after_a_resume(serve, page, tmp_path):
    scene, folder, face_down, missing = scatter(4, 5, 110, seed=3), tmp_path / "run", 7, 13
    truth, turned = truth_of(scene, 5), scene.only([n for n in range(20) if n != missing])
    ring = turned.rings[face_down]
    turned.rings[face_down] = (ring - ring.mean()).conj()[::-1] + ring.mean()
    person = Person(serve("guide", save(tmp_path / "all.png", turned.photo()), "--out", folder), page, truth)
    expect(page.locator("#warnings")).to_contain_text("1 piece seems to be missing: the photos show 19 of about 20")
    expect(page.locator("#warnings")).to_contain_text("A piece in all.png seems to lie face down")
    person.press("Go on anyway")
    person.hurried = True
    person.go_on_until()
    expect(page.locator("#leftovers li")).to_contain_text("Turn it over, and add a photo of it")
    person.press("Finish")
    assert person.served.end()[0] == 1

    page.goto((folder / "report.html").as_uri())
    expect(page.locator("h2").first).to_have_text("That is as far as it goes")
    assert page.locator("#picture").bounding_box()["height"] > 400
    expect(page.locator(".leftovers li")).to_contain_text("in all.png")
    assert page.locator(".leftovers img").evaluate("image => image.naturalWidth") > 50

    # The first release did not list a run's photos.
    records = [json.dumps(record) for record in records_in(folder) if record["kind"] != "photos"]
    (folder / "journal.jsonl").write_text("\n".join(records) + "\n")
    known, person = person.known, Person(serve("resume", folder), page, truth)
    person.known, person.hurried = known, True
    person.look()
    person.press("Photos")
    expect(person.card("all.png")).to_contain_text("19 pieces")
    person.upload("pieces", save(tmp_path / "two.png", scene.only([face_down, missing]).photo()))
    use_photos(person)
    person.answer()
    person.finish()


def test_pieces_that_are_photographed_again_count_once_and_a_late_lid_turns_the_picture(serve, page, tmp_path):
    puzzle, folder = printed_puzzle(tmp_path / "photos", 3, 4, seed=7, piece_px=100, sky_share=0), tmp_path / "run"
    photo = cv2.imread(str(tmp_path / "photos" / "0.jpg"))
    fold_px = len(photo) // 3
    truth = [{"image": "0.jpg", "x": z.real, "y": z.imag, "row": r, "col": c} for z, r, c in puzzle.slots["0.jpg"]]
    truth += [p | {"image": "again.jpg", "x": p["y"], "y": photo.shape[1] - p["x"]} for p in truth if p["y"] < fold_px]
    person = Person(serve("guide", tmp_path / "photos", "--out", folder), page, truth)
    person.hurried = True
    person.go_on_until(lambda step: len(person.laid) == 2)
    person.press("Photos")
    person.upload("pieces", save(tmp_path / "again.jpg", np.rot90(photo[: fold_px + 10])))
    lid = photograph_lid(puzzle.picture, LidView(quarter_turns=1, width_px=700), np.random.default_rng(0))
    person.upload("lid", save(tmp_path / "box.jpg", lid))
    expect(person.card("box.jpg")).to_contain_text("The picture on the box")
    use_photos(person)
    expect(page.locator("#count")).to_have_text("2 of 12 placed")
    person.press("Photos")
    expect(person.card("box.jpg")).to_contain_text("It shows where 12 of the pieces go")
    person.press("Back to the puzzle")
    person.answer()
    person.finish()
    # Each loose piece is shown where it was last photographed.
    moved = {(p["row"], p["col"]) for p in truth if p["image"] == "again.jpg"}
    later = [person.known[piece] for piece in list(person.laid)[2:]]
    assert [p["image"] == "again.jpg" for p in later] == [(p["row"], p["col"]) in moved for p in later]
    assert {p["image"] for p in later} == {"0.jpg", "again.jpg"}
    built, upright = (cv2.resize(each, (24, 32)) for each in (cv2.imread(str(folder / "assembled.png")), lid))
    likeness = [np.corrcoef(built.ravel(), each.ravel())[0, 1] for each in (upright, np.rot90(upright, 2))]
    assert likeness[0] > likeness[1] + 0.2
    assert np.subtract(*cv2.imread(str(folder / "assembled.png")).shape[:2]) > 0


def test_each_upload_gets_its_own_verdict_and_waits_through_a_resume(serve, page, tmp_path):
    scene, folder = scatter(3, 4), tmp_path / "run"
    cut_px = round(np.sort(scene.centres()[:, 0])[-1])
    (text := tmp_path / "<b>notes.jpg").write_text("not a photo")
    with (huge := tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(MAX_UPLOAD_BYTES + 1)
    blank = save(tmp_path / "blank.png", np.full((300, 400, 3), 90, np.uint8))
    person = Person(serve("guide", "--out", folder), page, [])
    person.look()
    person.upload("pieces", text, huge, blank)
    expect(person.card("<b>notes.jpg").locator(".advice")).to_contain_text("<b>notes.jpg is not a readable image")
    expect(person.card("huge.jpg")).to_contain_text("It is over 50 MB, the limit")
    expect(person.card("blank.png")).to_contain_text("Take it again")
    expect(page.get_by_role("button", name="Use these photos")).to_be_disabled()
    assert person.served.post("reply", step=person.step["number"], reply="photos") == 409
    too_long = str(MAX_UPLOAD_BYTES + 1)
    assert request(person.served.url, "POST", "/api/uploads?name=a.jpg", Content_Length=too_long)[0] == 413
    person.upload("built", save(tmp_path / "loose.png", scene.photo()))
    expect(person.card("loose.png")).to_contain_text("No built part was found")
    person.press("Remove loose.png")
    person.upload("pieces", save(tmp_path / "cut.png", scene.photo()[:, :cut_px]))
    expect(person.card("cut.png")).to_contain_text("The photo's edge cuts off 3 pieces")
    person.served.close()

    person = Person(serve("resume", folder), page, [])
    expect(person.card("cut.png")).to_contain_text("Found 9 pieces")
    expect(person.card("loose.png")).to_have_count(0)
    page.get_by_label("Pieces in the box").fill("12")
    person.press("Use these photos")
    expect(page.locator("#warnings")).to_contain_text("3 pieces seem to be missing: the photos show 9 of about 12")
    assert [path.name for path in folder.glob(".jigcell-uploads*")] == []


def test_a_photo_of_the_wrong_kind_is_named_as_such_and_can_be_removed_once_used(serve, page, tmp_path):
    rng = np.random.default_rng(13)
    cut, picture = cut_puzzle(4, 5, rng, 25.0), generate_picture(rng, 480, 600, 120)
    scene = half_built(cut, picture, built_places("staircase", 4, 5, rng), rng)
    built, loose = scene.save(tmp_path)
    (tmp_path / "again").mkdir()
    stranger = save(tmp_path / "again" / loose.name, scatter(3, 3).only([4]).photo())
    person = Person(serve("guide", "--built", built, "--out", tmp_path / "run"), page, [{"x": 0, "y": 0, "row": 0}])
    person.hurried = True
    person.look()
    expect(page.locator("#warnings p")).to_have_text([re.compile("Add photos of the other loose pieces\\.")])
    person.upload("pieces", save(tmp_path / "box.jpg", picture), built)
    expect(person.card("box.jpg")).to_contain_text("add it as the lid")
    expect(person.card("built.jpg (2)")).to_contain_text("as a built part")
    page.evaluate(DOUBLE_TAP, ["#findings button", 400])
    expect(person.card("built.jpg (2)")).to_have_count(0)
    person.press("Remove box.jpg")
    person.upload("pieces", loose, stranger)
    expect(person.card("loose-1.jpg (2)")).to_contain_text("Found 1 piece")
    person.press("Go on anyway")
    expect(page.locator("#warned")).to_be_visible()
    person.press("Photos")
    page.get_by_label("Pieces in the box").fill("1")
    person.press("Use these photos")
    expect(page.locator("#notice")).to_contain_text("A box has 4 to 20,000 pieces")
    page.get_by_label("Pieces in the box").fill("")
    person.press("Use these photos")
    expect(page.locator("#count")).to_contain_text("of 21 placed")
    if not page.locator("#album").is_visible():
        person.press("Photos")
    person.press("Remove loose-1.jpg (2)")
    person.press("Use these photos")
    expect(page.locator("#count")).to_contain_text("of 20 placed")
    assert person.served.post("discard", photo=0) == 409


def test_a_piece_that_cannot_be_found_is_not_taken_for_its_double_in_a_later_photo(serve, page, tmp_path):
    photo, truth = puzzle_with_twins()
    twins = [piece for piece in truth if (piece["row"], piece["col"]) in TWINS]
    x, y, half = round(twins[1]["x"]), round(twins[1]["y"]), PIECE_PX
    later = np.full_like(photo, 40)
    spot = np.s_[y - half : y + half, x - half : x + half]
    later[spot], photo[spot] = photo[spot], 40
    person = Person(serve("guide", save(tmp_path / "a.png", photo), "--out", tmp_path / "run"), page, truth)
    person.hurried = True
    person.press("Go on anyway")
    person.go_on_until(lambda step: person.known[step["piece"]] is twins[0])
    person.reply("skip")
    person.look()
    person.press("Photos")
    person.upload("pieces", save(tmp_path / "b.png", later))
    person.press("Use these photos")
    expect(page.locator("#count")).to_contain_text("of 15 placed")
