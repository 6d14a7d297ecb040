from itertools import combinations

import shapely
from hypothesis import given
from hypothesis import strategies as st

from jigcell.cell.packing import MARGIN_MM, pack
from jigcell.config.table import Area

AREA = Area(x_mm=(-100, 300), y_mm=(50, 300))
lengths = st.floats(30, 320)


@given(st.lists(st.builds(complex, lengths, lengths), min_size=1, max_size=4))
def test_puzzles_lie_inside_the_area_and_apart(sizes):
    sites = pack(sizes, AREA)
    boxes = []
    for site, size in zip(sites or [], sizes, strict=sites is not None):
        one, other = site(size / 2), site(-size / 2)
        boxes.append(shapely.box(one.real, one.imag, other.real, other.imag))
    inside = shapely.box(-100, 50, 300, 300).buffer(1e-6 - MARGIN_MM)
    assert all(inside.contains(box) for box in boxes)
    assert all(one.distance(other) > MARGIN_MM for one, other in combinations(boxes, 2))


def test_a_puzzle_is_turned_when_only_that_fits():
    assert [site.turn for site in pack([200 + 380j], AREA)] == [1j]
    assert pack([260 + 380j], AREA) is None
    assert len(pack([180 + 110j] * 4, AREA)) == 4


def test_a_puzzle_that_should_stay_upright_is_turned_only_if_it_must_be():
    assert [site.turn for site in pack([100 + 230j], AREA)] == [1j]
    assert [site.turn for site in pack([100 + 230j], AREA, upright=True)] == [1]
    assert [site.turn for site in pack([200 + 380j], AREA, upright=True)] == [1j]
