"""A result that is not whole says why and what to do, and doing that works."""

import json

import cv2
import numpy as np
import pytest

from jigcell import solve_photos
from jigcell.app.advice import explain
from jigcell.solver.causes import SpoiledPieces
from jigcell.vision.dataset import find_pieces
from jigcell.vision.drawing import TABLE
from jigcell.vision.visibility import CARDS
from tests import cuts
from tests.guided import warnings_about
from tests.scenes import save, scatter

BLACK = (15, 15, 15)


@pytest.fixture
def solve(jigcell, tmp_path):
    def run(*args):
        status, printed, _ = jigcell("solve", *args, "--out", tmp_path / "out")
        return status, " ".join(printed.split()), json.loads((tmp_path / "out" / "solution.json").read_text())

    return run


def mask(scene):
    return 255 * (scene.cover() > 0.5).astype(np.uint8)


def kinds(solution):
    return [cause["kind"] for cause in solution.get("causes", [])]


def test_the_real_overlapping_photos_are_merged_into_a_whole_puzzle(solve, data):
    status, printed, solution = solve(data / "puzzles" / "not-whole" / "overlapping-photos")
    assert (status, solution["puzzles"], kinds(solution)) == (0, [{"rows": 4, "cols": 6}], ["overlapping_photos"])
    assert "8 pieces are in more than one photo (a.jpg, b.jpg)" in printed
    assert len({repeat["same_as"] for repeat in solution["repeated_pieces"]}) == 8
    assert all(solution["pieces"][each["same_as"]]["image"] != each["image"] for each in solution["repeated_pieces"])


def test_the_guide_and_the_api_merge_overlapping_photos_too(tmp_path):
    image = scatter(3, 4, 80).photo(BLACK, None)
    paths = [save(tmp_path / "a.png", image[:, :500]), save(tmp_path / "b.png", image[:, 170:])]
    [note] = warnings_about(*paths)
    assert note.startswith("6 pieces are in more than one photo")
    result = solve_photos(paths)
    assert (result.status, len(result.pieces), len(result.repeated_pieces)) == ("complete", 12, 6)


@pytest.mark.parametrize(
    ("scene", "kind"),
    [
        pytest.param(lambda: cuts.wavy(3, 4, 0), "no_tabs", id="square tiles"),
        pytest.param(lambda: cuts.wavy(4, 4, 0.08), "no_tabs", id="wavy tiles"),
        pytest.param(lambda: cuts.voronoi(5, 5), "no_grid", id="five to seven neighbours"),
    ],
)
def test_a_cut_that_cannot_be_solved_is_named(solve, tmp_path, scene, kind):
    status, printed, solution = solve(save(tmp_path / "a.png", mask(scene())))
    assert (status, solution["status"], kinds(solution)) == (1, "incomplete", [kind])
    assert solution["causes"][0]["text"] in printed


def test_the_real_irregular_cut_is_named(solve, data):
    assert kinds(solve(data / "puzzles" / "irregular-69" / "images")[2]) == ["no_grid"]


def test_the_guide_refuses_square_tiles_with_the_reason(jigcell, tmp_path):
    photo = save(tmp_path / "a.png", mask(cuts.wavy(3, 3, 0)))
    status, _, errors = jigcell("guide", photo, "--out", tmp_path / "out", "--port", "0")
    assert (status, "have no tabs" in " ".join(errors.split())) == (2, True)


def test_parts_that_do_not_meet_are_drawn_apart(solve, tmp_path):
    parts = [{0, 1, 2, 7, 8, 9, 14, 15, 16}, {32, 33, 34, 39, 40, 41}]
    scene = scatter(6, 7, 140).only([*sorted(parts[0]), *sorted(parts[1]), 28])
    status, printed, solution = solve(save(tmp_path / "a.png", mask(scene)), "--pieces", "42")
    assert (status, kinds(solution), solution["causes"][0]["missing"]) == (1, ["part_of_puzzle"], 26)
    assert len(printed) < 600
    spots = np.array([(piece["x"], piece["y"]) for piece in solution["pieces"]])
    ids = [int(np.linalg.norm(spots - centre, axis=1).argmin()) for centre in scene.centres()]
    islands = [{piece["id"] for piece in island["pieces"]} for island in solution["islands"]]
    assert set(ids[:9]) in islands
    assert all(island <= set(ids[9:15]) for island in islands if island != set(ids[:9]))

    picture = cv2.imread(str(tmp_path / "out" / "assembled.png"))
    card = cv2.morphologyEx(np.uint8(picture.min(axis=2) > max(TABLE) + 80), cv2.MORPH_CLOSE, np.ones((15, 15)))
    areas = np.sort(cv2.connectedComponentsWithStats(card)[2][1:, cv2.CC_STAT_AREA])[::-1]
    groups = [count for count in np.rint(9 * areas / areas[0]).tolist() if count]
    assert (sum(groups), groups[-1]) == (16, 1)


def test_pieces_are_photographed_again_as_advised_and_the_puzzle_is_then_whole(solve, tmp_path):
    scene, spoiled = scatter(4, 6, 80, seed=3), [1, 2, 7, 8]
    first = scene.photo(BLACK, None)
    for number in spoiled:  # Where these four meet, the picture is as black as the surface.
        corner = scene.rings[number][np.abs(scene.homes[number] - scene.homes[8][0]).argmin()]
        cv2.circle(first, (round(corner.real), round(corner.imag)), 50, BLACK, cv2.FILLED)
    status, printed, solution = solve(save(tmp_path / "in" / "first.png", first))
    [advice] = [cause for cause in solution["causes"] if cause["kind"] == "photograph_again"]
    spots = np.array([(solution["pieces"][n]["x"], solution["pieces"][n]["y"]) for n in advice["pieces"]])
    named = {np.linalg.norm(scene.centres() - spot, axis=1).argmin() for spot in spots}
    assert len(named & set(spoiled)) > len(named) / 2, "a neighbour may share the blame for a poor join"
    assert (status, advice["card"] != "black") == (1, True)
    assert f"Photograph them again on {advice['card']} card. Add the new photo to the others" in printed

    card = 255 * cv2.cvtColor(np.float32([[CARDS[advice["card"]]]]), cv2.COLOR_Lab2BGR)
    again = np.where(scene.only(named).cover()[..., None] > 0.5, first, np.uint8(card))
    save(tmp_path / "in" / "second.png", cv2.resize(np.rot90(again), None, fx=1.3, fy=1.3))
    status, _, solution = solve(tmp_path / "in")
    assert (status, [repeat["image"] for repeat in solution["repeated_pieces"]]) == (0, ["first.png"] * len(named))


def test_plain_pieces_are_not_to_be_photographed_twice(tmp_path):
    detections = find_pieces([save(tmp_path / "a.png", scatter(2, 2, 70).photo())])
    advice = explain(SpoiledPieces((1, 2)), detections, 1)
    assert (advice["pieces"], "replace a.png with new photos" in advice["text"]) == ([1, 2], True)


def test_pieces_that_the_frame_cuts_off_are_asked_for_again(solve, tmp_path):
    _, printed, solution = solve(save(tmp_path / "a.png", mask(scatter(4, 7, 100))[:, 120:]))
    assert kinds(solution) == ["pieces_left_out"]
    assert "apart and wholly in view" in printed
