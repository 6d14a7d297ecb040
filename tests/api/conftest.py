import pytest

from tests.scenes import save, scatter


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder with one photo of a whole 3x4 puzzle."""
    return save(tmp_path_factory.mktemp("photos") / "a.png", scatter(3, 4).photo()).parent
