"""Columns of unknown origin and constants, from real programs to the answers."""

import sqlite3

import duckdb
import pandas as pd
import pytest

from contrail.capture.run_lineage import RunLineage
from tests.support.events import ask, change, event, load, run_id, when
from tests.support.recording import record


def frames(_):
    people, shops = pd.read_csv("people.csv", dtype=str), pd.read_csv("shops.csv", dtype=str)
    people["name"] = people["name"].fillna(people["email"])
    people.rename(columns={"email": "contact"}).merge(shops[["id"]], on="id").to_csv("out.csv", index=False)


def frame_in_sql(_):
    renamed = pd.read_csv("people.csv").rename(columns={"email": "mail"})  # noqa: F841
    duckdb.sql("COPY (SELECT s.contact, r.mail, 7 AS batch FROM 'shops.csv' s, renamed r) TO 'out.csv'")


def frame_as_filter(_):
    wanted = pd.read_csv("people.csv").rename(columns={"email": "mail"})  # noqa: F841
    duckdb.sql("COPY (SELECT city FROM 'shops.csv' WHERE contact IN (SELECT mail FROM wanted)) TO 'out.csv'")


def constant(db):
    db.execute("INSERT INTO out(id, email) SELECT id, 'none' FROM people")


def left_out_of_an_insert(db):
    db.execute("INSERT INTO out(id) SELECT id FROM people")


def left_out_of_an_update(db):
    db.execute("UPDATE out SET note = people.id FROM people WHERE people.id = out.id")


def left_out_and_then_filled(db):
    left_out_of_an_insert(db)
    db.execute("UPDATE out SET email = ?", db.execute("SELECT email FROM people").fetchone())


def parameter_without_loading(db):
    db.execute("INSERT INTO out(id, email) SELECT id, ? FROM people", ["none"])


def constant_after_loading(db):
    db.execute("SELECT email FROM people").fetchall()
    constant(db)


def parameter(db):
    db.execute(
        "INSERT INTO out(email, note) SELECT id, ? FROM people", db.execute("SELECT email FROM people").fetchone()
    )


def rows_through_a_scratch_table(db):
    db.execute("CREATE TEMP TABLE scratch(v)")
    db.executemany("INSERT INTO scratch(v) VALUES (?)", db.execute("SELECT email FROM people").fetchall())
    db.execute("INSERT INTO out(id, email, note) SELECT id, NULL, v FROM people, scratch")


@pytest.mark.parametrize(
    ("program", "source", "reached"),
    [
        (frames, "people.csv", {"name": "certain", "contact": "certain"}),
        (frame_in_sql, "people.csv", {"mail": "certain"}),
        (frame_as_filter, "people.csv", {}),
        (constant, "people", {}),
        (left_out_of_an_insert, "people", {}),
        (left_out_of_an_update, "people", {}),
        (left_out_and_then_filled, "people", {"email": "possible"}),
        (parameter_without_loading, "people", {}),
        (constant_after_loading, "people", {}),
        (parameter, "people", {"note": "possible"}),
        (rows_through_a_scratch_table, "people", {"note": "certain"}),
    ],
)
def test_only_traced_and_unknown_columns_may_hold_what_was_loaded(
    store, tmp_path, monkeypatch, program, source, reached
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "people.csv").write_text("id,name,email\n1,,a@example.com\n")
    (tmp_path / "shops.csv").write_text("id,contact,city\n1,desk,X\n")
    db = sqlite3.connect("shop.db")
    db.executescript(
        "CREATE TABLE people(id, email); INSERT INTO people VALUES (1, 2); CREATE TABLE out(id, email, note)"
    )
    db.close()
    with record() as seen:
        db = sqlite3.connect("shop.db", isolation_level=None)
        program(db)
        db.close()
    ended = event("COMPLETE", "job", when(0), run_id("job"))
    load(store, [RunLineage(seen.observation).add_to(ended, lambda sql, _: sql)])
    change(store, "tag", name=source, tag="pii", column="email")

    copies = [each for each in ask(store, "pii")["findings"] if len(each["path"]) > 1]
    assert {each["column"]: each["certainty"] for each in copies} == reached
    affected = ask(store, "impact", name=source, column="email")["columns"]
    assert {each["column"]: each["certainty"] for each in affected} == reached
