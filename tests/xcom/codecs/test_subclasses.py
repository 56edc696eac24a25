"""Subclasses of built-in types, where Airflow's settings permit no class of a library or a user."""

import collections
import enum
import os
import re
import sys
import threading
import time
from http import HTTPStatus
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup
from sqlalchemy.sql.elements import quoted_name

from contrail.xcom.codecs import subclasses
from contrail.xcom.errors import UnstorableValue
from tests.xcom import models
from tests.xcom.support import FakeAirflow, assert_same, make_xcoms, push

STRICT = make_xcoms(airflow=FakeAirflow(allowed="airflow.*"))


class Mode(enum.IntFlag):
    READ = 4
    WRITE = 2


class Locked(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.lock = threading.Lock()


def round_trip(value, xcoms=STRICT):
    return xcoms.pull(push(xcoms, value))


def in_every_place(value):
    return [value, {"a": (value,)}, {value: 1}, {value}, collections.OrderedDict({value: [value] * 100})]


@pytest.mark.parametrize(
    "value",
    [
        *(HTTPStatus.OK, Markup("a &lt; b"), quoted_name("fare", None), re.I | re.M, urlsplit("http://a/b")),
        *(models.Status.OK, models.Level.HIGH, Mode.READ | Mode.WRITE, np.float64(0.5), np.str_("a")),
    ],
    ids=repr,
)
def test_harmless_classes_and_enums_come_back_exactly(value):
    assert_same(round_trip(in_every_place(value)), in_every_place(value))


def test_column_name_keeps_its_quoting():
    assert round_trip(quoted_name("order", True)).quote is True


@pytest.mark.parametrize("plain", ["a", 2**70, -0.0, b"a", (1,), frozenset({1})], ids=repr)
def test_other_hashable_subclass_comes_back_as_its_built_in_type(plain):
    value = type("Local", (type(plain),), {"__str__": lambda _: "other"})(plain)
    assert_same(round_trip(in_every_place(value)), in_every_place(plain))


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (models.Rows([models.Name("a"), (2,)]), ["a", (2,)]),
        (models.Record(b=models.Record(), a=2), {"b": {}, "a": 2}),
        (type("Tags", (set,), {})({1}), {1}),
        (collections.defaultdict(lambda: 1, a=2), {"a": 2}),
        (type("Tally", (collections.defaultdict,), {})(int, a=2), {"a": 2}),
        (pd.DataFrame().index.names, [None]),
        (time.gmtime(0), (1970, 1, 1, 0, 0, 0, 3, 1, 0)),
        (os.terminal_size((80, 24)), (80, 24)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_container_comes_back_as_its_built_in_type(value, plain):
    assert_same(round_trip(value), plain)


def test_named_tuple_keeps_its_fields():
    got = round_trip(models.Pair(1, (2,)))
    assert (repr(got), type(got) is models.Pair) == ("Pair(left=1, right=(2,))", False)


def test_enum_is_never_imported_for_a_pull(monkeypatch):
    stored = push(STRICT, [models.Status.OK, models.Level.HIGH])
    monkeypatch.delitem(sys.modules, models.__name__)
    assert_same(STRICT.pull(stored), ["ok", 3])
    assert models.__name__ not in sys.modules


def test_permitted_subclass_whose_attributes_cannot_be_stored_comes_back_plain():
    parent = models.Record()
    parent["child"] = models.Record(a=1)
    parent["child"].parent = parent
    assert_same(round_trip([Locked(a=1), time.gmtime(0)[:1]], make_xcoms()), [{"a": 1}, (1970,)])
    assert_same(round_trip(parent, make_xcoms())["child"], {"a": 1})


def test_key_that_cannot_be_stored_becomes_its_text_as_on_the_default_backend():
    assert_same(round_trip({models.Colour.RED: 1, int: 2, (1,): 3}), {"Colour.RED": 1, "<class 'int'>": 2, (1,): 3})
    same_text = type("Key", (), {"__str__": lambda _: "key"})
    with pytest.raises(UnstorableValue, match=r"keys\(\)\[1\]"):
        push(STRICT, {same_text(): 1, same_text(): 2})


def test_what_is_inside_a_subclass_must_still_be_storable():
    loop = models.Rows()
    loop += [loop, loop]
    for xcoms in (STRICT, make_xcoms()):
        with pytest.raises(UnstorableValue, match="Opaque"):
            push(xcoms, models.Rows([models.Opaque()]))
        with pytest.raises(UnstorableValue, match="contains itself"):
            push(xcoms, loop)


def test_task_is_told_once_how_to_keep_the_class(caplog):
    subclasses.warn_once.cache_clear()
    push(STRICT, [models.Name("a"), models.Name("b")])
    assert caplog.messages == [
        "A tests.xcom.models.Name in an XCom comes back as a plain str, because no task may load its class. "
        "Add tests.xcom.models.Name to [core] allowed_deserialization_classes."
    ]
