import pytest

from jigcell.config import save_rig
from jigcell.sim.simulation import build_simulation, new_cuts
from tests.scenes import save, scatter


@pytest.fixture(scope="session")
def small_rig(tmp_path_factory):
    """The file of a rig that is quick to simulate, and holds a 2x3 puzzle."""
    path = tmp_path_factory.mktemp("rig") / "rig.yaml"
    save_rig(build_simulation(new_cuts([(2, 3)], 1), 1).rig, path)
    return path


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder with one photo of a whole 3x4 puzzle."""
    return save(tmp_path_factory.mktemp("photos") / "a.png", scatter(3, 4).photo()).parent
