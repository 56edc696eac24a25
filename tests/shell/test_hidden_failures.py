"""Programs whose exit status does not tell whether their work was done. `~` marks inferred evidence."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import psycopg
import pymysql
import pytest

from tests.support.programs import require_program
from tests.support.recording import record

SHELLS = ["bash", "dash"]
TABLES = ["CREATE TABLE src (id int)", "INSERT INTO src VALUES (1)", *(f"CREATE TABLE {n} (id int)" for n in "ab")]
FILL_B, FAIL_A = "INSERT INTO b SELECT * FROM src", "INSERT INTO a VALUES (x)"


def flow_of(folder, words, **variables):
    with record() as seen:
        subprocess.run(words, cwd=folder, env=os.environ | variables, capture_output=True)

    def names(accesses):
        marks = {name.name: "~" * (access.evidence == "inferred") for name, access in accesses.items()}
        return sorted(name.rpartition("/" if "/" in name else ".")[2] + mark for name, mark in marks.items())

    found = seen.observation
    return " ".join([*names(found.inputs), ">", *names(found.outputs), *found.reasons])


@pytest.fixture
def url(postgres):
    require_program("psql", apt="postgresql-client")
    url = postgres.create_database()
    with psycopg.connect(url) as connection:
        connection.execute(";".join(TABLES))
    return url


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("script", "flow"),
    [
        ("curl -s $SITE/missing", ">"),
        ("curl -s -d a=1 $SITE/missing; true", ">"),
        ("A=1 timeout 9 curl -s $SITE/found | cat", "found >"),
        ("curl -sf $SITE/missing $SITE/found", "found >"),
        ("curl -s $SITE/moved", ">"),
        ("curl -sL $SITE/moved $SITE/missing", "moved >"),
        ('for p in missing found; do echo "$(curl -s $SITE/$p)"; done', "found >"),
        ("curl -s $SITE/missing & curl -s $SITE/found & wait", "found >"),
        ("curl -s -D /dev/null $SITE/missing", "missing~ >"),
        ("sh -c 'curl -s $SITE/missing'", "missing~ >"),
        ("wget -qO- $SITE/missing | cat; wget -qO- $SITE/found | grep none; true", "found >"),
        ("x=$(wget -qO- $SITE/missing); y=$(wget -qO- $SITE/found); false", "found >"),
        ("wget -qO- $SITE/missing & wait", "missing~ >"),
        ("wget -qO- $SITE/found; (false); wget -qO- $SITE/missing; (true)", "found >"),
    ],
)
def test_requests(tmp_path, site, shell, script, flow):
    assert flow_of(tmp_path, [shell, "-c", script], SITE=site) == flow


@pytest.mark.parametrize(
    ("shell", "script", "flow"),
    [
        ("bash", f"psql $URL <<E\n{FAIL_A};;\nSELECT 1 WHERE false;\n{FILL_B};\nE", "src > b"),
        ("dash", f"echo '{FILL_B}; {FAIL_A}' | psql -qAt $URL | cat", "src > b"),
        ("bash", f"psql $URL -c '{FAIL_A}' -c '{FILL_B}'", "src > b"),
        ("bash", f"psql $URL <<< 'BEGIN; {FILL_B}; {FAIL_A}; COMMIT'", "src >"),
        ("bash", f"psql $URL -1 -f - <<< '{FILL_B}; {FAIL_A}'", "src >"),
        ("bash", f"psql $URL <<< 'BEGIN; SAVEPOINT s; {FAIL_A}; ROLLBACK TO s; {FILL_B}; END'", "src > b"),
        ("bash", "psql $URL <<E\n\\copy a from no.csv\n\\copy src to out.csv\nE", "src > out.csv"),
        ("bash", f"psql $URL <<< 'COPY src TO STDOUT; {FAIL_A}'", "src~ >"),
        ("bash", f"P=$(which psql); $P $URL <<< '{FAIL_A}'", "> a~"),
        ("bash", "[ \"$(psql $URL -Atc 'TABLE src')\" = 2 ] || true", "src~ >"),
        ("dash", "[ \"$(psql $URL -Atc 'TABLE src')\" = 2 ] || psql $URL -c 'TABLE a WHERE' | cat", "src >"),
    ],
)
def test_statements_of_psql(tmp_path, url, shell, script, flow):
    assert flow_of(tmp_path, [shell, "-c", script], URL=url) == flow


def test_without_a_shell(tmp_path, site, url):
    (tmp_path / "load.sql").write_text(f"{FAIL_A}; {FILL_B}")
    assert flow_of(tmp_path, [shutil.which("psql"), url, "-f", "load.sql"]) == "src > b"
    assert flow_of(tmp_path, ["curl", f"{site}/missing", f"{site}/found"]) == "found >"


def test_a_statement_that_may_have_failed_is_not_said_to_have_emptied_its_table(url):
    with record() as seen:
        subprocess.run(["bash", "-c", f"{shutil.which('psql')} -q {url} <<< 'TRUNCATE a; DROP TABLE b'"], check=True)
    assert [(each.evidence, each.lifecycle) for each in seen.outputs.values()] == [("inferred", None)] * 2


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("variables", [{}, {"PATH": os.defpath, "LC_ALL": "no_NO.none"}])
def test_asking_changes_nothing(tmp_path, site, url, shell, variables):
    script = f"""
        set -x; curl -si {site}/missing | grep -v Date; command -v curl; curl -s --no-such; echo $? $PATH
        echo '{FAIL_A}; TABLE src;' '\\! echo $PATH $LC_ALL $CONTRAIL_ASKED' | psql {url} 2>&1; psql --version; set +x
        PATH=/none; curl -s {site}; echo $? $PATH
    """

    def run():
        done = subprocess.run([shell, "-c", script], env=variables, capture_output=True, text=True)
        return done.returncode, done.stdout, sorted(done.stderr)  # a pipeline's traces come in any order

    plain = run()
    with record():
        assert run() == plain


def test_mysql(tmp_path, mariadb_database):
    require_program("mysql", apt="mariadb-client")
    with pymysql.connect(**mariadb_database, autocommit=True) as connection:
        for statement in TABLES:
            connection.query(statement)
    (tmp_path / "load.sql").write_text(f"{FAIL_A}; SELECT 1;")
    (tmp_path / "force.cnf").write_text("[mysql]\nforce")
    address = f"-h127.0.0.1 -P {mariadb_database['port']} -uroot {mariadb_database['database']}"
    for script in ("-f $AT < load.sql", "$AT -e 'source load.sql'", "--defaults-file=force.cnf $AT < load.sql"):
        assert flow_of(tmp_path, ["bash", "-c", f"mysql {script}"], AT=address) == "> a~"


@pytest.mark.parametrize(
    ("script", "flow"),
    [
        (f"sqlite3 -cmd '{FAIL_A}' shop.db '{FILL_B}'", "src > a~ b"),
        ("cp -n new.csv old.csv; mv -n new.csv old.csv; cp -n new.csv other.csv", "new.csv > other.csv"),
    ],
)
def test_local_programs(tmp_path, script, flow):
    require_program("sqlite3", apt="sqlite3")
    for name in ("old.csv", "new.csv"):
        (tmp_path / name).write_text(name)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(";".join(TABLES))
    time.sleep(0.05)  # a file's time has a coarse clock, and these must be older than the command
    assert flow_of(tmp_path, ["bash", "-c", script]) == flow
