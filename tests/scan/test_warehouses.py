"""The warehouses' catalogs and histories, on stand-ins. Their tables and columns follow the vendors' manuals."""

import google.auth
import psycopg
import pytest
from google.auth.credentials import AnonymousCredentials

from contrail.scan.facts import LookedFor, Note
from contrail.store import Store
from tests.support.fixtures.bigquery import ANONYMOUS, FAILURE, reference
from tests.support.recording import record
from tests.support.scanned_databases import Found, all_text, load_as_task, nodes, scan_database

REDSHIFT = """
CREATE TABLE users (id int, email text); COMMENT ON COLUMN users.email IS 'Where receipts go';
CREATE TABLE totals (email text); CREATE VIEW mailing AS SELECT email AS contact FROM users;
CREATE SCHEMA stand_in;
CREATE VIEW stand_in.svv_tables AS SELECT table_catalog, table_schema, table_name, NULL AS remarks
    FROM information_schema.tables WHERE table_schema <> 'stand_in';
CREATE VIEW stand_in.svv_columns AS SELECT table_catalog, table_schema, table_name, column_name, ordinal_position,
    data_type, col_description(format('%I.%I', table_schema, table_name)::regclass, ordinal_position) AS remarks
    FROM information_schema.columns;
CREATE TABLE stand_in.svv_user_info (user_id int, user_name text, superuser bool, syslog_access text);
CREATE TABLE stand_in.svv_user_grants (user_name text, role_name text);
CREATE TABLE stand_in.sys_query_text (query_id int, sequence int, text varchar(4000));
CREATE TABLE stand_in.sys_query_history (query_id serial, user_id int, query_text varchar(4000),
    status char(10) DEFAULT 'success', database_name char(128) DEFAULT current_database(),
    start_time timestamp DEFAULT now() - interval '7 days');
INSERT INTO stand_in.svv_user_info VALUES (100, 'tester', false, 'RESTRICTED'), (101, 'ann', false, 'RESTRICTED');
"""


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield store


def test_redshift(store, postgres_url):
    url = postgres_url.replace("postgresql:", "redshift:") + "?options=-csearch_path%3Dpublic,stand_in"
    long = f"SELECT '{'x' * 4000}', id FROM users"
    past = [
        long[:4000],
        r"SELECT contact\nFROM mailing WHERE contact = 'LEAK_a'",
        "INSERT INTO totals VALUES ('LEAK_b')",
    ]
    with psycopg.connect(postgres_url, autocommit=True, options="-csearch_path=public,stand_in") as connection:
        connection.execute(REDSHIFT)
        add = "INSERT INTO sys_query_history (user_id, query_text, status, database_name) VALUES (101, %s, %s, %s)"
        for sql in past:
            connection.execute(add, [sql, "success", connection.info.dbname])
        connection.execute(add, ["SELECT email FROM totals", "failed", connection.info.dbname])
        connection.execute(add, ["SELECT email FROM totals", "success", "another"])
        connection.execute("INSERT INTO sys_query_text VALUES (1, 1, %s), (1, 0, %s)", [long[4000:], long[:4000]])
        assert "SYSLOG ACCESS" in Found(store, url).of(Note)[0].message
        connection.execute("INSERT INTO svv_user_grants VALUES ('tester', 'sys:monitor')")

    found = Found(store, url)
    assert found.datasets.keys() == {"users", "totals", "mailing"}
    assert found.datasets["users"].id.namespace.startswith("redshift://127.0.0.1:")
    assert found.datasets["users"].columns[1].description == "Where receipts go"
    assert found.edges("mailing") == {"users.email > contact"}
    assert (found.readers, found.writers) == ({"ann": {"users": ["id"], "mailing": ["contact"]}}, {"ann": ["> totals"]})
    scan_database(store, url)
    assert "LEAK" not in all_text(store)


def past_job(name, user, statistics=(), status=(), **configuration):
    return {
        "jobReference": {"projectId": "shop", "jobId": name, "location": "US"},
        "user_email": user,
        "configuration": configuration,
        "statistics": dict(statistics),
        "status": {"state": "DONE", **dict(status)},
    }


def test_bigquery(store, bigquery, monkeypatch):
    monkeypatch.setattr(google.auth, "default", lambda **_: (AnonymousCredentials(), "shop"))
    bigquery.tables["shop.raw.users"]["description"] = "Each customer"
    fill = "INSERT INTO mart.reversed (id) SELECT id FROM raw.active"
    scan_database(store, "bigquery://shop")
    scanned = nodes(store)
    with record() as seen:
        bigquery.client().query(fill).result()
    load_as_task(store, seen)
    assert nodes(store) == scanned

    users, mailing = reference("shop.raw.users"), reference("shop.mart.mailing")
    query = {"query": "SELECT email FROM users WHERE email = 'LEAK'", "defaultDataset": {"datasetId": "raw"}}
    bigquery.past_jobs = [
        past_job("a", "ann@x", query=query | {"destinationTable": ANONYMOUS}),
        past_job("b", "bob@x", query={"query": "SELECT id FROM raw.active", "destinationTable": mailing}),
        past_job("c", "cat@x", extract={"sourceTable": mailing, "destinationUris": ["gs://LEAK/a"]}),
        past_job("d", "dan@x", {"numChildJobs": "1"}, query={"query": "CALL raw.hidden()"}),
        past_job("e", "dan@x", {"parentJobId": "d"}, query={"query": "SELECT id FROM `shop.raw.users`"}),
        past_job("f", "eve@x", {"query": {"referencedTables": [users]}}, query={"query": "SELECT ] FROM raw.users"}),
        past_job("g", "fay@x", status={"errorResult": FAILURE}, query=query),
        past_job("h", "etl@x", query={"query": fill}, labels={"airflow-dag": "shop"}),
        past_job("i", "gus@x", load={"destinationTable": users, "sourceUris": ["gs://LEAK/b"]}),
    ]
    bigquery.requests.clear()
    found = Found(store, "bigquery://shop")
    assert found.datasets["users"].description == "Each customer"
    assert found.edges("active") == {"users.id > id", "users.email > email"}
    assert found.readers == {
        "ann@x": {"users": ["email"]},
        "cat@x": {"mailing": ["contact", "id"]},
        "dan@x": {"users": ["id"]},
        "eve@x": {"users": []},
    }
    assert found.writers == {"bob@x": ["active > mailing"], "gus@x": ["> users"]}
    assert not found.of(LookedFor)[0].is_whole
    assert all(request.startswith("GET") and not request.endswith("/data") for request in bigquery.requests)
    scan_database(store, "bigquery://shop")
    assert "LEAK" not in all_text(store)

    del bigquery.past_jobs[0]["configuration"], bigquery.past_jobs[0]["user_email"]
    assert "bigquery.jobs.listAll" in scan_database(store, "bigquery://shop").problems[0]


def test_snowflake(store, snowflake):
    url = f"snowflake://etl:SECRET_PASSWORD@acme-dev/SCANNED?host=127.0.0.1&port={snowflake.port}&protocol=http"
    with snowflake.connect("SCANNED") as connection:
        connection.execute_string(
            "CREATE TABLE users (id int, email varchar) COMMENT = 'Each customer'; CREATE TABLE totals (email varchar);"
            "CREATE VIEW mailing AS SELECT email AS contact FROM users"
        )
    outcome = scan_database(store, url)
    assert outcome.origin == "database:snowflake://acme-dev/SCANNED"
    assert "The query history was not read" in outcome.notes[0]
    scanned = nodes(store)
    with record() as seen, snowflake.connect("SCANNED") as connection:
        connection.cursor().execute("INSERT INTO totals SELECT contact FROM mailing")
    load_as_task(store, seen)
    assert nodes(store) == scanned

    past = [
        ("ANN", "SCANNED", "RAW", "select contact from mailing where contact = 'LEAK'"),
        ("BOB", None, None, "select id from scanned.raw.users"),
        ("CAT", "OTHER", "RAW", "select id from users"),
        ("ETL", "SCANNED", "RAW", "INSERT INTO totals SELECT contact FROM mailing"),
    ]
    with snowflake.connect("SNOWFLAKE", "ACCOUNT_USAGE") as connection:
        cursor = connection.cursor()
        texts = "user_name database_name schema_name query_text execution_status query_type query_parameterized_hash"
        cursor.execute(f"CREATE TABLE query_history ({texts.replace(' ', ' text, ')} text, start_time timestamp_tz)")
        for row in past:
            cursor.execute("INSERT INTO query_history SELECT %s, %s, %s, %s, 'SUCCESS', 'SELECT', NULL, now()", row)
    found = Found(store, url)
    assert found.datasets["USERS"].description == "Each customer"
    assert found.edges("MAILING") == {"USERS.EMAIL > CONTACT"}
    assert (found.readers, found.writers) == ({"ANN": {"MAILING": ["CONTACT"]}, "BOB": {"USERS": ["ID"]}}, {})
    scan_database(store, url)
    assert "LEAK" not in all_text(store)
    assert "SECRET" not in all_text(store)
