import ipaddress
import json
import sqlite3
import traceback
from datetime import datetime

import duckdb
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest

from contrail.delivery.scrub import Scrubber
from contrail.privacy.user_code import UserCode
from tests.support.unspelled import leaked, name, value

A = value(0)
COMMON_WORD = "tamrof"[::-1] + "ting"  # one of the words that errors are made of


def scrubbed(message, *errors, code=None, **parts):
    trace = "".join(line for error in errors for line in traceback.format_exception(error))
    run = {"facets": {"errorMessage": {"message": message, "stackTrace": trace}}}
    return Scrubber(code=code, errors=errors).event({"run": run, **parts})["run"]["facets"]["errorMessage"]


@pytest.fixture(scope="module")
def told():
    code = UserCode()

    def error_facet(fail):
        with pytest.raises(Exception) as raised:
            fail()
        facet = scrubbed(str(raised.value), raised.value, code=code)
        assert not leaked(json.dumps(facet))
        return facet

    return error_facet


def throw(error):
    raise error


def asserted():
    raise AssertionError(A)


def wrapped():
    try:
        int(A)
    except ValueError as error:
        raise RuntimeError(f"could not load {A}: {error}") from error


@pytest.mark.parametrize(
    ("fail", "message"),
    [
        (lambda: 1 / 0, "division by zero"),
        (lambda: {}["amount"], "KeyError: 'amount'"),
        (lambda: {}[A], "KeyError: '***'"),
        (lambda: {}[4700 + 11], "KeyError: ***"),
        (asserted, "AssertionError: ***"),
        (lambda: throw(ValueError(f"no account for {A} {value(1)}")), "no account for ***"),
        (wrapped, "could not load ***: invalid literal for int() with base 10: '***'"),
        (lambda: getattr(object(), A), "'object' object has no attribute '***'"),
        (lambda: None.total, "'NoneType' object has no attribute 'total'"),
        (lambda: open(f"/missing/{A}/orders.csv"), "[Errno 2] No such file or directory: '/missing/***/orders.csv'"),  # noqa: SIM115
        (lambda: ipaddress.ip_address(A), "'***' does not appear to be an IPv4 or IPv6 address"),
        (lambda: datetime.strptime(A, "%Y"), "time data '***' does not match format '%Y'"),
        (lambda: pa.array([A]).cast("int64"), "Failed to parse string: '***' as a scalar of type int64"),
        (lambda: sqlite3.connect(":memory:").execute("SELECT 1 FROM orders"), "no such table: orders"),
        (lambda: sqlite3.connect(":memory:").execute(f"SELECT {A}"), "no such column: ***"),
        (lambda: duckdb.sql(f"SELECT error('{A}')").fetchall(), "Invalid Input Error: ***"),
    ],
)
def test_a_message_keeps_its_wording_and_known_names(told, fail, message):
    assert told(fail)["message"] == message


@pytest.mark.parametrize(
    ("fail", "wording"),
    [
        (lambda: pd.to_datetime(pd.Series([A])), "Unknown datetime string format, unable to parse"),
        (lambda: pd.Series([A, A], dtype=object).mean(), "to numeric"),
        (lambda: pd.DataFrame({"n": [1]}).loc[[A]], "None of"),
        (lambda: pl.Series("amount", [A]).cast(int), "failed in column 'amount'"),
        (lambda: pl.DataFrame({A: [1]}).select("amount"), 'unable to find column "amount"'),
    ],
)
def test_a_frame_librarys_message_stays_useful(told, fail, wording):
    assert wording in told(fail)["message"]


def test_a_common_word_is_masked_where_it_was_formatted_in(told):
    assert told(lambda: throw(ValueError(f"bad state {COMMON_WORD}")))["message"] == "bad state ***"


def test_a_stack_trace_keeps_the_types_of_all_causes_and_no_line_of_a_message(told):
    assert [line for line in told(wrapped)["stackTrace"].splitlines() if line.endswith("Error")] == [
        "ValueError",
        "RuntimeError",
    ]
    assert told(lambda: throw(ValueError(f"bad\n{A}Error: x")))["stackTrace"].endswith("\nValueError")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT FROM orders", 'relation "orders" does not exist'),
        (f"SELECT {A}", "column '***' does not exist"),
        (f"DO $$ BEGIN RAISE 'bad %', '{A}' USING ERRCODE = '22000'; END $$", "bad ***"),
        (
            "CREATE TEMP TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (1)",
            'duplicate key value violates unique constraint "t_pkey"',
        ),
    ],
)
def test_postgres(told, postgres, sql, message):
    with psycopg.connect(postgres.url()) as db:
        assert told(lambda: db.execute(sql))["message"] == message


@pytest.mark.parametrize(
    ("message", "masked"),
    [
        ("task_failure", None),
        ("the task's process was killed", None),
        ("the program ended with status 3", None),
        ("TaskInstance's state was manually set to `failed`.", None),
        ("Bash command failed. The command returned a non-zero exit code 1.", None),
        ("An error occurred (NoSuchKey) when calling the GetObject operation", None),
        (f'relation "raw.{name(0)}" does not exist', None),
        (f"(1146, \"Table 'raw.{name(0)}' doesn't exist\")", f"(1146) Table 'raw.{name(0)}' doesn't exist"),
        (f"Job aborted due to stage failure: no row for {A}", "Job aborted due to stage failure: no row for ***"),
        ("no row for 山田 € 12.5", "no row for ***"),
    ],
)
def test_an_error_from_elsewhere_keeps_common_words_and_its_events_names(message, masked):
    outputs = [{"namespace": "postgres://db:5432", "name": f"wh.raw.{name(0)}"}]
    assert scrubbed(message, outputs=outputs)["message"] == (masked or message)
