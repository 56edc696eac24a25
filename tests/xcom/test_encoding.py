import dataclasses
import subprocess
import sys
import threading

import numpy as np
import ormsgpack
import pandas as pd
import polars as pl
import pytest

from contrail.xcom.encoding import MAX_DEPTH
from contrail.xcom.errors import UnstorableValue
from tests.xcom import models
from tests.xcom.support import files_in, push

OPAQUE = models.Opaque()


def local_instance():
    return dataclasses.make_dataclass("Local", ["a"])(1)


@pytest.mark.parametrize(
    ("value", "path", "advice"),
    [
        (OPAQUE, "", "tests.xcom.models.Opaque would not come back as it is. Convert it"),
        ({"a": [1, (2, threading.Lock())]}, "['a'][1][1]", "_thread.lock"),
        ({(1, 2): models.Box({"f": len})}, "[(1, 2)].content['f']", "builtin_function_or_method"),
        ({str(OPAQUE): 1, OPAQUE: 2}, ".keys()[1]", "Opaque"),
        ([*range(100), iter([])], "[100]", "list_iterator"),
        (models.Order(lines=[]).model_copy(update={"note": OPAQUE}), ".note", "Opaque"),
        (pd.DataFrame({"n": range(300), "o": [*range(299), OPAQUE]}), "['o'][299]", "Opaque"),
        (np.array([[1, 2], [OPAQUE, 4]]), "[1, 0]", "Opaque"),
        ([local_instance()], "[0]", "Define it at the top level of a module"),
        ([pl.LazyFrame()], "[0]", "Push `value.collect()`"),
        (type("Geo", (pd.DataFrame,), {})(), "", "Geo would not come back"),
        (models.Failure(1), "", "Failure would not come back"),
        ([ormsgpack.Ext(0, b"")], "[0]", "Ext would not come back"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_value_that_would_change_fails_at_the_push_with_its_path(xcoms, tmp_path, value, path, advice):
    with pytest.raises(UnstorableValue) as caught:
        push(xcoms, value)
    assert str(caught.value).startswith(f"Cannot push value{path} as an XCom: ")
    assert advice in str(caught.value)
    assert list(tmp_path.iterdir()) == []


def test_failure_after_much_was_written_leaves_no_object(xcoms, tmp_path):
    with pytest.raises(UnstorableValue):
        push(xcoms, [np.zeros(10**6), OPAQUE])
    assert files_in(tmp_path) == []


WRAPPERS = [lambda inner: [inner], lambda inner: (inner,), lambda inner: {1: inner}, models.Box]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_nesting_works_up_to_the_limit_and_is_refused_past_it(xcoms, wrap):
    value = 1
    for _ in range(MAX_DEPTH - 1):
        value = wrap(value)
    assert xcoms.pull(push(xcoms, value)) == value
    with pytest.raises(UnstorableValue, match="nested more than 200 levels"):
        push(xcoms, wrap(wrap(value)))


def test_value_that_contains_itself_is_refused(xcoms):
    loop = {"padding": list(range(100))}
    loop["a"] = loop["b"] = [loop, loop]
    with pytest.raises(UnstorableValue, match="contains itself"):
        push(xcoms, loop)


def test_plain_values_load_no_heavy_library(tmp_path):
    script = f"""
import datetime, sys, types
from contrail.storage.paths import BasePath
from contrail.xcom import config, locations, values
airflow = type("AirflowServices", (), {{"owner": lambda self: None}})()
xcoms = values.XComs(config.XComConfig(BasePath.parse({str(tmp_path)!r}), 0), airflow)
assert xcoms.pull(xcoms.push({{1: (datetime.date.min,)}}, locations.Origin("d", "r", "t")))
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"airflow", "numpy", "pandas", "pyarrow", "polars", "obstore", "cryptography", "fsspec"}
