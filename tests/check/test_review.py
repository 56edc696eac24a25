import contextlib
import functools
import json
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from contrail import answers
from contrail.check.markdown import MOST_ROWS, as_markdown
from contrail.check.review import Review, fails
from contrail.cli import build_app
from contrail.model.facets import WITHHELD
from contrail.model.gaps import Gap
from contrail.store import Store
from contrail.support.errors import ContrailError
from tests.support.columns import derived
from tests.support.events import WAREHOUSE, ask, change, dataset, load, schema, task
from tests.support.server import run_server

RAW, DIM, TOTALS = "shop.raw.orders", "shop.dim.orders", "shop.mart.totals"
CATALOG = """
consumers:
  - {name: Board, owners: [finance], reads: [{dataset: mart.totals, columns: [total]}]}
  - {name: Wall, type: report, reads: [mart.countries]}
datasets:
  - {name: raw.orders, columns: {email: {tags: [pii]}}}
"""
DAG = """from tables import DIM
with DAG("sales"):
    SQLExecuteQueryOperator(task_id="load", conn_id="postgres", sql="sql/load.sql", params={"target": DIM})
    SQLExecuteQueryOperator(task_id="totals", sql=f"CREATE TABLE mart.totals AS SELECT sum(amount) AS total FROM {DIM}")
"""
LOAD = "TRUNCATE {{ params.target }};\nINSERT INTO {{ params.target }} (id, amount, country, note)\n"
LOAD += "SELECT id, amount, country, note FROM raw.orders;\n"
FILES = {"dags/sales.py": DAG, "dags/sql/load.sql": LOAD, "dags/tables.py": "DIM = 'dim.orders'"}


def fill(store):
    raw = dataset(RAW, schema=schema("id", "amount", "country", "note", "email"))
    dim = derived(DIM, **{name: f"{RAW}:{name}" for name in ("id", "amount", "country", "note")})
    load(
        store,
        task("sales", "load", 0, [raw], [dim], coverage="full"),
        task("sales", "totals", 0, [DIM], [derived(TOTALS, total=f"sum {DIM}:amount")], coverage="full"),
        task("other", "totals", 0, [DIM], [derived("shop.mart.countries", name=f"{DIM}:country")], coverage="full"),
        task("other", "backup", 0, ["shop.mart.totals"], ["shop.backup.old_orders"], coverage="full"),
    )
    change(store, "apply", text=CATALOG, source="catalog.yaml")
    return store


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    with Store(f"sqlite:///{tmp_path_factory.mktemp('store') / 'store.db'}") as store:
        yield fill(store)


def report_of(repository, store, allowed=(), **options):
    asking = contextlib.nullcontext(
        SimpleNamespace(ask=lambda question, **arguments: ask(store, question, **arguments))
    )
    return Review(repository.root, "main").report(lambda: asking, allowed, **options)


@pytest.fixture
def review(repository, known):
    repository.start(FILES)
    return functools.partial(report_of, repository, known)


def changes(report):
    return {
        ".".join(filter(None, [each["table"], each["column"]])): (
            " to ".join(filter(None, [each["change"], each["new_name"]])),
            each["verdict"],
            {reader["name"] for reader in each["readers"] if reader["certainty"] == "certain"},
        )
        for each in report["changes"]
    }


def reasons(report):
    return " ".join(each["reason"] for each in report["not_analysed"])


OF_AMOUNT = {"sales.totals", "Board"}
OF_COUNTRY = {"other.totals", "Wall"}
OF_DIM = {*OF_AMOUNT, *OF_COUNTRY, "other.backup"}


def test_a_gap_that_could_read_an_unread_column_makes_it_a_possible_break(repository, store):
    repository.start(FILES)
    repository.edit("dags/sql/load.sql", ", note", "")
    fill(store)
    load(store, task("other", "chat", 0, gaps=[Gap("called a site", systems=("//chat:443",))]))
    assert changes(report_of(repository, store)) == {"dim.orders.note": ("no longer written", "unread", set())}

    load(store, task("other", "dump", 0, gaps=[Gap("ran pg_dump", systems=(WAREHOUSE,))]))
    report = report_of(repository, store)
    assert changes(report) == {"dim.orders.note": ("no longer written", "possible", set())}
    assert "These gaps may hide other readers:\n\n- `other.dump`: `ran pg_dump`\n" in as_markdown(report)
    assert fails(report, strict=True) and not fails(report, strict=False)


def test_a_task_that_the_change_removes_takes_its_gap_along(repository, store):
    repository.start(FILES)
    repository.edit("dags/sql/load.sql", "amount, ", "")
    repository.edit("dags/sales.py", DAG.splitlines()[-1], "")
    load(fill(store), task("sales", "totals", 1, [DIM], [TOTALS], gaps=[Gap("ran perl")]))
    assert changes(report_of(repository, store))["dim.orders.amount"] == ("no longer written", "unread", set())


def test_a_column_that_a_template_no_longer_writes(repository, store):
    repository.start(FILES)
    repository.edit("dags/sql/load.sql", "amount, ", "")
    report = report_of(repository, fill(store))
    assert changes(report) == {"dim.orders.amount": ("no longer written", "break", OF_AMOUNT)}
    (found,) = report["changes"]
    assert (found["file"], found["line"], found["readers"][0]["owners"]) == ("dags/sql/load.sql", 2, ["finance"])
    assert found["readers"][0]["through"] == [f"{DIM}.amount", f"{TOTALS}.total"]
    assert fails(report, strict=False)


@pytest.mark.parametrize(
    ("migration", "expected"),
    [
        ("ALTER TABLE dim.orders DROP COLUMN country", {"dim.orders.country": ("dropped", "break", OF_COUNTRY)}),
        ("alter table SHOP.DIM.ORDERS drop NOTE", {"shop.dim.orders.note": ("dropped", "unread", set())}),
        (
            "ALTER TABLE dim.orders RENAME amount TO gross",
            {"dim.orders.amount": ("renamed to gross", "break", OF_AMOUNT)},
        ),
        ("DROP TABLE dim.orders", {"dim.orders": ("dropped", "break", OF_DIM)}),
        ("ALTER TABLE dim.orders RENAME TO sales", {"dim.orders": ("renamed to dim.sales", "break", OF_DIM)}),
        ("DROP VIEW mart.countries", {"mart.countries": ("dropped", "break", {"Wall"})}),
        (
            "CREATE OR REPLACE TABLE mart.countries AS SELECT country AS code FROM dim.orders",
            {"mart.countries.name": ("dropped", "break", {"Wall"})},
        ),
        (
            "DROP TABLE mart.countries; CREATE TABLE mart.countries (code text)",
            {"mart.countries.name": ("dropped", "break", {"Wall"})},
        ),
        ("ALTER TABLE dim.orders ADD COLUMN tax int", {}),
        ("ALTER TABLE dim.orders DROP amount; ALTER TABLE dim.orders ADD amount numeric", {}),
        ("CREATE TABLE scratch AS SELECT id FROM dim.orders; DROP TABLE scratch", {}),
        (
            "DROP TABLE mart.countries; CREATE TABLE mart.countries AS SELECT country AS name FROM dim.orders",
            {},
        ),
        (
            "CREATE TABLE mart.next AS SELECT country AS name FROM dim.orders;"
            "ALTER TABLE mart.countries RENAME TO b; ALTER TABLE mart.next RENAME TO countries; DROP TABLE mart.b",
            {},
        ),
    ],
)
def test_a_new_migration_that_is_not_yet_added(repository, review, migration, expected):
    repository.write({"migrations/0002 é.sql": migration})
    assert changes(review()) == expected


def test_an_old_migration_neither_counts_again_nor_brings_a_table_back(repository, known):
    repository.start(
        {"1.sql": "CREATE TABLE mart.countries (name text)", "2.sql": "ALTER TABLE dim.orders DROP amount"}
    )
    repository.commit({"2.sql": "-- why\nALTER TABLE dim.orders DROP amount", "3.sql": "DROP TABLE mart.countries"})
    assert changes(report_of(repository, known)) == {"mart.countries": ("dropped", "break", {"Wall"})}


def test_a_renamed_alias(repository, review):
    repository.edit("dags/sales.py", "AS total ", "AS revenue ")
    assert changes(review()) == {"mart.totals.total": ("renamed to revenue", "break", {"Board"})}


def test_a_changed_constant_reaches_the_files_that_import_it(repository, review):
    repository.edit("dags/tables.py", "dim.orders", "dim.sales")
    assert changes(review()) == {"dim.orders": ("renamed to dim.sales", "break", OF_COUNTRY)}


def test_a_removed_dag_leaves_its_tables_unwritten(repository, review):
    repository.commit({"dags/sales.py": None, "dags/sql/load.sql": None})
    assert changes(review()) == {
        "dim.orders": ("no longer written", "break", OF_COUNTRY),
        "mart.totals": ("no longer written", "break", {"Board", "other.backup"}),
    }


def test_a_template_that_no_task_runs_any_more(repository, review):
    repository.commit({"dags/sales.py": "\n".join(line for line in DAG.splitlines() if "load.sql" not in line)})
    assert changes(review()) == {"dim.orders": ("no longer written", "break", OF_DIM)}


@pytest.mark.parametrize(("gone", "verdict", "readers"), [("amount", "break", OF_AMOUNT), ("note", "unread", set())])
def test_a_column_that_a_query_no_longer_hands_to_python(repository, known, gone, verdict, readers):
    code = "@dag\ndef sales():\n    @task\n    def load():\n        read_sql('SELECT amount, note, id FROM raw.orders')"
    repository.start({"dag.py": code})
    repository.edit("dag.py", f"{gone}, ", "")
    assert changes(report_of(repository, known)) == {f"raw.orders.{gone}": ("no longer selected", verdict, readers)}


def test_a_query_whose_rows_go_somewhere_unknown(repository, known):
    repository.start({"model.sql": "SELECT id, amount FROM raw.orders"})
    repository.edit("model.sql", ", amount", "")
    report = report_of(repository, known)
    assert report["changes"] == [] and "no longer gives amount" in reasons(report)


def test_a_reader_that_the_same_change_mends_is_no_break(repository, review):
    repository.edit("dags/sql/load.sql", "(id, amount,", "(id, gross,")
    repository.edit("dags/sales.py", "sum(amount)", "sum(gross)")
    assert changes(review()) == {"dim.orders.amount": ("renamed to gross", "unread", set())}


def test_a_task_of_the_same_id_in_another_dag_is_not_taken_for_mended(repository, review):
    repository.edit("dags/sql/load.sql", "country, ", "")
    assert changes(review())["dim.orders.country"][2] == OF_COUNTRY


def test_a_reader_that_has_never_run_counts_if_the_change_adds_it(repository, review):
    repository.edit("dags/sql/load.sql", ", note", "")
    repository.commit({"notes.sql": "INSERT INTO mart.notes (note) SELECT note FROM dim.orders"})
    assert changes(review()) == {"dim.orders.note": ("no longer written", "break", {"notes.sql"})}


def test_a_reader_without_column_lineage_may_break(repository, known):
    repository.start(
        {"totals.sql": "CREATE TABLE mart.totals AS SELECT sum(amount) AS total, 1 AS one FROM dim.orders"}
    )
    repository.edit("totals.sql", ", 1 AS one", "")
    report = report_of(repository, known)
    assert changes(report) == {"mart.totals.one": ("dropped", "possible", set())}
    assert not fails(report, strict=False) and fails(report, strict=True)


@pytest.mark.parametrize(
    "files",
    [
        {"dags/sales.py": None, "dags/moved.py": DAG},
        {"dags/sql/load.sql": "\ufeff" + LOAD.upper().replace("PARAMS.TARGET", "params.target").replace("\n", "\r\n")},
        {"dags/tables.py": "DIM = 'shop.dim.orders'"},
        {"dags/tables.py": "import os\nDIM = os.environ['SCHEMA'] + '.orders'"},
        {"dags/sql/load.sql": "INSERT INTO dim.orders SELECT id, amount, country, note FROM raw.orders"},
        {"tests/test_sales.py": "cursor.execute('DROP TABLE dim.orders')", "README.md": "DROP TABLE dim.orders"},
    ],
)
def test_changes_that_lose_nothing(repository, review, files):
    repository.commit(files)
    report = review()
    assert (report["changes"], report["personal_data"], report["not_analysed"]) == ([], [], [])


def test_a_table_that_an_unchanged_file_also_fills_is_still_written(repository, known):
    insert = "INSERT INTO mart.countries (name) SELECT country FROM dim.orders"
    repository.start({"a.sql": insert, "b.sql": insert + " WHERE id > 0"})
    repository.commit({"a.sql": None})
    assert changes(report_of(repository, known)) == {}


def test_what_others_merged_into_the_base_since_is_no_change(repository, review):
    repository.git("switch", "main")
    repository.edit("dags/sales.py", "AS total ", "AS total, 1 AS one ")
    repository.git("switch", "work")
    assert review()["files"] == []


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"dags/sales.py": DAG + "def ("}, "not valid Python"),
        ({"dags/sql/load.sql": "INSERT INTO dim.orders SELECT ((("}, "does not parse"),
        ({"dags/sql/load.sql": None}, "sql/load.sql} cannot be read"),
        ({"dags/sql/load.sql": "CALL load_orders()"}, "procedure load_orders"),
        ({"dags/sql/load.sql": "INSERT INTO {{ dag_run.conf.table }} SELECT 1"}, "is not in the code"),
        ({"dags/sales.py": DAG.replace("sum(amount) AS total FROM {DIM}", "* FROM unknown")}, "are not all known"),
        ({"dags/queries.py": "PURGE = 'DROP TABLE dim.orders'"}, "no task is seen to run it"),
        ({"drop.sql": "DROP TABLE backup.orders"}, "the store knows no dataset backup.orders"),
        ({"dags/factory.py": "load('tables.yaml')", "dags/tables.yaml": "a: b"}, "dags/factory.py names this file"),
    ],
)
def test_it_says_what_it_could_not_analyse_and_claims_no_break(repository, review, files, says):
    repository.commit(files)
    report = review()
    assert says in reasons(report)
    assert not fails(report, strict=False) and fails(report, strict=True)


def test_a_name_that_fits_several_datasets_gets_the_readers_of_all(repository, review):
    repository.commit({"drop.sql": "ALTER TABLE orders DROP country"})
    report = review()
    assert changes(report)["orders.country"][2] == {*OF_COUNTRY, "sales.load"}
    assert "orders fits 2 datasets" in reasons(report)


@pytest.mark.parametrize(
    ("sql", "reached"),
    [
        ("CREATE TABLE crm.a AS SELECT lower(email) AS contact FROM raw.orders", ["crm.a.contact"]),
        ("CREATE TABLE crm.a AS SELECT * FROM raw.orders", ["crm.a.email"]),
        ("COPY (SELECT email FROM raw.orders) TO 's3://partner/out.csv'", ["s3://partner/out.csv.email"]),
        (
            "CREATE TEMP TABLE t AS SELECT email FROM raw.orders; CREATE TABLE a AS SELECT email FROM t;"
            "CREATE TABLE b AS SELECT email AS mail FROM a",
            ["a.email", "b.mail"],
        ),
        ("CREATE TABLE crm.a AS SELECT md5(email) AS who, count(email) AS n FROM raw.orders GROUP BY 1", []),
        ("CREATE TABLE crm.a AS SELECT id FROM raw.orders WHERE email LIKE '%.de'", []),
        ("UPDATE raw.orders SET email = lower(email)", []),
    ],
)
def test_personal_data_in_new_places(repository, review, sql, reached):
    repository.commit({"new.sql": sql})
    report = review()
    assert [f"{each['target']}.{each['target_column']}" for each in report["personal_data"]] == reached
    assert not fails(report, strict=False)


def test_personal_data_that_was_copied_before_is_not_new(repository, known):
    repository.start({"a.sql": "CREATE TABLE crm.a AS SELECT email FROM raw.orders"})
    repository.edit("a.sql", "email", "id, email AS mail")
    assert report_of(repository, known)["personal_data"] == []


def test_names_stay_text_in_markdown_and_long_lists_are_cut(repository, review):
    repository.edit("dags/sales.py", "AS total ", "AS revenue ")
    report = review()
    (found,) = report["changes"]
    odd = found["readers"][0] | {"name": "`a|b`\n<img>", "owners": ["@everyone"]}
    found["readers"] = [odd] * (MOST_ROWS + 2)
    text = as_markdown(report)
    assert "| **`` `a\\|b`\\n<img> ``** | dashboard | `@everyone` |" in text and "And 2 more" in text


def run(*arguments):
    return CliRunner().invoke(build_app("check"), ["check", *arguments], catch_exceptions=False)


def test_the_command_from_a_subfolder_with_an_allowed_loss(repository, review, known, monkeypatch):
    repository.edit("dags/sql/load.sql", "amount, ", "")
    monkeypatch.chdir("dags/sql")
    arguments = ("--base", "main", "--store", known.url, "--json")
    assert run(*arguments).exit_code == run(*arguments, "--allow", "dim.orders.id").exit_code == 1
    result = run(*arguments, "--allow", "DIM.orders.amount")
    assert (result.exit_code, json.loads(result.stdout)["changes"][0]["verdict"]) == (0, "allowed")


def test_the_command_against_a_server(repository, review, known, tmp_path):
    repository.edit("dags/sql/load.sql", "amount, ", "")
    with run_server(known.url, tmp_path) as server:
        result = run("--base", "main", "--store", server.url, "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (1, review())


def test_without_changed_sql_no_store_is_needed(repository, review):
    repository.commit({"dags/sales.py": DAG + "# a remark"})
    result = run("--base", "main", "--store", "sqlite:///missing.db")
    assert result.exit_code == 0 and "no break found" in result.stdout


def test_an_empty_store_is_refused_if_it_was_named(repository, review, tmp_path):
    Store(f"sqlite:///{tmp_path}/empty.db").close()
    repository.commit({"drop.sql": "DROP TABLE dim.orders"})
    with pytest.raises(ContrailError, match="holds no lineage"):
        run("--base", "main", "--store", f"sqlite:///{tmp_path}/empty.db")
    assert "only the readers in this repository are known" in run("--base", "main").stdout


@pytest.mark.parametrize("base", ["origin/main", "--output=x"])
def test_an_unknown_base_is_refused(repository, review, base):
    with pytest.raises(ContrailError, match=r"is not a revision.*fetch-depth"):
        run(f"--base={base}")


def test_a_folder_outside_a_repository_is_refused(tmp_path):
    with pytest.raises(ContrailError, match="not a git repository"):
        Review(tmp_path, "main")


def test_the_store_shows_only_the_permitted_dags(known):
    assert {job["name"] for job in ask(known, "readers", name=DIM)["readers"]} == OF_DIM
    limited = answers.ask(known, "readers", {"name": DIM}, dags=["sales"])
    assert [job["name"] for job in limited["readers"]] == ["sales.totals"] and limited["limited"]
    assert answers.ask(known, "tables", {"names": ["mart.countries"]}, dags=["sales"])["tables"] == {
        "mart.countries": []
    }


BUILT_UNSEEN = {
    "dags/feeds.py": "from names import FEEDS\nfor t in FEEDS:\n    SQLExecuteQueryOperator(sql=f'TRUNCATE {t.name}')",
    "dags/names.py": "import acme\nFEEDS = acme.feeds('eu', 'us')",
}


@pytest.mark.parametrize(("old", "new", "is_reported"), [("'eu', ", "", True), ("'us')", "'us')  # both", False)])
def test_a_change_to_code_that_builds_sql_out_of_sight_is_reported(repository, known, old, new, is_reported):
    repository.start(FILES | BUILT_UNSEEN)
    repository.edit("dags/names.py", old, new)
    assert ("is not in the code" in reasons(report_of(repository, known))) == is_reported


def test_a_removed_table_of_unknown_name_is_not_said_to_have_no_reader(repository, known):
    repository.start(FILES | {"dags/feeds.py": "SQLExecuteQueryOperator(sql=f'INSERT INTO {NAME} (a) VALUES (1)')"})
    repository.commit({"dags/feeds.py": None})
    report = report_of(repository, known)
    assert report["changes"] == [] and "is not in the code" in reasons(report)


def test_the_heading_counts_possible_breaks_where_none_is_certain(repository, review):
    repository.commit({"dags/sql/load.sql": None})
    assert as_markdown(review()).startswith("## Contrail check: 1 possible break\n")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("DROP SCHEMA IF EXISTS nothing, Dim CASCADE", {"dim.orders": ("dropped", "break", OF_DIM)}),
        ("ALTER SCHEMA dim RENAME TO core", {"dim.orders": ("renamed to core.orders", "break", OF_DIM)}),
        ("DROP SCHEMA shop.backup", {"shop.backup.old_orders": ("dropped", "unread", set())}),
        ("DROP SCHEMA other.backup; ALTER SCHEMA dim OWNER TO me; DROP DATABASE LINK shop", {}),
        ("ALTER SCHEMA dim RENAME TO old; ALTER SCHEMA new RENAME TO dim", {}),
    ],
)
def test_a_schema_takes_its_tables_with_it(repository, review, sql, expected):
    repository.commit({"migrations/2.sql": sql})
    assert changes(review()) == expected


def test_a_database_takes_its_tables_with_it_and_an_unknown_schema_is_said(repository, review):
    repository.commit({"migrations/2.sql": "DROP DATABASE shop; DROP SCHEMA nothing"})
    report = review()
    assert changes(report)[DIM] == ("dropped", "break", OF_DIM)
    assert "nothing goes away, and none of its tables is known" in reasons(report)


@pytest.mark.parametrize("value", ["'dim.orders'", "Param('dim.orders', type='string')"])
def test_the_params_of_a_dag_count_with_their_defaults(repository, known, value):
    dag = DAG.replace(', params={"target": DIM}', "").replace('"sales"', f'"sales", params={{"target": {value}}}')
    repository.start(FILES | {"dags/sales.py": f"from airflow.sdk import Param\n{dag}"})
    repository.edit("dags/sales.py", "'dim.orders'", "'dim.sales'")
    assert changes(report_of(repository, known)) == {"dim.orders": ("renamed to dim.sales", "break", OF_DIM)}


WITHOUT_SQL = """from airflow.sdk import DAG, task
with DAG("other"):
    @task
    def totals():
        frame().to_sql("countries", engine())
    totals()
"""


@pytest.mark.parametrize(
    ("now", "verdict"),
    [
        (None, "break"),
        (WITHOUT_SQL.replace("    totals()\n", ""), "break"),
        (WITHOUT_SQL.replace("totals", "sums").replace("frame", "table"), "possible"),
        (WITHOUT_SQL.replace("totals", "sums"), None),
        (WITHOUT_SQL.replace("frame", "table"), None),
    ],
)
def test_the_store_says_what_a_removed_task_without_sql_wrote(repository, known, now, verdict):
    repository.start({"dags/other.py": WITHOUT_SQL})
    repository.commit({"dags/other.py": now})
    found = {name: each[1] for name, each in changes(report_of(repository, known)).items()}
    assert found == ({"shop.mart.countries": verdict} if verdict else {})


def test_a_removed_task_that_the_store_does_not_know_is_said(repository, known):
    repository.start({"dags/other.py": WITHOUT_SQL.replace("totals", "sums")})
    repository.commit({"dags/other.py": None})
    assert "other.sums is removed, and the store cannot tell what it writes" in reasons(report_of(repository, known))


def test_a_removed_task_is_no_reader_of_what_another_removed_one_wrote(repository, store):
    load(
        store,
        task("other", "totals", 0, [RAW], ["shop.tmp.half"], coverage="full"),
        task("other", "finish", 0, ["shop.tmp.half"], ["shop.tmp.whole"], coverage="full"),
    )
    repository.start({"dags/other.py": f"{WITHOUT_SQL}    BashOperator(task_id='finish', bash_command='./finish')\n"})
    repository.commit({"dags/other.py": None})
    unread = ("no longer written", "unread", set())
    assert changes(report_of(repository, store)) == {"shop.tmp.half": unread, "shop.tmp.whole": unread}


def test_a_table_whose_columns_are_known_in_part_may_have_any_other(repository, store):
    load(store, task("a", "b", 0, [dataset(RAW, schema=schema("id", WITHHELD))], ["shop.x.y"], coverage="full"))
    repository.start({"copy.sql": "CREATE TABLE dim.orders AS SELECT id, amount FROM raw.orders"})
    repository.edit("copy.sql", "id, amount", "*")
    report = report_of(repository, store)
    assert changes(report) == {}
    assert "the columns that dim.orders gets are not all known" in reasons(report)
