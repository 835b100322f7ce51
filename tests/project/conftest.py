import pytest
from support import BUILD, call


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """A folder in which the build is installed."""
    call("cmake", "--install", BUILD, "--prefix", folder := tmp_path_factory.mktemp("prefix"))
    return folder
