"""What `scan dags` finds in a task, and which gap it leaves where it finds less."""

import textwrap
import zipfile
from types import SimpleNamespace

import pytest

from contrail.capture.databases.remote import Remote
from contrail.model.facets import WITHHELD
from contrail.model.lineage import DatasetId
from contrail.scan.facts import Column, Dataset, Job
from contrail.scan.scanning import Context
from contrail.scan.sources.dags.source import source
from contrail.store import Store
from contrail.support.errors import ContrailError
from tests.support import events
from tests.support.events import ask, load
from tests.support.scans import OnStore, scan, source_of

HEADER = """
import json, os, shutil, subprocess, tempfile
from datetime import datetime
from pathlib import Path
import duckdb, pandas as pd, polars as pl, requests, sqlalchemy
import contrail
from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.providers.amazon.aws.transfers.sql_to_s3 import SqlToS3Operator
from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator as Sql
from airflow.providers.docker.operators.docker import DockerOperator
from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, BaseHook, BaseOperator, Param, Variable, task
hook = PostgresHook("shop")
"""
SHOP = "postgres://db:5432"


class Connections:
    """In place of Airflow's."""

    FIELDS = {  # noqa: RUF012
        "shop": {"conn_type": "postgres", "host": "db", "port": 5432, "schema": "shop"},
        "postgres_default": {"conn_type": "postgres", "host": "db", "port": 5432, "schema": "usual"},
        "crm": {"conn_type": "mysql", "host": "crm", "port": None, "schema": "crm"},
        "google_cloud_default": {"conn_type": "bigquery", "host": "acme", "port": None, "schema": None},
    }

    def __init__(self):
        self.missing, self.problems = set(), []

    def fields(self, conn_id):
        return self.FIELDS.get(conn_id)

    def database(self, conn_id, kind, database, schema):
        found = self.fields(conn_id)
        return found and Remote.at(found["conn_type"], found["host"], None, database or found["schema"], schema)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    folder = tmp_path / "dags"
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.delenv("AIRFLOW__CORE__DAGS_FOLDER", raising=False)

    def write(files, top=folder):
        for name, text in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())

    def jobs(body, options="", **files):
        write({"d.py": dag_file(body, options), **files})
        facts = source(folder, "etl", Connections()).read(Context(OnStore(store)))
        return {fact.name: fact for fact in facts if isinstance(fact, Job)}

    def run(path=folder, name=None, connections=None, **options):
        return scan(store, source(path, "etl", connections or Connections(), name), **options)

    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield SimpleNamespace(folder=folder, store=store, write=write, jobs=jobs, scan=run)


def dag_file(body, options="", dag_id="d"):
    return f"{HEADER}with DAG('{dag_id}', {options}):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"


def in_task(code, signature=""):
    return f"@task\ndef t({signature}):\n{textwrap.indent(textwrap.dedent(code), '    ')}\nt()"


def short(dataset):
    return dataset.name.removeprefix("shop.public.")


def flow(job):
    reads = sorted({short(each) for step in job.steps for each in step.reads})
    writes = sorted({short(each) for step in job.steps for each in step.writes})
    return " ".join([*reads, ">", *writes])


def columns(job):
    return {(edge.source_column, edge.target_column) for step in job.steps for edge in step.columns}


OPERATORS = [
    ("Sql(task_id='t', conn_id='shop', sql=['DELETE FROM b', 'INSERT INTO b (x) SELECT x FROM a'])", "a > b"),
    ("Sql(task_id='t', conn_id='shop', database='old', sql='SELECT x FROM s.a')", "old.s.a >"),
    ("Sql(task_id='t', conn_id='crm', database='eu', sql='SELECT x FROM a')", "eu.a >"),
    ("Sql(task_id='t', conn_id='crm', hook_params={'schema': 'eu'}, sql='SELECT x FROM a')", "eu.a >"),
    (
        "Sql(task_id='t', conn_id='shop', sql=\"SELECT x FROM a WHERE d = '{{ ds }}' AND n = '{{ var.value.n }}'\")",
        "a >",
    ),
    ("Sql(task_id='t', conn_id='shop', sql='SELECT x FROM a WHERE d = {{ ds_nodash }}')", "a >"),
    (
        "Sql(task_id='t', conn_id='shop', sql='CREATE TEMP TABLE s AS SELECT x FROM a; CREATE TABLE b AS TABLE s')",
        "a > b",
    ),
    (
        "Sql(task_id='t', conn_id='shop', params={'all': ['a', 'b'], 'full': False},"
        " sql='{% for n in params.all %}TRUNCATE {{ n|lower }};{% endfor %}"
        "{% if params.full %}TRUNCATE c{% endif %}')",
        "> a b",
    ),
    ("Sql.partial(task_id='t', conn_id='shop').expand(sql=[f'TRUNCATE {n}' for n in 'a b'.split()])", "> a b"),
    (
        "Sql.partial(task_id='t', sql='TRUNCATE a').expand_kwargs([{'conn_id': 'shop'}, {'conn_id': 'crm'}])",
        "> a crm.a",
    ),
    (
        "SqlToS3Operator(task_id='t', sql_conn_id='shop', query='SELECT x FROM a', s3_bucket='lake',"
        ' s3_key=\'a/{{ logical_date.strftime("%Y/%m/%d") }}/a_{{ ds | replace("-", "") }}.csv\')',
        "a > a/a_*.csv",
    ),
    (
        "GenericTransfer(task_id='t', source_conn_id='crm', destination_conn_id='shop', sql='SELECT x FROM a',"
        " destination_table='B')",
        "crm.a > b",
    ),
    (
        "BigQueryInsertJobOperator(task_id='t', configuration={'query': {'query': 'SELECT x FROM raw.a',"
        " 'destinationTable': {'projectId': 'p', 'datasetId': 'mart', 'tableId': 'b${{ ds_nodash }}'}}})",
        "acme.raw.a > p.mart.b",
    ),
    ("BashOperator(task_id='t', bash_command='sort /in/a.csv > s; aws s3 cp s s3://lake/b.csv')", "/in/a.csv > b.csv"),
    ("BashOperator(task_id='t', bash_command='cp /in/{{ ds }}/a.csv /out/')", "/in/a.csv > /out/a.csv"),
    ("BashOperator(task_id='t', bash_command='psql -h db -d shop -c \"TRUNCATE a\"')", "> a"),
    (
        "BashOperator(task_id='t', bash_command='echo', inlets=[Asset('s3://lake/a'), Asset('signal')],"
        " outlets=[Asset('postgres://db/shop/public/b'), contrail.Table(name='c', conn_id='shop')])",
        "a > b c",
    ),
    (
        "PythonOperator(task_id='t', python_callable=lambda n, **_: hook.run(f'TRUNCATE {n}'),"
        " op_kwargs={'n': '{{ params.n }}'}, params={'n': Param('a')})",
        "> a",
    ),
    (
        """
        class Copy(BaseOperator):
            template_fields = ("target",)
            def __init__(self, target, conn_id="crm", **kwargs):
                super(Copy, self).__init__(**kwargs)
                self.target, self.conn_id = target, conn_id
            def execute(self, context):
                self.log.info("copying")
                cursor = PostgresHook(postgres_conn_id=self.conn_id).get_conn().cursor()
                cursor.execute("SELECT x FROM a")
                hook.insert_rows(table=self.target, rows=cursor)
        Copy(task_id="t", target="{{ 'b' }}", default_args={"conn_id": "shop"})
        """,
        "a > b",
    ),
]
FUNCTIONS = [
    ("PostgresHook().run('TRUNCATE a')", "> usual.public.a"),
    ("PostgresHook('shop', database='old').run('TRUNCATE a')", "> old.public.a"),
    ("BaseHook.get_connection('crm').get_hook().run('TRUNCATE a')", "> crm.a"),
    ("hook.get_df('SELECT x FROM a').to_sql('B', hook.get_sqlalchemy_engine(), schema='s')", "a > shop.s.B"),
    ("pl.scan_parquet('s3a://lake/a/*.parquet').sink_csv(Path('/out') / 'b.csv')", "a > /out/b.csv"),
    ("pd.read_csv(f'/in/{datetime.now():%Y-%m-%d}.csv').to_json(orient='records')", "/in >"),
    ("with open('/out/b', 'w') as file:\n    json.dump(hook.get_records('SELECT x FROM a'), file)", "a > /out/b"),
    ("hook.copy_expert('COPY b FROM STDIN WITH CSV', '/in/a.csv')", "/in/a.csv > b"),
    (
        "for row in hook.get_records('SELECT x FROM a'):\n    hook.run('INSERT INTO b VALUES (%s)', parameters=row)",
        "a > b",
    ),
    (
        "with tempfile.NamedTemporaryFile() as file:\n    hook.bulk_dump('a', file.name)\n"
        "    S3Hook().load_file(file.name, 'b.tsv', bucket_name='lake')",
        "a > b.tsv",
    ),
    ("shutil.copy('/in/a', '/tmp/s')\nshutil.copy('/tmp/s', '/out/b')\nos.remove('/tmp/s')", "/in/a > /out/b"),
    ("rows = pd.read_csv('/in/a')\nduckdb.connect('/w.db').sql('CREATE TABLE b AS FROM rows')", "/in/a > w.main.b"),
    ("duckdb.sql(\"CREATE TABLE s AS FROM '/in/a.csv'; COPY s TO '/out/b.csv'\")", "/in/a.csv > /out/b.csv"),
    (
        "c = BaseHook.get_connection('shop')\n"
        "engine = sqlalchemy.create_engine(f'postgresql://{c.login}:{c.get_password()}@{c.host}/{c.schema}')\n"
        "pd.DataFrame(requests.get('https://api.example/v1/a?key=1').json()).to_sql('b', engine)",
        "/v1/a > b",
    ),
    ("hook.run('TRUNCATE a' if Variable.get('full') else 'TRUNCATE b')", "> a b"),
    ("found = []\nif os.getenv('A'):\n    found.append(1)\nif not found:\n    hook.run('TRUNCATE a')", "> a"),
    ("try:\n    hook.run('TRUNCATE a')\n    return\nexcept OSError:\n    hook.run('TRUNCATE b')", "> a b"),
    ("pd.DataFrame().apply(lambda row: hook.run('TRUNCATE a'))", "> a"),
    ("subprocess.run(['cp', '/in/a', '/out/b'], check=True)", "/in/a > /out/b"),
    ("print(json.dumps(sorted(os.listdir('/in'))))", ">"),
]


@pytest.mark.parametrize(("body", "expected"), [*OPERATORS, *((in_task(code), flows) for code, flows in FUNCTIONS)])
def test_a_task_that_is_read_in_full(repository, body, expected):
    job = repository.jobs(body)["d.t"]
    assert (flow(job), job.gaps) == (expected, [])


GAPS = [
    ("Sql(task_id='t', conn_id='nowhere', sql='SELECT x FROM a')", ">", SHOP),
    ("Sql(task_id='t', conn_id=os.getenv('C', 'shop'), sql='SELECT x FROM a')", ">", SHOP),
    ("Sql(task_id='t', conn_id='shop', sql='missing.sql')", ">", SHOP),
    ("Sql(task_id='t', conn_id='shop', sql='INSERT INTO b_{{ ds_nodash }} SELECT x FROM a')", "a >", SHOP),
    ("Sql(task_id='t', conn_id='shop', sql='SELECT x FROM {{ var.value.schema }}.a')", ">", SHOP),
    ("Sql(task_id='t', conn_id='shop', database=Variable.get('d'), sql='SELECT x FROM a')", ">", SHOP),
    ("Sql(task_id='t', conn_id='shop', sql='SELECT x FROM a WHERE {{ dag_run.conf.filter }}')", "a >", SHOP),
    ("Sql(task_id='t', conn_id='shop', sql='CALL refresh()')", ">", SHOP),
    ("Sql(task_id='t', conn_id='shop', sql='SELECT refresh()')", ">", SHOP),
    ("Sql(task_id='t', conn_id='shop', sql='SET search_path TO s, u; SELECT x FROM a')", ">", SHOP),
    ("DockerOperator(task_id='t', image='i', command='load s3://lake/a')", ">", "s3://lake"),
    ("BashOperator(task_id='t', bash_command='aws s3 cp /in/a s3://lake/{{ run_id }}')", "/in/a >", "s3://lake"),
    ("BashOperator(task_id='t', bash_command='python /elsewhere/load.py')", ">", "file"),
    ("BashOperator(task_id='t', bash_command='{{ var.value.command }}')", ">", "file"),
    (in_task("hook.run(Variable.get('sql'))"), ">", SHOP),
    (in_task("for (name,) in hook.get_records('SELECT n FROM a'):\n    hook.run(f'TRUNCATE {name}')"), "a >", SHOP),
    (in_task("pd.read_csv('relative.csv')"), ">", "file"),
    (in_task("Path(os.environ['FILE']).read_text()"), ">", "s3://lake"),
    (in_task("import sodapy\nsodapy.Socrata('host').get('rows')"), ">", "file"),
    (in_task("getattr(hook, os.environ['METHOD'])('TRUNCATE a')"), ">", "file"),
    (in_task("next(iter(globals()['hooks'])).run('TRUNCATE a')"), ">", SHOP),
    (in_task("pd.read_sql('a', 'postgresql://db/shop?password=a@SECRET/b')"), ">", SHOP),
    (in_task("list(map(hook.run, ['TRUNCATE a']))"), ">", SHOP),
    (in_task("pd.concat(map(pd.read_csv, ['/in/a']))"), ">", "file"),
    (in_task("S3Hook().get_bucket('lake').upload_file('/in/a', 'key')"), ">", "s3://lake"),
    (in_task("session.merge(1)", "session"), ">", "file"),
    (in_task("sqlalchemy.orm.Session(hook.get_sqlalchemy_engine()).add(1)"), ">", SHOP),
    (in_task("for a in range(999):\n    for b in range(999):\n        pass\nhook.run('TRUNCATE a')"), ">", "file"),
]


@pytest.mark.parametrize(("body", "expected", "system"), GAPS)
def test_what_cannot_be_read_is_a_gap_and_no_guess(repository, body, expected, system):
    job = repository.jobs(body)["d.t"]
    assert flow(job) == expected
    assert any(gap.names(system) for gap in job.gaps), job.gaps


def test_sql_comes_from_the_search_path_with_params_and_default_args(repository):
    options = "template_searchpath='/opt/airflow/include/sql', params={'to': 'b'}, default_args={'conn_id': 'shop'}"
    text = "INSERT INTO {{ params.to }} (y)\r\n{% include 'rows.sql' %}\r\n".encode("utf-16")
    files = {"../include/sql/load.sql": text, "../include/sql/rows.sql": "SELECT x FROM a WHERE z = 'LeakValue'"}
    job = repository.jobs("Sql(task_id='t', sql='load.sql')", options, **files)["d.t"]
    assert (flow(job), columns(job), job.gaps) == ("a > b", {("x", "y"), ("z", None)}, [])
    repository.scan()
    assert "LeakValue" not in str(ask(repository.store, "lineage", name="d.t", job=True))


def test_a_star_takes_the_columns_that_the_store_knows_and_a_second_scan_changes_nothing(repository):
    body = "Sql(task_id='t', conn_id='shop', sql='CREATE TABLE b AS SELECT * FROM a; INSERT INTO c SELECT x FROM u')"
    assert ("x", "x") not in columns(repository.jobs(body.replace("; INSERT INTO c SELECT x FROM u", ""))["d.t"])
    table = Dataset(DatasetId(SHOP, "shop.public.a"), [Column("v"), Column("w")], is_live=True)
    scan(repository.store, source_of(table))
    assert {("v", "v"), ("w", "w")} <= columns(repository.jobs(body)["d.t"])
    assert repository.scan().new == 2
    again = repository.scan()
    assert (again.new, again.changed, again.withdrawn) == (0, 0, [])


def test_a_query_that_goes_to_a_file_keeps_its_columns(repository):
    body = "SqlToS3Operator(task_id='t', sql_conn_id='shop', query='SELECT x AS y FROM a WHERE z', s3_key='s3://l/b')"
    job = repository.jobs(body)["d.t"]
    assert (flow(job), columns(job), any(job.unknown.values())) == ("a > b", {("x", "y"), ("z", None)}, False)


def test_a_macro_is_worked_out_and_leads_out_of_no_sandbox(repository):
    sql = "TRUNCATE {{ named('a') }}; {{ named.args[0].scope.module.path.unlink() }}"
    options = "user_defined_macros={'named': lambda name: f'raw_{name}'}"
    job = repository.jobs(f'Sql(task_id="t", conn_id="shop", sql="{sql}")', options)["d.t"]
    assert flow(job) == "> raw_a"
    assert (repository.folder / "d.py").exists()


def test_mapped_instances_do_not_mix_their_tables(repository):
    body = in_task("hook.get_df(f'SELECT x FROM {name}').to_csv(f'/out/{name}')", "name")
    job = repository.jobs(body.replace("\nt()", "\nt.expand(name=['a', 'b'])"))["d.t"]
    pairs = {(short(read), short(write)) for step in job.steps for read in step.reads for write in step.writes}
    assert pairs == {("a", "/out/a"), ("b", "/out/b")}


def test_xcoms_join_tasks_and_carry_a_known_path(repository):
    jobs = repository.jobs("""
        @task
        def export():
            hook.get_df("SELECT x FROM a").to_csv("/out/a.csv")
            return "/out/a.csv"
        def load(ti):
            hook.bulk_load("b", ti.xcom_pull(task_ids="export"))
        export() >> PythonOperator(task_id="load", python_callable=load)
    """)
    assert flow(jobs["d.export"]) == "a > /out/a.csv d.export.return_value"
    assert (flow(jobs["d.load"]), jobs["d.load"].gaps) == ("/out/a.csv d.export.return_value > b", [])


def test_a_python_script_is_read_with_its_arguments(repository):
    script = "import shutil, sys\nif __name__ == '__main__':\n    shutil.copy(sys.argv[1], '/out/b')"
    body = "BashOperator(task_id='t', bash_command='python /opt/airflow/dags/jobs/copy.py /in/a')"
    job = repository.jobs(body, **{"jobs/copy.py": script})["d.t"]
    assert (flow(job), job.gaps) == ("/in/a > /out/b", [])


def test_no_dag_file_is_run(repository):
    repository.jobs(f"open('{repository.folder}/ran', 'w').write('x')\n" + in_task("pass"))
    assert not (repository.folder / "ran").exists()


def test_an_answer_names_the_gaps_of_tasks_that_may_read_a_table(repository):
    def partly_seen(reader):
        repository.jobs(f"Sql(task_id='w', conn_id='shop', sql='INSERT INTO a VALUES (1)') >> {reader}")
        repository.scan()
        return ask(repository.store, "impact", name="shop.public.a")["partly_seen"]

    assert partly_seen("Sql(task_id=os.environ['A'], conn_id='shop', sql='SELECT x FROM a')") == ["d"]
    assert partly_seen("DockerOperator(task_id='r', image='i')") == ["d.r"]
    assert partly_seen("BashOperator(task_id='s', bash_command='echo')") == []


def test_a_library_that_is_not_at_hand_may_have_made_any_task(repository):
    jobs = repository.jobs("import company\ncompany.add_tasks()")
    assert [(gap.subject, gap.names(SHOP)) for gap in jobs["d"].gaps] == [("company", True)]


def test_a_dag_that_cannot_be_named_is_a_gap_of_its_file(repository):
    text = dag_file("Sql(task_id='t', conn_id='shop', sql='SELECT x FROM a')").replace("'d'", "os.environ['A']")
    made = "from dagfactory import load_yaml_dags  # airflow\nload_yaml_dags(globals_dict=globals())"
    jobs = repository.jobs("pass", **{"team/e.py": text, "f.py": made})
    assert sorted(jobs) == ["d", "f.py", "team/e.py"]
    assert [gap.names(SHOP) for gap in jobs["team/e.py"].gaps] == [True]
    assert [gap.subject for gap in jobs["f.py"].gaps] == ["dagfactory"]

    scan(repository.store, source_of(Dataset(DatasetId("mysql://crm:3306", "crm.leads"), [Column("x")], "TABLE")))
    repository.scan()
    assert ask(repository.store, "impact", name="crm.leads")["partly_seen"] == ["f.py", "team/e.py"]


def test_a_zip_file_is_read_with_the_modules_in_it(repository):
    repository.write({"d.py": dag_file("pass")})
    with zipfile.ZipFile(repository.folder / "packed.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("e.py", dag_file("from lib.q import SQL\nSql(task_id='t', conn_id='shop', sql=SQL)", "", "e"))
        packed.writestr("lib/q.py", "SQL = 'INSERT INTO b (x) SELECT x FROM a'")
        packed.writestr("lib/not_loaded.py", dag_file("pass", dag_id="f"))
        packed.writestr("compiled.pyc", "")
    jobs = repository.jobs("pass")
    assert sorted(jobs) == ["d", "e", "e.t", "packed.zip"]
    assert (flow(jobs["e.t"]), jobs["e.t"].gaps) == ("a > b", [])
    assert [gap.names(SHOP) for gap in jobs["packed.zip"].gaps] == [True]

    repository.scan()
    repository.write({"packed.zip": (repository.folder / "packed.zip").read_bytes()[:-40]})
    outcome = repository.scan()
    assert (outcome.problems, outcome.withdrawn) == (["packed.zip cannot be read: File is not a zip file"], [])


@pytest.mark.parametrize(
    ("address", "table", "expected"),
    [
        ("mysql://crm/crm", "leads", "crm.leads > b"),
        ("mysql://{{ var.value.x }}/crm", "leads", "> b"),
        ("mysql://crm:{{ var.value.x }}/crm", "leads", "> b"),
        ("mysql://crm/eu_{{ var.value.x }}", "leads", "> b"),
        ("mysql://crm/crm", "{{ var.value.x }}", "> b"),
    ],
)
def test_a_table_on_another_server_is_named_or_a_gap(repository, address, table, expected):
    sql = f"ATTACH '{address}' AS far (TYPE mysql); INSERT INTO b (x) SELECT x FROM far.{table}"
    body = f"Sql(task_id='t', conn_id='lake', sql={sql!r})"
    repository.write({"d.py": dag_file(body)})
    connections = Connections()
    connections.FIELDS = {"lake": {"conn_type": "duckdb", "host": None, "port": None, "schema": "/data/lake.duckdb"}}
    facts = source(repository.folder, "etl", connections).read(Context(OnStore(repository.store)))
    [job] = [fact for fact in facts if isinstance(fact, Job) and fact.task]
    assert flow(job).replace("lake.main.", "") == expected
    assert any(gap.names("mysql://other:3306") for gap in job.gaps) == (expected == "> b")


@pytest.mark.parametrize("selected", ["x, y", "*"])
@pytest.mark.parametrize("known_at_first", [[], ["x", WITHHELD]])
def test_columns_become_exact_when_the_database_is_scanned_later(repository, selected, known_at_first):
    scan(repository.store, source_of(Dataset(DatasetId(SHOP, "shop.public.a"), [*map(Column, known_at_first)])))
    body = f"Sql(task_id='t', conn_id='shop', sql='INSERT INTO b SELECT {selected} FROM a')"
    repository.write({"d.py": dag_file(body)})
    repository.scan()
    tables = {"a": "xyz", "b": "vwu"}
    found = [Dataset(DatasetId(SHOP, f"shop.public.{name}"), [*map(Column, tables[name])]) for name in tables]
    scan(repository.store, source_of(*found))
    [reached] = ask(repository.store, "impact", name="shop.public.a", column="y")["datasets"]
    assert list(reached["columns"]) == ["w"]
    assert bool(ask(repository.store, "impact", name="shop.public.a", column="z")["datasets"]) == (selected == "*")


@pytest.mark.parametrize("broken", ["d.py", "helper.py"])
def test_a_file_that_does_not_parse_withdraws_nothing(repository, broken):
    body = "import helper\nSql(task_id='t', conn_id='shop', sql=helper.SQL)"
    repository.write({"d.py": dag_file(body), "e.py": dag_file(body, dag_id="e"), "helper.py": "SQL = 'TRUNCATE a'"})
    assert repository.scan().found["jobs"] == 4
    repository.write({broken: "# an Airflow DAG\ndef ("})
    outcome = repository.scan()
    assert (outcome.changed, outcome.withdrawn) == (0, [])
    assert "line 2" in outcome.problems[0]
    assert [job["name"] for job in ask(repository.store, "lineage", name="shop.public.a")["jobs"]] == ["d.t", "e.t"]


def test_settings_that_do_not_parse_withdraw_nothing(repository):
    body = (
        "for n in json.load(open(Path(__file__).with_name('s.json'))):\n    BashOperator(task_id=n, bash_command=':')"
    )
    repository.write({"d.py": dag_file(body), "s.json": '["a", "b"]'})
    assert repository.scan().found["jobs"] == 3
    repository.write({"s.json": '["a", '})
    outcome = repository.scan()
    assert (outcome.problems, outcome.withdrawn) == (
        ["d.py cannot be read: it loads settings that are not valid JSON"],
        [],
    )


def test_a_connection_that_fails_changes_nothing(repository):
    repository.jobs("Sql(task_id='t', conn_id='shop', sql='TRUNCATE a')")
    repository.scan()
    failing = Connections()
    failing.FIELDS, failing.problems = {}, ["the Airflow connection 'shop' cannot be read"]
    outcome = repository.scan(connections=failing)
    assert (outcome.problems, outcome.changed, outcome.withdrawn) == (failing.problems, 0, [])


def test_a_copy_elsewhere_is_the_same_source_and_another_folder_of_that_name_is_not(repository, tmp_path):
    body = in_task("pass")
    repository.write({"d.py": dag_file(body), "e.py": dag_file(body, dag_id="e")})
    repository.write({"d.py": dag_file(body)}, tmp_path / "checkout/dags")
    repository.write({"x.py": dag_file(body, dag_id="x")}, tmp_path / "other/dags")
    assert repository.scan().origin == "dags:etl/dags"
    assert repository.scan(tmp_path / "checkout/dags").withdrawn == ["etl/e", "etl/e.t"]
    with pytest.raises(ContrailError, match="Give this folder a --name"):
        repository.scan(tmp_path / "other/dags")
    assert repository.scan(tmp_path / "other/dags", "other").withdrawn == []
    (tmp_path / "checkout/dags/d.py").unlink()
    assert repository.scan(tmp_path / "checkout/dags").withdrawn == ["etl/d", "etl/d.t"]


def test_a_path_beside_a_dag_is_certain_only_in_airflows_own_folder(repository, monkeypatch):
    body = in_task("pd.read_csv(Path(__file__).parent / 'a.csv')")
    assert repository.jobs(body)["d.t"].gaps == []
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", "/opt/airflow/dags")
    assert [gap.names("file") for gap in repository.jobs(body)["d.t"].gaps] == [True]


def test_a_task_that_has_run_stays_although_a_scan_does_not_find_it(repository):
    load(repository.store, events.task("d", "added_by_a_plugin", 1, ["a"], ["b"], coverage="full"))
    repository.jobs(in_task("pass"))
    repository.scan()
    assert [job["name"] for job in ask(repository.store, "lineage", name="b")["jobs"]] == ["d.added_by_a_plugin"]
