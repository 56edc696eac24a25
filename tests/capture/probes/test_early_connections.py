"""Connections from the top of a DAG file. Under `airflow dags test`, they are opened before the probes are attached."""

import json
import sqlite3
import subprocess
import sys

import psycopg
import pymysql
import pytest

from contrail.capture.probes.databases.connections import OPENED_EARLY

TABLES = ["CREATE TABLE src (id int)", "CREATE TABLE dst (id int)"]
PROGRAM = """
import json, sqlite3, sys
from urllib.parse import urlsplit
import MySQLdb, mysql.connector, pg8000, psycopg, psycopg2.pool, pymysql, sqlalchemy
from contrail.capture import probes, process

url, options, path, is_attached = json.loads(sys.argv[1])
if is_attached:
    probes.install()
parts, database = urlsplit(url), options.pop("database")
engine = sqlalchemy.create_engine(url.replace(":", "+psycopg2:", 1))
engine.connect().close()
opened = {
    "sqlite3": sqlite3.connect(path),
    "psycopg": psycopg.connect(url),
    "psycopg2": psycopg2.pool.SimpleConnectionPool(1, 1, url).getconn(),
    "engine": engine,
    "pg8000": pg8000.connect(parts.username, parts.hostname, parts.path[1:], parts.port),
    "pymysql": pymysql.connect(**options, database=database),
    "MySQLdb": MySQLdb.connect(**options),
    "connector": mysql.connector.connect(**options, database=database, pool_size=1),
}
opened["MySQLdb"].query(f"USE {database}")

found = {}
for name, db in opened.items():
    process.start()
    db = db.raw_connection() if db is engine else db
    db.cursor().execute("INSERT INTO dst SELECT * FROM src")
    db.commit()
    seen = process.stop()
    edges = [f"{edge.source.name} > {edge.target.name}" for edge in seen.columns]
    found[name] = [*edges, *([gap.reason, *gap.systems] for gap in seen.gaps)]
print(json.dumps(found))
"""


@pytest.mark.parametrize("is_attached", [True, False])
def test_each_is_seen_or_marks_the_run(postgres_url, mariadb_database, tmp_path, is_attached):
    pytest.importorskip("MySQLdb")
    with psycopg.connect(postgres_url) as postgres, pymysql.connect(**mariadb_database) as mariadb:
        for sql in TABLES:
            postgres.execute(sql)
            mariadb.query(sql)
            sqlite3.connect(tmp_path / "a.db").execute(sql)
    arguments = json.dumps([postgres_url, mariadb_database, str(tmp_path / "a.db"), is_attached])
    found = json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM, arguments]))

    def copied(prefix):
        return [f"{prefix}src > {prefix}dst"]

    expected = {"sqlite3": copied("")}
    in_postgres = copied(f"{postgres_url.rpartition('/')[2]}.public.")
    expected |= dict.fromkeys(("psycopg", "psycopg2", "engine", "pg8000"), in_postgres)
    expected |= dict.fromkeys(("pymysql", "MySQLdb", "connector"), copied(f"{mariadb_database['database']}."))
    if not is_attached:  # these do not tell which database they lead to
        expected["pg8000"] = [[OPENED_EARLY, "postgres://"]]
        expected["MySQLdb"] = [[OPENED_EARLY, "mysql://"]]
        expected["connector"] = [
            ["used a connection of mysql that could not be watched", "mysql://"],
            ["used the network through mysql", f"//127.0.0.1:{mariadb_database['port']}"],
        ]
    assert found == expected
