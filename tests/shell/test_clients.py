"""Databases' clients against real servers. Their tables have the names that the drivers give."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import psycopg
import pymysql
import pytest

from tests.support.programs import require_program
from tests.support.recording import record

TABLES = """
CREATE TABLE users (id int, email text);
CREATE TABLE mailing (id int, contact text);
CREATE VIEW active AS SELECT id, email FROM users;
INSERT INTO users VALUES (1, 'SECRET_MAIL')
"""
FILL = "INSERT INTO mailing SELECT * FROM users WHERE email <> 'SECRET_LITERAL'"
FILLED = "users > mailing"
EDGES = {"users.id > mailing.id", "users.email > mailing.contact"}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "in.csv").write_text("2,b\n")
    (tmp_path / "fill.sql").write_text(f"-- it's a comment\r\n{FILL};\r\n")

    def run_script(script, shell="bash", **variables):
        with record() as seen:
            subprocess.run([shell, "-c", script], cwd=tmp_path, env=os.environ | variables, capture_output=True)
        seen.short = lambda dataset: dataset.name.rpartition("/" if dataset.namespace == "file" else ".")[2]
        assert "SECRET" not in repr([seen.observation.inputs, seen.observation.outputs, seen.observation.gaps])
        return seen

    return run_script


def tables_of(seen):
    return {name for name in (*seen.observation.inputs, *seen.observation.outputs) if name.namespace != "file"}


@pytest.fixture
def url(postgres):
    require_program("psql", apt="postgresql-client")
    require_program("envsubst", apt="gettext-base")
    url = postgres.create_database()
    with psycopg.connect(url) as connection:
        connection.execute(f"{TABLES}; CREATE SCHEMA mart; CREATE TABLE mart.copied (n int, address text)")
    return url


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("bash", "psql $URL -v ON_ERROR_STOP=1 -1 -f fill.sql"),
        ("bash", 'psql -d "$URL" -c "$(cat fill.sql)"'),
        ("bash", "cat fill.sql | psql $URL"),
        ("dash", "cat fill.sql | psql $URL"),
        ("dash", "psql $URL < fill.sql"),
        ("dash", 'T=mailing; psql $URL <<SQL\nINSERT INTO $T SELECT * FROM "users";\nSQL'),
        ("bash", "T=mailing; psql $URL > /dev/null <<-SQL\n\tINSERT INTO $T\n\tSELECT * FROM users;\n\tSQL"),
        (
            "bash",
            "psql $URL -v t=mailing <<'SQL'\n\\set s users\nINSERT INTO :t SELECT id::int, email FROM :\"s\"\nSQL",
        ),
        ("bash", r"echo '\i fill.sql' | psql $URL"),
        ("bash", "cat > t.sql <<SQL\nINSERT INTO mailing SELECT * FROM users\nSQL\npsql $URL -f t.sql; rm t.sql"),
        ("bash", "export PGHOST=127.0.0.1 PGUSER=tester; PGPORT=$PORT PGPASSWORD=$WORD psql ${URL##*/} -f fill.sql"),
        ("bash", "echo 1 > n; while read n; do cat fill.sql | psql $URL; done < n; rm n"),
        ("bash", 'psql $URL -c "INSERT INTO mailing SELECT * FROM users LIMIT $((1 + 1))"'),
        ("bash", 'run() { psql -q "$@"; }; T=mailing; run $URL <<SQL\nINSERT INTO $T SELECT * FROM users\nSQL'),
        ("bash", "run() { psql $URL; }; cat fill.sql | run"),
        ("dash", "T=mailing; sed s/mailing/$T/ fill.sql | psql $URL"),
        ("bash", "echo 'INSERT INTO $T SELECT * FROM U' | sed s/U/users/ | T=mailing envsubst | psql $URL"),
        ("bash", "sh -c 'psql $URL -f fill.sql'"),
    ],
)
def test_psql_gives_its_sql(run, postgres, url, shell, script):
    seen = run(script, shell, URL=url, PORT=str(postgres.port), WORD=postgres.password)
    assert (seen.flow, seen.columns) == (FILLED, EDGES)
    with record() as by_driver, psycopg.connect(url) as connection:
        connection.execute(FILL)
    assert tables_of(seen) == tables_of(by_driver)


@pytest.mark.parametrize(
    ("script", "flow"),
    [
        (r'''psql $URL -c "\copy (SELECT id FROM users) TO 'out.csv' CSV HEADER"''', "users > out.csv"),
        (r'psql $URL -c "\copy mailing (id, contact) from in.csv with (format csv)"', "in.csv > mailing"),
        ("gzip -c in.csv | gunzip | psql $URL -c 'COPY mailing FROM STDIN CSV'", "in.csv > mailing"),
        ("psql $URL <<'E'\nCOPY mailing FROM stdin;\n1\tit's\n\\.\nTABLE users\nE", "users > mailing"),
        ("psql $URL -Ato out.csv -c 'SELECT * FROM active'", "active > out.csv"),
        ("psql $URL -c 'SET search_path = mart, public' -c 'INSERT INTO copied TABLE users'", "users > copied"),
        ("psql $URL -c BEGIN -f fill.sql -c ROLLBACK", "users >"),
        ("psql $URL -c 'INSERT INTO mailing SELECT 1 / 0' > out.csv; true", ">"),
        ("psql $URL -v ON_ERROR_STOP=1 -1 -f fill.sql -c 'SELECT 1 / 0'", ">"),
        ("psql $URL -v ON_ERROR_STOP=1 -f fill.sql -c 'SELECT 1 / 0'", "> !['ran psql']"),
        (r"psql $URL -c '\! true'", "> !['ran psql']"),
        (
            "psql $URL -f fill.sql; echo > fill.sql",
            "> fill.sql !['ran a file of code that the same script changed afterwards']",
        ),
        ("psql $URL -c BEGIN -f fill.sql; psql $URL -c 'DELETE FROM mart.copied; COMMIT'", "users > copied"),
        ("echo 'DROP TABLE users' | while read l; do :; done; (echo TABLE users) | psql $URL", "> !['ran psql']"),
        ("psql $URL <<E\n\\if true\nINSERT INTO mailing TABLE users;\n\\endif\nE", "users > mailing"),
        ("pg_dump $URL -n public -T mailing | gzip > all.gz", "users > all.gz"),
        ("pg_dump $URL -Fc -f all.dump", "copied mailing users > all.dump"),
    ],
)
def test_what_psql_and_pg_dump_move(run, url, script, flow):
    assert run(script, URL=url).flow == flow


def test_psql_without_a_shell(url):
    with record(url.rpartition("/")[2] + ".public") as seen:
        subprocess.run(["psql", url], input=FILL, text=True, check=True)
    assert (seen.flow, seen.columns) == (FILLED, EDGES)


def test_mysql(run, mariadb_database):
    require_program("mysql", apt="mariadb-client")
    with pymysql.connect(**mariadb_database, autocommit=True) as connection:
        for statement in TABLES.split(";"):
            connection.query(statement)
    with record() as by_driver, pymysql.connect(**mariadb_database, autocommit=True) as connection:
        connection.cursor().execute(FILL)
    given = {"AT": f"-h127.0.0.1 -P {mariadb_database['port']} --user=root", "DB": mariadb_database["database"]}

    for script in ("mysql $AT $DB < fill.sql", 'mysql $AT -e "use $DB; source fill.sql;"'):
        seen = run(script, **given)
        assert (seen.flow, seen.columns, tables_of(seen)) == (FILLED, EDGES, tables_of(by_driver))
    load = "LOAD DATA LOCAL INFILE 'in.csv' INTO TABLE mailing FIELDS TERMINATED BY ','"
    assert run(f'mysql $AT --local-infile -D $DB -e "{load}"', **given).flow == "in.csv > mailing"
    assert run("mysqldump $AT $DB users > users.dump", **given).flow == "users > users.dump"


@pytest.mark.parametrize(("program", "connect"), [("sqlite3", sqlite3.connect), ("duckdb", duckdb.connect)])
def test_databases_in_files(run, tmp_path, program, connect):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    with record() as by_driver, closing(connect(str(tmp_path / "shop.db"))) as connection:
        for statement in (*TABLES.split(";"), FILL):
            connection.execute(statement)
        connection.commit()

    seen = run(f"{program} shop.db < fill.sql")
    assert (seen.flow, seen.columns) == (FILLED, EDGES)
    assert tables_of(seen) <= tables_of(by_driver)
    assert run(f"{program} -csv shop.db 'SELECT * FROM users' > a.csv").flow == "users > a.csv"
    assert run(f"{program} shop.db '.import --csv in.csv mailing'").flow == "in.csv > mailing"
    attach = "ATTACH 'shop.db' AS s; CREATE TABLE copied AS SELECT * FROM s.users"
    assert run(f'{program} new.db "{attach}"').columns == {"users.id > copied.id", "users.email > copied.email"}
    assert sorted(path.name for path in tmp_path.glob("*.db*")) == ["new.db", "shop.db"]
    if program == "duckdb":
        assert run("""duckdb -c "COPY (FROM 'a.csv') TO 'a.parquet'" """).flow == "a.csv > a.parquet"


@pytest.mark.parametrize(
    ("script", "tables"),
    [
        (
            "snowsql -a acme-dev -d shop -s raw -D t=mailing -q 'INSERT INTO &t (id) SELECT id FROM users'",
            ["snowflake://acme-dev SHOP.RAW.USERS", "snowflake://acme-dev SHOP.RAW.MAILING"],
        ),
        (
            "bq --project_id=acme query --nouse_legacy_sql --destination_table mart.copy 'SELECT id FROM raw.users'",
            ["bigquery acme.raw.users", "bigquery acme.mart.copy"],
        ),
        ("snowsql -a acme-dev -q 'COPY INTO shop.raw.users FROM @landing'", ["snowflake://acme-dev SHOP.RAW.USERS"]),
        ("bq load --autodetect acme:raw.users gs://lake/users.csv", ["gs://lake users.csv", "bigquery acme.raw.users"]),
        ("bq extract acme:raw.users gs://lake/users.csv", ["bigquery acme.raw.users", "gs://lake users.csv"]),
        ("bq query --dry_run 'DELETE FROM acme.raw.users WHERE true'", []),
    ],
)
def test_warehouses_through_stand_ins(run, tmp_path, script, tables):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / script.split()[0]).symlink_to(shutil.which("true"))
    seen = run(script, PATH=f"{tmp_path}/bin:{os.defpath}").observation
    assert [" ".join(name) for name in (*seen.inputs, *seen.outputs)] == tables
