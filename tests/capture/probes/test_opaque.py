import collections
from types import ModuleType

import pytest

from contrail.capture.probes.network import native_clients
from tests.support.recording import record


class PythonConnection:
    def __init__(self, address):
        self.address = address


@pytest.mark.parametrize(("name", "kind"), [("teradatasql", PythonConnection), ("cx_Oracle", collections.deque)])
def test_a_connect_that_is_a_class_stays_one(name, kind):
    """Such a driver's class is written in Python, or is native and cannot be changed."""
    library = ModuleType(name)
    library.connect = library.Connection = kind
    native_clients.attach(library)
    with record() as seen:
        connection = library.connect("address")
    assert isinstance(connection, library.Connection) and library.connect is library.Connection
    assert seen.observation.gaps == [f"used the network through {name}"]
