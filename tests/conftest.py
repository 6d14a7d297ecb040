import os
from pathlib import Path

import pytest
from hypothesis import settings

# The workers fill the cores already, so these libraries' own threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_state_folder(monkeypatch, tmp_path_factory):
    """Keeps the drivers' notes about machines away from those of a real rig."""
    for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture(scope="session")
def data():
    """The folder with `puzzles/`, `cuts/` and `protocols/`, which are not part of the repository."""
    folder = os.environ.get("JIGCELL_DATA")
    if not folder:
        pytest.skip("set JIGCELL_DATA to the folder of real photos, cuts and firmware transcripts")
    return Path(folder)


@pytest.fixture(scope="session")
def small_rig(tmp_path_factory):
    """The file of a rig that is quick to simulate, and holds a 3x4 puzzle."""
    from jigcell.config import save_rig
    from tests.cells import world_of

    save_rig(world_of((3, 4)).rig, path := tmp_path_factory.mktemp("rig") / "rig.yaml")
    return path


@pytest.fixture
def jigcell(capsys):
    """Runs the command line in this process, and returns its exit status, output and errors."""
    from jigcell.cli import main

    def run(*args):
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        printed = capsys.readouterr()
        return ended.value.code, printed.out, printed.err

    return run


def pytest_xdist_auto_num_workers():
    """One more than there are cores, because the tests on emulated rigs spend most of their time waiting."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that none of them is left running alone at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_emulated_assembly.py", "test_setup_page.py"))
