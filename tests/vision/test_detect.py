import cv2
import numpy as np
import pytest

from jigcell.geometry.curves import as_curve, as_points, signed_area
from jigcell.vision.detect import Reason, detect_pieces
from jigcell.vision.markers import warped
from tests.scenes import Scene, save, scatter


@pytest.fixture
def detect(tmp_path):
    return lambda image: detect_pieces(save(tmp_path / "a.bmp", image), "a.bmp")


def reasons(photo):
    return sorted(reject.reason for reject in photo.rejects)


def reading_order(scene):
    x, y = scene.centres().T
    return np.lexsort((x, y // 240))


@pytest.mark.parametrize("seed", range(6))
def test_touching_pieces_are_split(detect, seed):
    scene = scatter(seed=seed)
    order = reading_order(scene)
    for mover, towards in ((0, 1), (5, 6), (7, 6)):
        scene.push(order[mover], order[towards])
    photo = detect(scene.photo())
    assert len(photo.detections) == 12
    assert sum(detection.split for detection in photo.detections) == 5
    errors = scene.errors_px([detection.outline_px for detection in photo.detections])
    assert np.abs(errors).mean(axis=1).max() < 1


def test_a_pair_alone_in_its_photo_is_split(detect):
    scene = scatter()
    scene = scene.only(reading_order(scene)[:2])
    scene.push(0, 1)
    assert [detection.split for detection in detect(scene.photo()).detections] == [True, True]


def test_a_piece_alone_in_its_photo_is_never_split(detect):
    for ring in scatter(4, 6, seed=2).rings:
        photo = detect(Scene([ring - ring.mean() + 130 + 130j], [], (260, 260)).photo())
        assert [detection.split for detection in photo.detections] == [False]


def test_a_heap_is_reported_and_not_taken_for_a_piece(detect):
    scene = scatter()
    order = reading_order(scene)
    for moved, offset in ((4, -70 + 20j), (6, 70 - 30j), (9, 10 + 70j)):
        ring = scene.rings[order[moved]]
        scene.rings[order[moved]] = ring - ring.mean() + scene.rings[order[5]].mean() + offset
    photo = detect(scene.photo())
    assert (len(photo.detections), reasons(photo)) == (8, [Reason.CLUMP])


def test_a_piece_much_larger_than_the_rest_is_kept(detect):
    scene = scatter(margin=2)
    scene.rings[0] = 1.6 * (scene.rings[0] - scene.rings[0].mean()) + 175 + 175j
    photo = detect(scene.photo())
    assert (len(photo.detections), reasons(photo)) == (12, [])


def test_pieces_cut_off_by_the_frame_are_reported(detect):
    scene = scatter()
    photo = detect(scene.photo()[:, : round(scene.centres()[:, 0].max())])
    assert (len(photo.detections), reasons(photo)) == (9, [Reason.CUT_OFF] * 3)


def test_a_piece_that_only_grazes_the_frame_is_used(detect):
    scene = scatter()
    photo = detect(scene.photo()[:, : int(np.concatenate(scene.rings).real.max()) - 1])
    assert (len(photo.detections), sum(detection.clipped for detection in photo.detections)) == (12, 1)


def test_a_mask_cropped_to_its_piece_is_whole(detect):
    mask = 255 * (scatter(2, 2, 300).only([0]).cover() > 0.5).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    assert [detection.clipped for detection in detect(mask[y : y + height, x : x + width]).detections] == [False]


def test_clutter_is_rejected_with_reasons(detect):
    image = scatter(2, 3, margin=2).photo()
    cv2.circle(image, (120, 120), 60, (90, 170, 210), -1)
    cv2.rectangle(image, (300, 60), (420, 170), (230, 230, 230), -1)
    cv2.line(image, (560, 100), (1000, 130), (40, 40, 220), 26)
    cv2.circle(image, (120, 500), 22, (200, 200, 200), -1)
    photo = detect(image)
    assert len(photo.detections) == 6
    assert reasons(photo) == [Reason.SHAPE] * 3 + [Reason.SMALL]


@pytest.mark.parametrize(("family", "markers"), [(cv2.aruco.DICT_4X4_50, 4), (cv2.aruco.DICT_6X6_250, 3)])
def test_markers_undo_a_cameras_tilt(detect, family, markers):
    scene = scatter(margin=1.2)
    image = scene.photo()
    width, height = scene.size
    places = [(20, 20), (width - 140, 20), (20, height - 140), (width - 140, height - 140)]
    for number, (x, y) in enumerate(places[:markers]):
        marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(family), number, 96)
        image[y : y + 120, x : x + 120] = np.pad(marker, 12, constant_values=255)[..., None]
    tilt = np.array([[1, 0.12, 10], [0, 1.05, 10], [1e-5, 2e-4, 1]])
    photo = detect(cv2.warpPerspective(image, tilt, scene.size, borderMode=cv2.BORDER_REPLICATE))

    assert photo.levelled
    assert reasons(photo) == [Reason.MARKER] * markers
    shown = Scene([as_curve(warped(as_points(ring), tilt)) for ring in scene.rings], [], scene.size)
    assert shown.errors_px([detection.outline_px for detection in photo.detections]).std() < 0.4
    true_areas = np.array([signed_area(warped(s.outline_px, np.linalg.inv(tilt))) for s in photo.detections])
    as_shown = [signed_area(detection.outline_px) for detection in photo.detections] / true_areas
    levelled = [signed_area(detection.piece.outline) for detection in photo.detections] / true_areas
    assert np.ptp(as_shown) / as_shown.mean() > 0.2
    assert np.ptp(levelled) / levelled.mean() < 0.02
