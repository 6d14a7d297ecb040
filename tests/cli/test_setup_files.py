"""What setup remembers of a rig file, and the layouts that it proposes."""

import pytest

from jigcell.app.commissioning import check_layout
from jigcell.app.setup.progress import SetupStep
from jigcell.app.setup.proposal import proposed_table, seen_mm
from jigcell.app.setup.rig_file import RigFile
from jigcell.config import InputError, profile_text
from jigcell.config.editing import with_values
from jigcell.config.loading import parse_rig
from jigcell.drivers.printers import area_at_homing_spot


@pytest.fixture
def finished(tmp_path):
    file = RigFile(tmp_path / "rig.yaml")
    file.write({"table.z_mm": -31}, "grbl")
    file.progress.done = list(SetupStep)
    file.save_progress()
    return file.path


@pytest.mark.parametrize(
    ("key", "value", "due"),
    [
        ("arm.port", "COM7", None),
        ("arm.speed_mm_s", 80, None),
        ("arm.workspace.z_mm", [-33, -1], None),
        ("arm.sensing", "switch", "Switch"),
        ("table.z_mm", -29, "Table"),
        ("camera.resolution_px", [1280, 960], "Picture"),
        ("table.assembly.x_mm", [-500, -80], "Areas"),
    ],
)
def test_an_edit_is_the_owners_and_outdates_only_what_relied_on_it(finished, key, value, due):
    finished.write_text(with_values(finished.read_text(), {key: value}))
    file = RigFile(finished)
    assert (file.progress.due, file.progress.owners_keys) == (due, [key])


def test_a_file_that_is_replaced_by_a_profile_starts_again(finished):
    finished.write_text(profile_text("grbl"))
    progress = RigFile(finished).progress
    assert (progress.due, progress.owners_keys) == ("Machine", [])


def test_the_progress_holds_no_password_and_a_read_only_file_stays(finished):
    finished.write_text(text := with_values(finished.read_text(), {"camera.source": "http://me:secret@cam/"}))
    finished.chmod(0o444)
    file = RigFile(finished)
    file.save_progress()
    with pytest.raises(InputError, match="read-only"):
        file.write({"table.z_mm": -30})
    assert [path.name for path in finished.parent.iterdir() if "secret" in path.read_text()] == ["rig.yaml"]
    assert finished.read_text() == text


@pytest.mark.parametrize("spot", [[0, 0], [350, 0], [175, 175], [60, 175]])
@pytest.mark.parametrize("camera_mm", [[0, 35], [-90, 0]])
def test_a_proposal_is_in_reach_in_view_and_clear_of_the_homing_spot(spot, camera_mm):
    values = {"arm.z_home_mm": spot, "camera.centre_mm": camera_mm}
    rig = parse_rig(with_values(profile_text("printer"), values), "rig")
    rig = rig.model_copy(update={"table": proposed_table(rig).table})
    assert [check.level for check in check_layout(rig)] == ["ok"]
    assert area_at_homing_spot(rig, spot) is None
    (left, right), (bottom, top) = seen_mm(rig)
    for x0, y0, x1, y1 in (area.bounds for area in (rig.table.assembly, *rig.table.supply)):
        assert left <= x0 < x1 <= right
        assert bottom <= y0 < y1 <= top
    assert min(rig.table.assembly.size_mm) > 120
