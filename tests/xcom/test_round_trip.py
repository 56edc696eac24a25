"""Whatever is pushed comes back, in the database or in an object, encrypted or not."""

import collections
import tempfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.xcom import models
from tests.xcom.support import assert_same, make_xcoms, push

texts = st.text(st.characters(), max_size=8) | st.sampled_from(["__classname__", "__type", "\ud800", "\0"])
zones = st.none() | st.timezones()
keys = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(2**63 - 2, 2**64 + 2),
    st.floats(),
    st.complex_numbers(),
    texts,
    st.binary(max_size=8),
    st.decimals(allow_nan=False),
    st.fractions(),
    st.uuids(),
    st.dates(),
    st.times(timezones=zones),
    st.datetimes(timezones=zones),
    st.timedeltas(),
    st.sampled_from([*models.Colour, models.Status.OK, models.Level.HIGH]),
    st.builds(models.Point, st.integers(), st.integers()),
)
nested_keys = st.recursive(keys, lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=3), max_leaves=4)
dtypes = arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | arrays.byte_string_dtypes()
ndarrays = arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
values = st.recursive(
    nested_keys | st.binary(max_size=8).map(bytearray) | ndarrays,
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.lists(inner, max_size=2).map(lambda items: items * 40),
        st.lists(inner, max_size=4).map(tuple),
        st.lists(inner, max_size=4).map(collections.deque),
        st.sets(nested_keys, max_size=4),
        st.dictionaries(texts, inner, max_size=4),
        st.dictionaries(nested_keys, inner, max_size=4),
        st.dictionaries(nested_keys, inner, max_size=4).map(collections.OrderedDict),
        st.builds(models.Box, inner),
        st.builds(models.Pair, inner, inner),
    ),
    max_leaves=10,
)


def key_function(dag_id, key_id):
    return "only", b"k" * 32


@pytest.mark.parametrize(
    "options",
    [{"threshold": 0}, {"threshold": 10**6}, {"threshold": 60, "key_function": f"{__name__}.key_function"}],
    ids=["offloaded", "inline", "encrypted"],
)
@settings(max_examples=250)
@given(value=values)
def test_any_value_comes_back_exactly(options, value):
    with tempfile.TemporaryDirectory() as folder:
        xcoms = make_xcoms(folder, **options)
        assert_same(xcoms.pull(push(xcoms, value)), value)


@st.composite
def frames(draw):
    height = draw(st.integers(0, 4))
    cells = st.none() | st.integers() | texts | st.floats() | st.dates() | st.tuples(st.integers(), st.booleans())

    def column():
        if draw(st.booleans()):
            numbers = arrays.integer_dtypes(endianness="=") | arrays.floating_dtypes(endianness="=", sizes=(32, 64))
            return pd.Series(draw(arrays.arrays(numbers | arrays.boolean_dtypes(), height)))
        return pd.Series(np.fromiter((draw(cells) for _ in range(height)), object, height), dtype=object)

    frame = pd.DataFrame({number: column() for number in range(draw(st.integers(0, 4)))}, index=pd.RangeIndex(height))
    frame.columns = pd.Index([draw(st.integers(0, 2) | texts) for _ in frame.columns], dtype=object)
    if draw(st.booleans()):
        labels = column()
        frame.index = pd.Index(labels, dtype=labels.dtype, name=draw(st.none() | texts))
    return frame


@settings(max_examples=100)
@given(frame=frames())
def test_any_frame_comes_back_exactly(frame):
    xcoms = make_xcoms()
    assert_same(xcoms.pull(push(xcoms, frame)), frame)
