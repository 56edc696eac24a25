"""Who uses a database outside Airflow, on a real `pg_stat_statements`, and what `unused` makes of that."""

import psycopg
import psycopg2
import pytest

from contrail import answers
from contrail.cli.findings import print_unused
from contrail.scan.facts import Note, Reader
from contrail.store import Store
from tests.support.events import ask, flows
from tests.support.fixtures.postgres import run_postgres
from tests.support.recording import record
from tests.support.scanned_databases import Found, all_text, load_as_task, scan_database

WORLD = """
CREATE EXTENSION pg_stat_statements;
CREATE TABLE users (id int PRIMARY KEY, email text, city text); CREATE TABLE totals (email text, total int);
CREATE TABLE orders (id int, user_id int, amount int, day date); CREATE TABLE forgotten (id int);
CREATE VIEW recent AS SELECT id, amount FROM orders; CREATE VIEW idle AS SELECT id FROM forgotten;
"""
A_MOMENT = 1e-9
"""In days: a period that even a history which has just begun covers."""


@pytest.fixture(scope="module")
def server():
    with run_postgres(settings=["shared_preload_libraries=pg_stat_statements"]) as server:
        run(server.url(), "CREATE ROLE etl LOGIN SUPERUSER; CREATE ROLE ann LOGIN SUPERUSER; CREATE ROLE guest LOGIN")
        yield server


@pytest.fixture
def url(server):
    url = server.create_database()
    run(url, WORLD)
    return url


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield store


def run(url, *statements, user="tester"):
    with psycopg.connect(url.replace("tester", user), autocommit=True) as connection:
        for sql in statements:
            connection.execute(sql)


def untouched(store, days=A_MOMENT):
    found = ask(store, "unused", days=days)["untouched"]
    return {each["name"].partition(".")[2].removeprefix("public."): each["certainty"] for each in found}


def test_readers_and_writers_are_found_with_their_columns_and_without_their_literals(store, url):
    run(
        url,
        "SELECT email FROM users WHERE city = 'LEAK_city' /* LEAK_comment */",
        "PREPARE p (int) AS SELECT sum(amount) FROM recent WHERE id > $1",
        "EXECUTE p (7)",
        "CREATE TEMP TABLE scratch AS SELECT day FROM orders",
        "COPY (SELECT 'LEAK_copy', id FROM users) TO '/dev/null'",
        "ALTER ROLE ann PASSWORD 'LEAK_password'",
        "VACUUM forgotten",
        user="ann",
    )
    run(url, "INSERT INTO totals SELECT email, id FROM users WHERE email <> 'LEAK_mail'", user="etl")

    found = Found(store, url)
    assert found.readers == {"ann": {"users": ["city", "email", "id"], "recent": ["amount", "id"], "orders": ["day"]}}
    assert found.writers == {"etl": ["users > totals"]}
    scan_database(store, url)
    assert "LEAK" not in all_text(store)
    assert "SELECT email FROM users WHERE city = $1" in all_text(store)
    consumers = ask(store, "impact", name="orders", column="amount")["consumers"]
    assert [each["name"].split()[:2] for each in consumers] == [["ann", "reading"]]
    assert ask(store, "impact", name="orders", column="user_id")["consumers"] == []
    assert Found(store, url, skipped_users=["ANN"]).readers == {}


def test_airflows_statements_and_contrails_are_no_outside_readers(store, url):
    Store(url).close()
    with record() as seen:
        with psycopg2.connect(url.replace("tester", "etl")) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT amount FROM recent WHERE id IN %s AND id > %s", [(1, 2), -3])
            cursor.execute("TRUNCATE totals; INSERT INTO totals SELECT email, id FROM users")
        with psycopg.connect(url.replace("tester", "etl")) as connection:
            connection.execute("SELECT id FROM orders WHERE day > now() - interval '1 day' LIMIT %s", [5])
            with connection.cursor().copy("COPY totals FROM STDIN") as copy:
                copy.write_row(["a", 1])
    load_as_task(store, seen)
    scan_database(store, url)
    found = Found(store, url)
    assert (found.readers, found.writers) == ({}, {})

    # The same query from somebody else counts, and so does another query under Airflow's login.
    run(url, "SELECT amount FROM recent WHERE id IN (1, 2) AND id > 0", user="ann")
    run(url, "SELECT city FROM users", user="etl")
    scan_database(store, url)
    assert Found(store, url).readers == {"ann": {"recent": ["amount", "id"]}, "etl": {"users": ["city"]}}


def test_queries_as_tools_really_send_them_are_read_after_postgres_has_replaced_their_constants(store, url):
    run(
        url,
        "BEGIN; DECLARE c CURSOR FOR SELECT id FROM forgotten; FETCH 5 FROM c; COMMIT",
        "SELECT date_trunc('month', day)::date AS m, sum(amount) FILTER (WHERE amount > 0) FROM orders "
        "WHERE day >= DATE '2026-01-01' AND day < TIMESTAMP WITH TIME ZONE '2027-01-01' AT TIME ZONE 'UTC' GROUP BY 1",
        "WITH t AS (SELECT substring(email FROM 2 FOR 3) AS e, NULL AS n FROM users WHERE true) "
        "SELECT e FROM t WHERE e LIKE 'a%' ESCAPE '!' OFFSET 1 FETCH FIRST 2 ROWS ONLY",
        "SELECT count(*) FROM totals",
        "DO $$BEGIN PERFORM 1; END$$",
        "SELECT relname FROM pg_class",
        user="ann",
    )
    found = Found(store, url)
    assert found.readers["ann"].keys() == {"forgotten", "orders", "users", "totals"}
    assert (found.readers["ann"]["orders"], found.readers["ann"]["users"]) == (["amount", "day"], ["email"])
    assert not found.of(Reader)[0].gaps


def test_a_procedure_is_followed_and_dynamic_sql_is_a_gap(store, url):
    run(
        url,
        "CREATE PROCEDURE fill() LANGUAGE sql AS 'INSERT INTO totals SELECT email, id FROM users'",
        "CREATE FUNCTION peek(name text) RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE 'TABLE ' || name; END$$",
    )
    run(url, "CALL fill()", user="etl")
    run(url, "SELECT peek('forgotten')", user="ann")
    found = Found(store, url)
    assert found.writers == {"etl": ["users > totals"]}
    assert [bool(reader.gaps) for reader in found.of(Reader)] == [True]
    scan_database(store, url)
    assert untouched(store)["forgotten"] == "possible"

    with record() as seen, psycopg.connect(url.replace("tester", "ann")) as connection:
        connection.execute("SELECT peek('forgotten')")
    load_as_task(store, seen)
    assert Found(store, url).readers == {}


def test_unused_lists_what_nothing_has_touched_and_where_it_has_looked(store, url, capsys):
    run(url, "SELECT id FROM recent", user="ann")
    scan_database(store, url, history_days=0)
    assert set(untouched(store).values()) == {"possible"}

    scan_database(store, url)
    assert untouched(store) == dict.fromkeys(["forgotten", "idle", "totals", "users"], "certain")
    assert set(untouched(store, days=30).values()) == {"possible"}
    answer = ask(store, "unused", days=30)
    print_unused(answer)
    printed = " ".join(capsys.readouterr().out.split())
    assert answer["total_untouched"] == 4
    assert "public.idle possibly: no query history covers the period" in printed
    assert "in pg_stat_statements since" in printed

    limited = answers.ask(store, "unused", {}, ["some_dag"])
    assert (limited["untouched"], limited["total_untouched"]) == ([], 0)
    assert url.rpartition("/")[2] not in str(limited)


def test_a_table_that_a_bare_name_a_trigger_or_a_key_may_have_reached_is_never_certain(store, url):
    run(
        url,
        "CREATE SCHEMA old; CREATE TABLE old.totals (id int); CREATE TABLE old.only_here (id int)",
        "CREATE TABLE old.recent (id int); CREATE TABLE audit (id int)",
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN INSERT INTO public.audit VALUES (1); RETURN NEW; END'",
        "CREATE TRIGGER note AFTER INSERT ON orders EXECUTE FUNCTION note()",
        "ALTER TABLE orders ADD FOREIGN KEY (user_id) REFERENCES users",
        "CREATE TABLE log (day int) PARTITION BY LIST (day); CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1)",
    )
    reads = ["SET search_path = old", "TABLE totals", "TABLE only_here", "TABLE public.recent", "TABLE public.log_1"]
    run(url, *reads, "INSERT INTO public.orders (id) VALUES (1)", user="ann")
    scan_database(store, url)
    certain = dict.fromkeys(["forgotten", "idle", "old.recent"], "certain")
    assert untouched(store) == certain | dict.fromkeys(["old.totals", "audit", "users"], "possible")


def test_a_history_that_can_no_longer_be_read_withdraws_no_reader(store, url):
    run(url, "SELECT id FROM users", user="ann")
    assert "pg_read_all_stats" in Found(store, url.replace("tester", "guest")).of(Note)[0].message
    scan_database(store, url)
    before = flows(store)
    for _ in range(2):
        outcome = scan_database(store, url.replace("tester", "guest"))
        assert "pg_read_all_stats" in outcome.problems[0]
    assert flows(store) == before
    assert len(scan_database(store, url, history_days=0).withdrawn) == 1
