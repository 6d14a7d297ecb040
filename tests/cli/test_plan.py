"""`jigcell plan`."""

from importlib.resources import files

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import Point, box, union_all

import jigcell
from jigcell.app.commissioning import check_layout
from jigcell.capacity import Puzzle, proposed_rig, stack_limit
from jigcell.cli import main
from jigcell.config import load_profile
from tests.drivers.bench import changed

GRBL, LUMEN = (files("jigcell.config") / "profiles" / f"{name}.yaml" for name in ("grbl", "marlin"))


def plan(capsys, rig, pieces, size):
    with pytest.raises(SystemExit) as ended:
        main(["plan", str(rig), "--pieces", str(pieces), "--puzzle", size])
    return ended.value.code, "".join(capsys.readouterr())


def test_a_small_puzzle_needs_no_stacks(capsys):
    status, text = plan(capsys, GRBL, 24, "150 X 100 mm")
    assert status == 0
    assert "It fits, in 1 load" in text
    assert "###" in text
    assert "--loads" not in text


def test_the_advised_table_fits_when_it_is_copied_into_the_rig_file(capsys, tmp_path):
    status, text = plan(capsys, GRBL, 600, "530x400")
    assert status == 1
    assert "does not fit the assembly area of 640 x 288 mm" in text
    rig, advice = yaml.safe_load(GRBL.read_text()), yaml.safe_load(text[text.index("\narm:\n") :])
    for section, keys in advice.items():
        rig[section] |= keys
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(rig))
    found = jigcell.plan(tmp_path / "rig.yaml", pieces=600, puzzle=(530, 400))
    assert (found.fits, found.loads) == (True, 2)
    assert 3000 < found.machine_time_s < 7000
    assert found.text.endswith("--pieces 600 --loads")


def test_a_machine_that_is_too_small_is_told_what_would_fit(capsys):
    status, text = plan(capsys, LUMEN, 500, "490x360")
    assert status == 1
    assert "This machine could take about" in text
    assert "needs a gantry whose nozzle reaches about 6" in text


@pytest.mark.parametrize(("pieces", "size", "cause"), [(6, "210x140", "camera sees 120"), (400, "240x240", "the cup")])
def test_pieces_must_suit_the_camera_and_the_cup(capsys, pieces, size, cause):
    status, text = plan(capsys, GRBL, pieces, size)
    assert status == 1
    assert cause in text


@pytest.mark.parametrize(
    ("pieces", "size", "message"),
    [(500, "49x36", "49 x 36 cm is 490x360"), (500, "big", "is not a size"), (0, "490x360", "out of range")],
)
def test_bad_figures_are_refused(capsys, pieces, size, message):
    status, text = plan(capsys, GRBL, pieces, size)
    assert status == 2
    assert message in text


def test_a_carried_piece_clears_a_full_stack_with_a_stray_on_top():
    rig = load_profile("grbl")  # It travels 12 mm above the table.
    assert [stack_limit(rig, rig.table.z_mm, mm) for mm in (1.0, 2.0, 2.5, 3.5)] == [4, 3, 2, 1]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*[st.integers(200, 900)] * 2, *[st.integers(60, 800)] * 2)
def test_a_proposed_table_is_sound(width, depth, long, short):
    rig = load_profile("grbl")
    space = rig.arm.workspace.model_dump() | {"x_mm": (-width, 0), "y_mm": (-depth, 0)}
    if better := proposed_rig(changed(rig, arm={"workspace": space}), Puzzle(100, (long, short), 2.0)):
        areas = [box(*area.bounds) for area in (better.table.assembly, *better.table.supply)]
        assert union_all(areas).area == pytest.approx(sum(area.area for area in areas))
        assert min(union_all(areas).distance(Point(at)) for at in better.table.fiducials_mm) >= 20
        assert [check.text for check in check_layout(better) if check.level != "ok"] == []
