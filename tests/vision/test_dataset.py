import cv2
import numpy as np
import pytest

from jigcell.config.errors import InputError
from jigcell.vision import dataset, detect, segment, workers
from jigcell.vision.blobs import holds_more_than
from jigcell.vision.dataset import find_pieces
from tests.scenes import Scene, save, scatter

SCENE = scatter(2, 3, 100)


@pytest.mark.parametrize(
    "changed",
    [
        pytest.param(lambda image: image, id="recompressed"),
        pytest.param(lambda image: cv2.resize(image, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA), id="smaller"),
        pytest.param(lambda image: np.rot90(image).copy(), id="turned"),
    ],
)
def test_a_photo_given_twice_is_used_once(tmp_path, changed):
    save(tmp_path / "a.png", SCENE.photo())
    save(tmp_path / "b.png", scatter(2, 3, 100, seed=2).photo())
    save(tmp_path / "c.jpg", changed(SCENE.photo()))
    detections = find_pieces([tmp_path])
    assert detections.repeats == [("c.jpg", "a.png")]
    assert detections.photo_numbers == [0] * 6 + [1] * 6


def test_a_path_given_twice_is_used_once(tmp_path):
    path = save(tmp_path / "a.png", SCENE.photo())
    assert len(find_pieces([path, tmp_path]).pieces) == 6


def test_alike_pieces_one_a_photo_are_all_kept_in_order_by_worker_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "PROCESSES_FROM", 2)
    for number, home in enumerate(scatter(5, 8, 200).homes):
        cover = Scene([home - home.mean() + 200 + 200j], [], (400, 400)).cover()
        save(tmp_path / f"{number}.png", 255 * (cover > 0.5).astype(np.uint8))
    assert [piece.image for piece in find_pieces([tmp_path]).pieces] == [f"{number}.png" for number in range(40)]


def test_photos_of_one_name_in_two_folders_are_told_apart(tmp_path):
    paths = [save(tmp_path / str(seed) / "a.png", scatter(2, 2, 60, seed).photo()) for seed in (1, 2)]
    assert [photo.name for photo in find_pieces(paths).photos] == [str(path) for path in paths]


def test_too_many_pieces_are_refused_before_all_the_photos_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_PIECES", 10)
    for seed in range(5):
        save(tmp_path / f"{seed}.png", scatter(2, 3, 60, seed).photo())
    read = []
    with pytest.raises(InputError, match="over 10 pieces, the limit"):
        find_pieces([tmp_path], report=lambda done, total: read.append(done))
    assert max(read) == 1


@pytest.mark.parametrize("image", [SCENE.photo(), 255 * (SCENE.cover() > 0.5).astype(np.uint8)], ids=["photo", "mask"])
def test_too_many_pieces_in_one_photo_are_refused_before_any_is_measured(tmp_path, monkeypatch, image):
    monkeypatch.setattr(detect, "MAX_PIECES", 5)
    monkeypatch.setattr(segment, "ring_of", lambda *_: pytest.fail("an outline was traced"))
    with pytest.raises(InputError, match=r"a\.png holds over 5 pieces, the limit"):
        find_pieces([save(tmp_path / "a.png", image)])


def test_pieces_too_small_for_the_thumbnail_are_counted_too(tmp_path, monkeypatch):
    monkeypatch.setattr(detect, "MAX_PIECES", 1_000)
    monkeypatch.setattr(segment, "find_background", lambda _: pytest.fail("the full search began"))
    with pytest.raises(InputError, match="holds over 1,000 pieces"):
        find_pieces([save(tmp_path / "a.jpg", np.tile(scatter(5, 6, 30).photo(), (6, 6, 1)))])


def test_a_mottled_surface_is_not_taken_for_a_crowd_of_pieces():
    grain = cv2.GaussianBlur(np.random.default_rng(1).normal(size=(1500, 1500)), (0, 0), 6)
    assert not holds_more_than(np.uint8(255) * (grain > 0.03), 20, segment.MIN_SIZE_PX)


def test_the_real_gantry_survey_has_24_pieces(data):
    survey = data / "puzzles" / "survey"
    assert len(find_pieces([survey / "images"], survey / "positions.csv").pieces) == 24
