"""Plain JSON in databases that sort keys and round floats."""

import json
import math

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrail.xcom import notes
from contrail.xcom.migrate import Migration
from tests.xcom.support import ORIGIN, FakeAirflow, FakeTable, assert_same, make_xcoms, push

MISREAD = 0.9452706955539223  # MySQL 8.4 gives back 0.9452706955539224
KEYS = st.text("abé€_", max_size=3) | st.sampled_from(sorted(notes.KEYS))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.floats(-9, 9) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
)


def on(dialect, **settings):
    return make_xcoms(airflow=FakeAirflow(changes=notes.CHANGES_BY_DIALECT[dialect]), **settings)


def test_any_value_comes_back_from_postgresql(postgres):
    with psycopg.connect(postgres.url()) as connection:

        @given(JSON)
        def check(value):
            (row,) = connection.execute("SELECT %s::jsonb", [json.dumps(push(on("postgresql"), value))]).fetchone()
            assert_same(on("postgresql").pull(row), value)

        check()


@given(JSON)
def test_any_value_comes_back_from_a_database_that_rounds_every_long_float(value):
    def misread(text):
        return float(text) if notes.is_read_exactly(float(text)) else math.nextafter(float(text), 0)

    row = json.loads(json.dumps(push(on("mysql"), value), sort_keys=True), parse_float=misread)
    row = json.loads(json.dumps(row), object_pairs_hook=lambda pairs: dict(sorted(pairs, key=length_of_key)))
    assert_same(on("mysql").pull(row), value)


def length_of_key(pair):
    return len(pair[0].encode())


def test_row_holds_the_value_with_a_note_only_where_one_is_needed():
    value = [{"name": "a", "id": 1}, {"id": 2, "name": MISREAD}]
    assert_same(push(on("sqlite"), value), value)
    assert push(on("postgresql"), value) == [{**value[0], "__contrail_order__": "1 0"}, value[1]]
    assert push(on("mysql"), value)[1] == {**value[1], "__contrail_floats__": "0.9452706955539223"}


def test_long_float_outside_a_dict_is_encoded_for_mysql_alone():
    assert push(on("postgresql"), [MISREAD]) == [MISREAD]
    assert push(on("mysql"), [MISREAD])["__data__"]["preview"] == f"[{MISREAD}]"
    assert push(on("mysql"), [19.99, 1e-7]) == [19.99, 1e-7]


@pytest.mark.parametrize("edit", [{"name": 0.5}, {"new": 1}, {notes.ORDER_KEY: "0 0"}, {notes.FLOATS_KEY: None}])
def test_row_that_somebody_has_edited_is_taken_at_its_word(edit):
    value = {"name": MISREAD, "id": 1}
    expected = {key: item for key, item in (value | edit).items() if key not in notes.KEYS}
    assert on("mysql").pull(push(on("mysql"), value) | edit) == expected


def test_inline_key_holds_the_value_alone():
    assert_same(on("mysql").push({"name": MISREAD, "id": 1}, ORIGIN, keep_readable=True), {"name": MISREAD, "id": 1})


def test_migration_leaves_no_note_in_an_object_an_inline_key_or_the_stock_format(tmp_path):
    value = {"name": "a", "id": 1}
    for xcoms, to_stock in (
        (make_xcoms(tmp_path), False),
        (make_xcoms(inline_keys=("*",)), False),
        (make_xcoms(), True),
    ):
        table = FakeTable()
        table.add(push(on("postgresql"), value))
        assert Migration(xcoms, table, to_stock=to_stock).run().counts == {"moved": 1}
        assert notes.ORDER_KEY not in table.stored()[0]
        assert_same(xcoms.pull(table.stored()[0]), value)
