import pytest

from jigcell.config import save_rig
from tests.cells import SMALL_CAMERA, world_of
from tests.drivers.bench import changed
from tests.scenes import save, scatter


@pytest.fixture(scope="session")
def small_rig(tmp_path_factory):
    """The file of a rig that is quick to simulate, and holds a 2x3 puzzle."""
    path = tmp_path_factory.mktemp("rig") / "rig.yaml"
    save_rig(changed(world_of((2, 3)).rig, camera=SMALL_CAMERA), path)
    return path


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder with one photo of a whole 3x4 puzzle."""
    return save(tmp_path_factory.mktemp("photos") / "a.png", scatter(3, 4).photo()).parent
