import subprocess
import sys

import pytest

from tests.support.recording import record

IN_PYTHON = "class Connection:\n    def __init__(self, address): pass\nconnect = Connection"
NATIVE = "from collections import deque as Connection, deque as connect, OrderedDict as SessionPool"
USE = """
import {name} as library
assert isinstance(library.connect("address"), library.Connection) and library.connect is library.Connection
"""


@pytest.mark.parametrize(("name", "source"), [("teradatasql", IN_PYTHON), ("cx_Oracle", NATIVE)])
def test_a_connect_that_is_a_class_stays_one(name, source, tmp_path):
    """Such a driver's class is written in Python, or is native and cannot be changed."""
    (tmp_path / f"{name}.py").write_text(source)
    with record() as seen:
        subprocess.run([sys.executable, "-c", USE.format(name=name)], cwd=tmp_path, check=True)
    assert seen.observation.reasons == [f"used the network through {name}"]
