import json

import pytest

from tests.guided import warnings_about
from tests.scenes import save, scatter


def assert_refused(jigcell, photos, out, kinds, words):
    status, printed, _ = jigcell("solve", photos, "--out", out)
    solution = json.loads((out / "solution.json").read_text())
    assert (status, solution["status"]) == (1, "incomplete")
    [cause] = solution["causes"]
    assert cause["kind"] in kinds
    assert words in cause["text"]
    assert f"Likely cause: {cause['text']}" in " ".join(printed.split())


@pytest.mark.parametrize(
    ("folder", "kinds", "words"),
    [
        # Shapes do not show which way up a puzzle goes, so its rows may come out as columns.
        ("row-missing", {"missing_row", "missing_column"}, "is missing"),
        ("column-missing", {"missing_row", "missing_column"}, "is missing"),
        ("half-mirrored", {"mirrored_photo"}, "mirrored"),
    ],
)
def test_real_photos_that_are_not_one_whole_puzzle(jigcell, data, tmp_path, folder, kinds, words):
    assert_refused(jigcell, data / "puzzles" / "not-whole" / folder, tmp_path / "out", kinds, words)


def test_a_flipped_photo_is_named(jigcell, tmp_path):
    scene = scatter(3, 4)
    save(tmp_path / "photos" / "most.png", scene.only(range(8)).photo())
    save(tmp_path / "photos" / "flipped.png", scene.only(range(8, 12)).photo()[:, ::-1])
    assert_refused(jigcell, tmp_path / "photos", tmp_path / "out", {"mirrored_photo"}, "(flipped.png)")


def test_a_person_is_warned_of_a_missing_row_before_assembling(tmp_path):
    scene = scatter(3, 4)
    whole = save(tmp_path / "whole.png", scene.photo())
    short = save(tmp_path / "short.png", scene.only([*range(4), *range(8, 12)]).photo())
    assert warnings_about(whole) == []
    missing, cause = warnings_about(short)
    assert missing.startswith("Pieces seem to be missing")
    assert "a row is missing" in cause
