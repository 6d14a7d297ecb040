import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from jigcell.vision.drawing import ALERT, TABLE
from tests.scenes import save, scatter

ROWS, COLS = 4, 5
SCENE = scatter(ROWS, COLS, seed=3)
SAMPLE = Path(__file__).with_name("solution-format-1.json")


@pytest.fixture
def solve(jigcell, tmp_path):
    def run(*args):
        status, out, _ = jigcell("solve", *args, "--out", tmp_path / "out")
        return status, out, json.loads((tmp_path / "out" / "solution.json").read_text())

    return run


def true_places(solution, scales=None):
    """Checks each placed piece's place and turn, and returns the true numbers of the holes."""
    scales = scales or {}
    placed = [piece for piece in solution["pieces"] if piece["row"] is not None]
    spots = [np.divide((piece["x"], piece["y"]), scales.get(piece["image"], 1)) for piece in placed]
    numbers = [np.linalg.norm(SCENE.centres() - spot, axis=1).argmin() for spot in spots]
    upside_down = placed[0]["row"] * COLS + placed[0]["col"] != numbers[0]

    def number_at(place):
        number = place["row"] * COLS + place["col"]
        return ROWS * COLS - 1 - number if upside_down else number

    assert solution["puzzles"] == [{"rows": ROWS, "cols": COLS}]
    assert [number_at(piece) for piece in placed] == numbers
    for piece, number in zip(placed, numbers, strict=True):
        ring, home = SCENE.rings[number], SCENE.homes[number]
        true_deg = np.angle(np.vdot(ring - ring.mean(), home), deg=True) + 180 * upside_down
        assert abs((piece["rotation_deg"] - true_deg + 180) % 360 - 180) < 3
    return sorted(number_at(hole) for hole in solution["holes"])


def test_one_photo_is_solved_and_drawn(solve, tmp_path):
    status, out, solution = solve(save(tmp_path / "ein Foto ü.JPG", SCENE.photo((15, 15, 15), None)))
    assert (status, solution["status"]) == (0, "complete")
    assert "Complete: all 20 pieces placed, 4 x 5." in out
    assert true_places(solution) == []
    assert min(piece["confidence"] for piece in solution["pieces"]) > 0.9

    picture = cv2.imread(str(tmp_path / "out" / "assembled.png"))
    height, width = picture.shape[:2]
    middle = picture[height // 5 : -height // 5, width // 5 : -width // 5]
    assert (middle == TABLE).all(axis=2).mean() < 0.01
    assert np.ptp(middle, axis=2).mean() > 50, "the print is in colour"
    assert [path.name for path in (tmp_path / "out" / "annotated").iterdir()] == ["ein Foto ü-annotated.jpg"]


def test_solution_json_keeps_every_field_of_format_1(solve, tmp_path):
    image = SCENE.only(range(1, 20)).photo()
    cv2.circle(image, SCENE.centres()[0].astype(int).tolist(), 50, (200, 200, 200), -1)
    *_, solution = solve(save(tmp_path / "a.png", image), save(tmp_path / "b.png", image))

    def shape(value):
        if isinstance(value, dict):
            return {key: shape(item) for key, item in value.items()}
        return [shape(item) for item in value[:1]] if isinstance(value, list) else type(value)

    assert shape(solution) == shape(json.loads(SAMPLE.read_text()))


@pytest.mark.parametrize("scale", [1.04, 1.5])
def test_photos_may_differ_in_scale_and_background(solve, tmp_path, scale):
    near = SCENE.only(range(0, 20, 2)).photo((235, 235, 235), (60, 90, 120))
    save(tmp_path / "in" / "near.png", cv2.resize(near, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC))
    save(tmp_path / "in" / "far.png", SCENE.only(range(1, 20, 2)).photo())
    status, _, solution = solve(tmp_path / "in")
    assert (status, true_places(solution, {"near.png": scale})) == (0, [])


def test_missing_pieces_leave_named_holes(solve, tmp_path):
    missing = [0, 7, 14]
    status, out, solution = solve(save(tmp_path / "a.png", SCENE.only(sorted({*range(20)} - {*missing})).photo()))
    assert (status, solution["status"]) == (1, "incomplete")
    assert true_places(solution) == missing
    assert all(f"row {hole['row'] + 1} column {hole['col'] + 1}" in out for hole in solution["holes"])
    assert (cv2.imread(str(tmp_path / "out" / "assembled.png")) == ALERT).all(axis=2).any()


def test_a_stray_is_set_aside(solve, tmp_path):
    stray = scatter(3, 3, seed=9).only([4])
    status, out, solution = solve(save(tmp_path / "a.png", SCENE.photo()), save(tmp_path / "b.png", stray.photo()))
    assert (status, solution["strays"], true_places(solution)) == (1, [20], [])
    assert "Set aside: piece 20 in b.png." in out
    assert [solution["pieces"][20][key] for key in ("puzzle", "row", "col", "rotation_deg")] == [None] * 4


@pytest.mark.parametrize("numbers", [[7], [0], [0, 1], [6, 7, 8]])
def test_a_few_pieces_are_not_a_puzzle(solve, tmp_path, numbers):
    status, _, solution = solve(save(tmp_path / "a.png", SCENE.only(numbers).photo()))
    assert (status, solution["status"], len(solution["pieces"])) == (1, "incomplete", len(numbers))


def test_results_in_the_photos_folder_are_not_read_as_photos(jigcell, tmp_path):
    save(tmp_path / "a.png", SCENE.photo())
    for _ in range(2):
        status, out, _ = jigcell("solve", tmp_path, "--out", tmp_path)
        assert (status, out.splitlines()[0]) == (0, "Found 20 pieces in 1 photo.")


def test_a_second_run_leaves_none_of_the_first_runs_results(jigcell, tmp_path):
    for name in ("a.png", "b.png"):
        jigcell("solve", save(tmp_path / name, SCENE.only([0]).photo()), "--out", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out" / "annotated").iterdir()] == ["b-annotated.jpg"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.jpg", "No such file"),
        ("folder", "holds no photos"),
        ("text.jpg", "not a readable image"),
        ("bare.png", "No pieces found"),
    ],
)
def test_bad_input_gives_one_line_and_exit_2(jigcell, tmp_path, name, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / "text.jpg").write_text("not a photo")
    save(tmp_path / "bare.png", np.full((200, 200), 90, np.uint8))
    status, out, errors = jigcell("solve", tmp_path / name, "--out", tmp_path / "out")
    [line] = [line for line in errors.splitlines() if not line.startswith("Reading photos")]
    assert (status, out) == (2, "")
    assert cause in line


@pytest.mark.parametrize(
    "sets",
    [
        *("backlit-20", "green-24", "black-48", "touching-48", "backs-49a backs-49b", "backs-208"),
        *("tray-24", "mat-24", "table-54", "paper-49", "floor-48", "fronts-208", "owl-300"),
    ],
)
def test_real_sets_are_solved_with_no_flags(solve, data, tmp_path, sets):
    folders = [data / "puzzles" / name for name in sets.split()]
    status, _, solution = solve(*(folder / "images" for folder in folders))
    grade = subprocess.run(
        [sys.executable, data / "score", "solution", tmp_path / "out", *folders], capture_output=True, text=True
    )
    assert grade.returncode == 0, grade.stdout
    assert solution["holes"] == solution["strays"] == []
    assert status == 0
