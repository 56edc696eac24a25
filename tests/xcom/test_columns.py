"""Long containers are stored as columns. They must come back just as their items would, one by one."""

import collections
import dataclasses
import datetime as dt
import fractions
import ipaddress
import pathlib
import uuid
from decimal import Decimal

import attrs
import dateutil.tz
import numpy as np
import ormsgpack
import pandas as pd
import pendulum
import pydantic
import pytest
import pytz
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from contrail.xcom import codecs
from contrail.xcom.codecs import columns, numpy_arrays
from contrail.xcom.encoding import MAX_DEPTH, Decoder, Encoder
from contrail.xcom.errors import UnstorableValue, XComError
from tests.xcom import models
from tests.xcom.support import FakeAirflow, assert_same, files_in, make_xcoms, push

LONG = 70
Row = collections.namedtuple("DriverRow", ["id", "name"])

texts = st.text(max_size=3) | st.just("\ud800")
scalars = st.none() | st.booleans() | st.integers() | st.just(2**70) | st.floats() | texts | st.binary(max_size=3)
other_zones = [dt.timezone.utc, dt.timezone(dt.timedelta(seconds=-1), "odd"), dateutil.tz.tzutc(), pytz.FixedOffset(5)]
zones = st.none() | st.timezones() | st.sampled_from(other_zones)
moments = st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1))
dtypes = arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | arrays.byte_string_dtypes() | arrays.array_dtypes()
shapes = arrays.array_shapes(min_dims=0, min_side=0, max_side=3)
leaves = scalars | st.dates() | st.decimals() | st.sampled_from(models.Colour)
lines = st.builds(models.Line, price=st.integers(0, 9), SKU=st.text("ab", max_size=2))


def objects(items):
    return np.fromiter(items, object, len(items))


ITEMS = {
    "dates": st.dates(),
    "naive times": st.times(),
    "times": st.times(timezones=zones),
    "naive datetimes": st.datetimes(),
    "datetimes": st.datetimes(timezones=zones),
    "durations": st.timedeltas() | st.sampled_from([dt.timedelta.min, dt.timedelta.max, -dt.timedelta.resolution]),
    "pendulum": moments.map(pendulum.instance),
    "timestamps": st.builds(
        lambda moment, zone, unit: pd.Timestamp(moment, tz="UTC").tz_convert(zone).as_unit(unit),
        moments,
        st.sampled_from([None, "UTC", "Europe/Paris", *other_zones[2:]]),
        st.sampled_from(["s", "us", "ns"]),
    ),
    "pandas durations": st.builds(pd.Timedelta, st.integers(-(10**9), 10**9), unit=st.sampled_from(["s", "ns"])),
    "decimals": st.decimals(),
    "uuids": st.uuids() | st.just(uuid.UUID(int=0)),
    "others": st.sampled_from([pathlib.Path("a"), ipaddress.ip_address("::1"), fractions.Fraction(1, 3), 1j, ...]),
    "bytes": st.binary(max_size=3) | st.binary(max_size=3).map(bytearray),
    "lists": st.lists(leaves, max_size=3) | st.just([dt.date.min] * 200),
    "tuples": st.tuples(leaves, leaves),
    "ragged tuples": st.lists(leaves, max_size=3).map(tuple),
    "sets": st.sets(st.dates() | texts, max_size=3) | st.frozensets(st.integers(), max_size=2),
    "records": st.fixed_dictionaries({"a": leaves, "b": st.dates()}),
    "dicts": st.dictionaries(st.sampled_from(["a", "ok", models.Status.OK, models.Name("a"), 1, True, (1,)]), leaves),
    "ordered dicts": st.dictionaries(texts, leaves, max_size=2).map(collections.OrderedDict),
    "arrays": arrays.arrays(dtypes, shapes),
    "arrays of one dtype": arrays.arrays(">i2", shapes) | arrays.arrays(">i2", shapes).map(np.transpose),
    "vectors": arrays.arrays("f4", st.integers(0, 5)).map(lambda array: array[::-2]),
    "arrays of objects": st.lists(leaves, max_size=3).map(objects),
    "numpy scalars": arrays.arrays(arrays.scalar_dtypes() | arrays.unicode_string_dtypes(), 1).map(
        lambda array: array[0]
    ),
    "equal dtypes": st.sampled_from([np.zeros(1, dtype) for dtype in ("l", "q", "M8[s]", "M8[1000ms]")]),
    "enums": st.sampled_from([*models.Colour, models.Status.OK, models.Level.HIGH, models.Access(3), models.Access(0)]),
    "dataclasses": st.builds(models.Box, leaves | st.builds(models.Box, st.lists(leaves, max_size=2))),
    "slots": st.builds(models.Point, st.integers(), st.dates()),
    "attrs": st.builds(models.Job, st.frozensets(st.builds(models.Tag, st.text("ab")), max_size=2), moments),
    "named tuples": st.builds(models.Pair, leaves, leaves),
    "subclasses": st.builds(models.Name, texts) | st.builds(models.Rows, st.lists(leaves, max_size=2)),
    "models": st.builds(models.Order, lines=st.lists(lines, max_size=2), gift=st.dates())
    | st.builds(models.Order, lines=st.just([]), note=st.just("none"), link=st.just("https://example.com/")),
}
HOLDERS = [
    list,
    tuple,
    objects,
    lambda items: dict(enumerate(items)),
    lambda items: {(number,): item for number, item in enumerate(items)},
    lambda items: [models.Box(item) for item in items],
]


def encoded(value, airflow=None):
    content = bytearray()
    Encoder(lambda data, _: content.extend(data), airflow or FakeAirflow()).encode(value)
    return memoryview(content)


@pytest.mark.parametrize("name", ITEMS)
@settings(max_examples=25)
@given(data=st.data())
def test_long_container_comes_back_exactly(name, data):
    items = data.draw(st.lists(ITEMS[name], min_size=1, max_size=4))
    gaps = data.draw(st.lists(st.sampled_from([None, float("nan"), pd.NaT, pd.NA]), max_size=2))
    value = data.draw(st.sampled_from(HOLDERS))((items + gaps) * LONG)
    assert_same(Decoder(encoded(value), FakeAirflow()).decode(), value)


@pytest.mark.parametrize("name", ITEMS)
@settings(max_examples=10)
@given(data=st.data())
def test_no_column_fails_and_is_stored_item_by_item_instead(name, data):
    encoder = Encoder(lambda data, _: None, FakeAirflow())
    encoder.encode(data.draw(st.lists(ITEMS[name], min_size=1, max_size=3)) * LONG)
    assert encoder._uses_columns


@pytest.mark.parametrize("name", ITEMS)
@settings(max_examples=4)
@given(data=st.data())
def test_container_of_many_batches_comes_back_exactly(name, data):
    items = data.draw(st.lists(ITEMS[name], min_size=1, max_size=2)) * 400
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "_BATCH", 20)
        patch.setattr(numpy_arrays, "_MAX_BATCH", 20)
        content = encoded([items, objects(items)])
    assert_same(Decoder(content, FakeAirflow()).decode(), [items, objects(items)])


def test_columns_longer_than_a_batch_keep_their_order_in_frames_and_indexes(round_trip):
    days = [None if number % 7 == 0 else dt.date.fromordinal(number) for number in range(10_000)]
    cells = {"days": days, "ragged": [np.arange(number % 4) for number in range(10_000)]}
    frame = pd.DataFrame({name: objects(column) for name, column in cells.items()}, pd.Index(days, dtype=object))
    got = round_trip(frame)
    for name, column in cells.items():
        assert_same(got[name].tolist(), column)
    assert_same([got.index.tolist(), round_trip(days)], [days, days])


@pytest.mark.parametrize("zone", ["Europe/Paris", pytz.timezone("Europe/Paris"), dateutil.tz.gettz("Europe/Paris")])
def test_hour_that_comes_twice_is_the_same_as_for_one_item(round_trip, zone):
    stamps = list(pd.date_range("2025-10-26", periods=LONG, freq="7min", tz="UTC", unit="ns").tz_convert(zone))
    for values in (stamps, [stamp.to_pydatetime() for stamp in stamps]):
        got = round_trip(values)
        assert_same(got, values)
        assert [each.fold for each in got] == [round_trip(each).fold for each in values]


@settings(max_examples=40)
@given(
    days=st.lists(st.dates() | st.dates(dt.date(2024, 1, 1), dt.date(2024, 2, 1)), min_size=1, max_size=5),
    others=st.lists(scalars | st.sampled_from([pd.NaT, pd.NA, dt.datetime.min, pendulum.date(2024, 1, 1)]), max_size=2),
    order=st.sampled_from("CF"),
)
def test_array_of_dates_comes_back_exactly(days, others, order):
    array = objects((others + days) * LONG).reshape((2, -1), order=order)
    assert_same(Decoder(encoded(array), FakeAirflow()).decode(), array)


def test_class_is_named_once_and_not_for_each_item():
    assert bytes(encoded([models.Box(number) for number in range(1000)])).count(b"models:Box") == 1


@pytest.mark.parametrize(
    ("item", "mutable_part"),
    [
        ([dt.date.min], lambda got: got),
        ({"a": dt.date.min}, lambda got: got),
        (models.Box([]), lambda got: got.content),
        (models.Line(price=1, SKU="a"), lambda got: got.model_fields_set),
    ],
)
def test_items_share_nothing_that_can_change(round_trip, item, mutable_part):
    got = round_trip([item] * LONG)
    assert len({id(mutable_part(each)) for each in got}) == LONG


def test_arrays_do_not_overlap_and_keep_their_layout(round_trip):
    got = round_trip(
        [np.ones((2, 3)), np.ones((2, 3), order="F"), np.ones(2, np.dtype("i1", metadata={"a": 1}))] * LONG
    )
    got[0][:] = 5
    assert sum(each.sum() for each in got[::3]) == 6 * (LONG + 4)
    assert (got[0].flags.c_contiguous, got[1].flags.f_contiguous, got[2].dtype.metadata) == (True, True, {"a": 1})


def test_initialisers_do_not_run_again_and_caches_are_left_out(round_trip):
    cents = [models.Cents(3) for _ in range(2 * LONG)]
    assert all(each.lock for each in cents[::2])
    assert list(map(vars, round_trip(cents))) == [{"amount": 300, "doubled": 600}] * 2 * LONG
    tags = [models.Tag("a")] * LONG
    assert hash(tags[0])
    assert {(tag._name, tag._attrs_cached_hash) for tag in round_trip(tags)} == {("#a", None)}


class Doubled(pydantic.BaseModel):
    number: int
    _private: list = pydantic.PrivateAttr(default_factory=list)

    @pydantic.field_validator("number")
    @classmethod
    def double(cls, number):
        return 2 * number


def test_validators_do_not_run_again_and_private_attributes_are_kept(round_trip):
    pushed = [Doubled(number=number) for number in range(LONG)]
    pushed[5]._private.append(Decimal(1))
    got = round_trip(pushed)
    assert (got, got[5].number, got[5]._private) == (pushed, 10, [Decimal(1)])


@attrs.define
class Late:
    early: int
    late: int = attrs.field(init=False)


def test_slot_that_is_not_set_stays_so(round_trip):
    pushed = [Late(number) for number in range(2 * LONG)]
    for each in pushed[::2]:
        each.late = 1
    assert [hasattr(each, "late") for each in round_trip(pushed)] == [True, False] * LONG


@pytest.mark.parametrize("slots", [False, True])
def test_field_added_since_the_push_gets_a_default_of_its_own(xcoms, monkeypatch, slots):
    stored = push(xcoms, [models.Box(1)] * LONG)
    fields = ["content", ("notes", list, dataclasses.field(default_factory=list))]
    newer = dataclasses.make_dataclass("Box", fields, slots=slots)
    newer.__module__ = models.__name__
    monkeypatch.setattr(models, "Box", newer)
    got = xcoms.pull(stored)
    assert got == [newer(1, [])] * LONG
    assert got[0].notes is not got[1].notes


@pytest.mark.parametrize("item", [models.Box(1), models.Line(price=1, SKU="a"), models.Colour.RED])
def test_class_that_is_not_permitted_is_neither_pushed_nor_loaded(item):
    strict = make_xcoms(airflow=FakeAirflow(allowed="airflow.*"))
    with pytest.raises(UnstorableValue, match=r"value\[0\] as an XCom: no task may load"):
        push(strict, [item] * LONG)
    with pytest.raises(XComError, match="does not permit"):
        strict.pull(push(make_xcoms(), [item] * LONG))


@pytest.mark.parametrize(
    "item", [Row(1, dt.date.min), models.Pair(1, 2), models.Name("a"), models.Level.HIGH, {models.Point(1, 2): 1}]
)
def test_stand_in_is_the_same_as_for_one_item(item):
    strict = make_xcoms(airflow=FakeAirflow(allowed="airflow.*"))
    assert_same(strict.pull(push(strict, [item] * LONG)), [strict.pull(push(strict, item))] * LONG)


def test_error_names_the_item_and_leaves_no_object(xcoms, tmp_path):
    value = [models.Box({"a": [number]}) for number in range(5000)]
    value[4321].content["a"].append(models.Opaque())
    with pytest.raises(UnstorableValue, match=r"value\[4321\].content\['a'\]\[1\] as an XCom"):
        push(xcoms, value)
    assert files_in(tmp_path) == []


def test_children_that_refer_to_their_parent_are_refused(xcoms):
    for count in (30, 5000):
        parent = models.Box([])
        parent.content += [models.Box(parent) for _ in range(count)]
        with pytest.raises(UnstorableValue, match="contains itself"):
            push(xcoms, [parent] * LONG)


def test_limit_of_nesting_is_the_same_in_a_column(round_trip):
    item = 1
    for _ in range(MAX_DEPTH - 2):
        item = (item,)
    assert round_trip([item] * LONG) == [item] * LONG
    with pytest.raises(UnstorableValue, match="nested more than 200 levels"):
        round_trip([((item,),)] * LONG)


def test_write_that_fails_is_not_followed_by_more():
    def sink(data, width):
        if not failed:
            failed.append(True)
            raise OSError("no space")

    failed = []
    with pytest.raises(UnstorableValue, match="no space"):
        Encoder(sink, FakeAirflow()).encode([dt.date.min] * 5000)


@pytest.mark.parametrize("family", [codecs.COLUMNS, codecs.CLASSES, 99])
def test_form_of_a_later_release_is_refused_by_name(family):
    content = bytearray()
    extension = ormsgpack.Ext(family, ormsgpack.packb(["novel column", []]))
    Encoder(lambda data, _: content.extend(data), FakeAirflow()).finish(ormsgpack.packb(extension))
    with pytest.raises(XComError, match="'novel column', which only a later release of Contrail can read"):
        Decoder(memoryview(content), FakeAirflow()).decode()
