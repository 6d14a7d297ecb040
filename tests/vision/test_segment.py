import cv2
import numpy as np
import pytest

from jigcell.geometry.curves import as_curve, signed_area
from jigcell.vision.segment import find_outlines
from tests.scenes import Scene, scatter

WHITE, GREEN, BLACK, BROWN = (235, 235, 235), (60, 170, 70), (15, 15, 15), (110, 150, 180)
SCENE = scatter(2, 3)


def errors_px(scene, image):
    outlines = find_outlines(image)
    assert len(outlines) == len(scene.rings)
    return scene.errors_px([outline.points_px for outline in outlines])


def grain(colour, across_px, down_px):
    noise = np.random.default_rng(0).standard_normal(SCENE.size[::-1], np.float32)
    noise = cv2.GaussianBlur(noise, (0, 0), across_px, sigmaY=down_px)
    return np.float32(colour) * (1 + 0.12 * noise[..., None] / noise.std())


@pytest.mark.parametrize("piece_px", [60, 120, 300])
@pytest.mark.parametrize("inverted", [False, True])
def test_outlines_are_unbiased_and_right_to_a_fraction_of_a_pixel(piece_px, inverted):
    scene = scatter(2, 2, piece_px)
    grey = np.ascontiguousarray(scene.photo()[..., 0])
    errors = errors_px(scene, 255 - grey if inverted else grey)
    assert abs(errors.mean()) < 0.05
    assert errors.std() < 0.3


@pytest.mark.parametrize(
    "conditions",
    [
        pytest.param({"surface": (100,) * 3, "card": (118,) * 3}, id="grey on grey"),
        pytest.param({"surface": (100,) * 3, "card": (125,) * 3, "light": 0.5}, id="light outweighs contrast"),
        pytest.param({"surface": (60, 140, 60), "card": (60, 60, 140)}, id="equally bright"),
        pytest.param({"noise": 18}, id="noisy"),
        pytest.param({"surface": BLACK, "card": None}, id="print on black"),
        pytest.param({"surface": GREEN, "card": BROWN, "shadow": 0.5, "light": 0.6}, id="shadows on green"),
        pytest.param({"surface": WHITE, "card": BROWN, "shadow": 0.4}, id="shadows on white"),
        pytest.param({"surface": (130,) * 3, "card": WHITE, "shadow": 0.5}, id="shadows on grey"),
        pytest.param({"surface": grain(GREEN, 1, 1), "card": BROWN}, id="felt"),
        pytest.param({"surface": grain(GREEN, 3, 3), "card": BROWN, "shadow": 0.3}, id="carpet"),
        pytest.param({"surface": grain((70, 120, 170), 40, 2), "card": (170, 140, 110), "shadow": 0.3}, id="wood"),
    ],
)
def test_no_setting_is_needed_for_other_surfaces_and_light(conditions):
    errors = errors_px(SCENE, SCENE.photo(**conditions))
    assert np.percentile(np.abs(errors), 90) < 1.0
    assert np.abs(errors).max() < 6


def test_the_photographers_shadow_is_part_of_the_surface():
    shade = cv2.ellipse(np.zeros(SCENE.size[::-1], np.float32), (400, 500), (170, 330), 20, 0, 360, 0.4, -1)
    image = SCENE.photo(WHITE, BROWN) * (1 - cv2.GaussianBlur(shade, (0, 0), 25))[..., None]
    assert np.abs(errors_px(SCENE, image.astype(np.uint8))).max() < 4


def test_dust_and_a_fibre_against_a_piece_are_left_out():
    image = SCENE.photo()
    for x, y in np.random.default_rng(0).integers(0, 520, (60, 2)).tolist():
        cv2.circle(image, (x, y), 1, WHITE, -1)
    tip = SCENE.rings[0][SCENE.rings[0].imag.argmin()]
    cv2.line(image, (round(tip.real), round(tip.imag)), (round(tip.real), round(tip.imag) - 18), WHITE, 4)
    assert np.abs(errors_px(SCENE, image)).max() < 4


def test_the_table_round_a_mat_is_not_outlined():
    scene = scatter(2, 3, margin=2)
    image = scene.photo(card=(62, 62, 62))
    table = np.ones(image.shape[:2], bool)
    table[130:-130, 130:-130] = False
    image[table] = WHITE
    assert errors_px(scene, image).std() < 0.5


@pytest.mark.parametrize(("rows", "cols", "margin"), [(25, 40, 0.2), (3, 4, 30)], ids=["a thousand", "from afar"])
def test_pieces_that_are_tiny_in_the_frame_are_found(rows, cols, margin):
    cover = scatter(rows, cols, 50, margin=margin).cover()
    assert len(find_outlines(cv2.GaussianBlur((40 + 160 * cover).astype(np.uint8), (3, 3), 0))) == rows * cols


def test_one_piece_may_fill_the_picture():
    ring = scatter(2, 2, 400).rings[0]
    ring = ring - complex(ring.real.min() - 8, ring.imag.min() - 8)
    scene = Scene([ring], [ring], (round(ring.real.max()) + 8, round(ring.imag.max()) + 8))
    assert errors_px(scene, scene.photo()).std() < 0.3


@pytest.mark.parametrize("levels", [(0, 255), (255, 0), (0, 1)])
def test_a_mask_is_traced_as_it_is(levels):
    mask = np.where(SCENE.cover() > 0.5, levels[1], levels[0]).astype(np.uint8)
    assert abs(errors_px(SCENE, mask).mean()) < 0.15
    assert all(outline.colours is None for outline in find_outlines(mask))


@pytest.mark.parametrize(
    "image",
    [
        pytest.param(SCENE.photo(card=(40, 40, 40), light=0.5), id="an unevenly lit mat"),
        pytest.param(SCENE.photo(card=(40, 40, 40), noise=12)[..., 0].copy(), id="noise"),
        pytest.param(np.zeros((300, 400), np.uint8), id="black"),
        pytest.param(np.full((300, 400, 3), 255, np.uint8), id="white"),
        pytest.param(np.zeros((1, 1), np.uint8), id="one pixel"),
        pytest.param(np.arange(90_000, dtype=np.uint8).reshape(3, -1), id="a sliver"),
    ],
)
def test_an_empty_picture_has_no_outlines(image):
    assert find_outlines(image) == []


def test_outlines_at_the_frame_say_so():
    edge = round(SCENE.centres()[:, 0].max())
    outlines = find_outlines(np.ascontiguousarray(SCENE.photo()[:, :edge]))
    assert sorted(outline.cut_off for outline in outlines) == [False] * 4 + [True] * 2
    assert all(signed_area(outline.points_px) > 0 for outline in outlines)


def test_a_loose_piece_is_found_beside_a_puzzle_that_covers_most_of_the_view():
    built, loose = scatter(5, 4, 150), scatter(2, 2, 150).rings[0]
    loose = loose - loose.mean() + 730 + 330j
    scene = Scene([home - 40 - 40j for home in built.homes] + [loose], [], (880, 660))
    [whole] = [outline for outline in find_outlines(scene.photo()) if not outline.cut_off]
    assert abs(as_curve(whole.points_px).mean() - loose.mean()) < 15


def test_colours_come_from_inside_the_piece():
    [outline, *_] = find_outlines(SCENE.photo(GREEN, (40, 40, 200)))
    red = cv2.cvtColor(np.float32([[(40, 40, 200)]]) / 255, cv2.COLOR_BGR2Lab)[0, 0]
    assert outline.colours.shape == (len(outline.points_px), 3)
    assert np.median(outline.colours, axis=0) == pytest.approx(red, abs=3)
