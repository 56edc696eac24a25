import collections
import dataclasses
import datetime as dt
import sys
import types
from decimal import Decimal
from typing import Any

import pytest

from contrail.xcom.errors import UnstorableValue, XComError
from tests.xcom import models
from tests.xcom.support import FakeAirflow, assert_same, make_xcoms, push

VALUES = [
    *(models.Colour.RED, models.Status.OK, models.Level.HIGH),
    *(models.Access.READ | models.Access.WRITE, models.Access(0)),
    {models.Status.OK: 1, models.Name("a"): 2, models.Point(1, 2): 3},
    models.Box(models.Box((models.Point(1, 2), {models.Colour.GREEN}))),
    models.Outer.Inner(1),
    models.Job(frozenset({models.Tag("a")}), dt.datetime(2024, 1, 1)),
    models.Pair(1, models.Pair((), [])),
    models.Rows([1, (2,)]),
    models.Record(b=1, a=2),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_instance_comes_back(round_trip, value):
    assert_same(round_trip(value), value)


def test_initialisers_and_converters_do_not_run_again(round_trip):
    cents = models.Cents(3)
    assert cents.lock
    assert vars(round_trip(cents)) == {"amount": 300, "doubled": 600}
    assert round_trip(models.Tag("a"))._name == "#a"


def test_generic_dataclass_comes_back(round_trip):
    assert round_trip(models.Page[int]([1])) == models.Page([1])


def test_model_keeps_aliases_secrets_extras_private_attributes_and_what_was_set(round_trip):
    line = models.Line(price=Decimal("1.10"), SKU="a")
    order = models.Order(lines=[line], link="https://example.com/a", token="hush", gift=(1, 2))
    order._seen = 4
    got = round_trip(order)
    assert got == order
    assert (got.token.get_secret_value(), got.gift, got._seen, str(got.lines[0].price)) == ("hush", (1, 2), 4, "1.10")
    assert got.model_fields_set == {"lines", "link", "token", "gift"}


@pytest.mark.parametrize("sent", ["2025-01-01T00:00:00Z", "2025-01-01T00:00:00-03:30"])
def test_time_that_a_model_has_parsed_keeps_its_zone(round_trip, sent):
    batch = models.Batch(items=[], sent=sent)
    assert_same(round_trip(batch).sent, batch.sent)


@pytest.mark.parametrize("argument", [int, Any, models.Line, models.Batch[str]])
def test_generic_model_keeps_its_arguments(round_trip, argument):
    assert_same(round_trip(models.Batch[argument](items=[])), models.Batch[argument](items=[]))


def test_generic_model_with_a_composed_argument_is_told_to_take_a_name(xcoms):
    with pytest.raises(UnstorableValue, match=r"argument list\[int\]. Give it a name"):
        push(xcoms, models.Batch[list[int]](items=[]))


def import_dag_file(monkeypatch):
    module = types.ModuleType(f"unusual_prefix_{'0a' * 20}_my-dag")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec("import enum\nclass State(enum.Enum):\n    NEW = 1", vars(module))
    return module


def test_class_of_a_dag_file_that_was_imported_again_comes_back_as_the_task_knows_it(monkeypatch):
    first, _ = import_dag_file(monkeypatch), import_dag_file(monkeypatch)
    xcoms = make_xcoms(airflow=FakeAirflow(allowed="unusual_prefix_*_my-dag.State"))
    assert xcoms.pull(push(xcoms, first.State.NEW)) is first.State.NEW


def test_advice_for_a_class_of_a_dag_file_holds_wherever_that_file_is(xcoms, monkeypatch):
    with pytest.raises(UnstorableValue, match=r"Add unusual_prefix_\*_my-dag.State to"):
        push(xcoms, import_dag_file(monkeypatch).State.NEW)


@pytest.mark.parametrize(
    ("value", "advice"), [(models.Opaque(), "plain data"), ({}.keys(), r"`list\(value\)`"), (zip(), r"`list\(value\)`")]
)
def test_advice_is_of_use(xcoms, value, advice):
    with pytest.raises(UnstorableValue, match=advice):
        push(xcoms, value)


def test_class_with_its_own_serializer_is_given_its_exact_data_and_version(round_trip):
    got = round_trip(models.Temperature(Decimal("36.60")))
    assert (type(got), str(got.degrees), got.version) == (models.Temperature, "36.60", 2)


def test_database_drivers_rows_keep_their_fields(round_trip):
    row = collections.namedtuple("Row", ["id", "count(*)"], rename=True)
    first, second = round_trip([row(1, 2), row(3, 4)])
    assert (repr(first), second.id, type(first)) == ("Row(id=1, _1=2)", 3, type(second))


def test_field_added_since_the_push_gets_its_default(xcoms, monkeypatch):
    stored = push(xcoms, models.Box(1))
    newer = dataclasses.make_dataclass("Box", ["content", ("notes", list, dataclasses.field(default_factory=list))])
    newer.__module__ = models.__name__
    monkeypatch.setattr(models, "Box", newer)
    assert xcoms.pull(stored) == newer(1, [])


@pytest.mark.parametrize("value", [models.Colour.RED, models.Box(1), models.Tag("a"), models.Line(price=1, SKU="a")])
def test_class_that_is_not_permitted_is_not_pushed(value):
    with pytest.raises(UnstorableValue, match=r"Add tests.xcom.models.\S+ to \[core\] allowed_deserialization_classes"):
        push(make_xcoms(airflow=FakeAirflow(allowed="airflow.*")), value)


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_class_that_is_not_permitted_is_not_loaded(value):
    permissive, strict = make_xcoms(), make_xcoms(airflow=FakeAirflow(allowed="airflow.*"))
    with pytest.raises(XComError, match="allowed_deserialization_classes does not permit"):
        strict.pull(push(permissive, value))


def test_permitted_name_does_not_load_another_modules_class(xcoms, monkeypatch):
    stored = push(xcoms, models.Box(1))
    monkeypatch.setattr(models, "Box", dataclasses.make_dataclass("Foreign", ["content"]))
    with pytest.raises(XComError, match="not one that is permitted"):
        xcoms.pull(stored)


def test_class_that_is_gone_is_named(xcoms, monkeypatch):
    stored = push(xcoms, [(models.Box(1),)])
    monkeypatch.delattr(models, "Box")
    with pytest.raises(XComError, match=r"tests.xcom.models.Box, which cannot be imported"):
        xcoms.pull(stored)
