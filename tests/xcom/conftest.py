import pytest

from tests.xcom.support import make_xcoms, push


@pytest.fixture
def xcoms(tmp_path):
    """Offloads every value to a temporary folder."""
    return make_xcoms(tmp_path)


@pytest.fixture
def round_trip(xcoms):
    return lambda value: xcoms.pull(push(xcoms, value))
