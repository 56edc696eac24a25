"""Lineage from every source, secrets in every place, and a fault in every stage of Contrail."""

import os
import pkgutil
import sqlite3
import sys
import threading
from functools import partial
from pathlib import Path

import acme
from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer
from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator
from airflow.providers.http.hooks.http import HttpHook
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.http.sensors.http import HttpSensor
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, AssetAlias, Variable, task
from airflow.sdk.exceptions import AirflowSkipException
from cv2 import getNumThreads

import contrail
from contrail.airflow.task import task_run, watching

DATA = Path(os.environ["TEST_DATA"])
EARLY = sqlite3.connect(DATA / "early.db")
STAGES = {
    "start": "contrail.capture.process:start",
    "probe": "contrail.capture.probes.storage.files:_data_file",
    "analysis": "contrail.capture.databases.planner:Planner.analyse",
    "catalog": "contrail.capture.probes.databases.sqlite:Sqlite.find_table",
    "ledger": "contrail.capture.ledger.datasets:Datasets.work",
    "xcom": "contrail.airflow.task.xcom_lineage:_dataset",
    "summary": "contrail.capture.ledger.ledger:Ledger.finish",
    "code": "contrail.airflow.task.code:describe",
    "report": "contrail.capture.run_lineage:RunLineage.add_to",
    "scrub": "contrail.delivery.scrub:Scrubber.event",
    "spool": "contrail.delivery.spool:Spool.put",
    "record": "contrail.airflow.events.running_tasks:RunningTask.__init__",
}
HANGING_STAGES = ("code", "summary")


class Counting:
    def __init__(self):
        self.count = getNumThreads

    def __call__(self):
        self.count()


def before_each_call(path, action):
    module, _, qualified = path.partition(":")
    owner_name, _, name = qualified.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{owner_name}")
    original = getattr(owner, name)

    def preceded(*args, **kwargs):
        if task_run.current.task:
            action(task_run.current, *args)
        return original(*args, **kwargs)

    setattr(owner, name, preceded)


def break_during(task_id, run, *_):
    if run.task_instance.task_id == task_id:
        raise RuntimeError("SECRET_IN_FAULT")


def hang_during(task_id, run, *_):
    if run.task_instance.task_id == task_id:
        threading.Event().wait()


def note_sender(run, _, event):
    sender = "task" if os.getpid() == run.pid else "fork"
    (DATA / f"{event['job']['name']}.{event['eventType']}.sender").write_text(sender)


def work(stage):
    watching.FINISH_SECONDS = 1 if stage == "hanging_summary" else 60
    with sqlite3.connect(DATA / "faults.db") as db:
        db.execute("INSERT INTO done VALUES (?)", [stage])
    (DATA / f"{stage}.csv").write_text(stage)
    return stage


def leak(dag_run):
    row = "SECRET_IN_SOURCE".lower().upper()
    raise ValueError(f"no customer {dag_run.conf['customer']}, with the key {Variable.get('api_key')} of {row}")


class Exporter:
    def __call__(self):
        return None


def conf_in_paths(dag_run, params):
    contrail.track(outputs=f"s3://lake/{params['shop']['who']}/{dag_run.conf['table']}.csv")
    (DATA / f"report_{dag_run.conf['customer'].lower()}.csv").write_text("x")


def xcom_in_paths(who):
    (DATA / f"card_{who}_{Variable.get('names', deserialize_json=True)['n']}.csv").write_text("x")


def labelled():
    import pandas as pd

    return pd.DataFrame({"n": [1], "qz" + "a" * 3: [2]}).rename(columns=Variable.get("names", deserialize_json=True))


def skip(context=None):
    (DATA / "before_skip.csv").write_text("x")
    raise AirflowSkipException


def fill_duckdb():
    import duckdb

    with duckdb.connect(DATA / "wh.duckdb") as db:
        db.execute("CREATE SCHEMA mart; CREATE TABLE orders (id int); CREATE TABLE mart.totals (id int)")


def refuse():
    raise ValueError(f"no customer {'ANN'.title() * 2}")


def to_the_crm():
    rows = PostgresHook("warehouse").get_records("SELECT email FROM src")
    HttpHook(http_conn_id="crm").run("contacts", json=rows)


with DAG("sources", user_defined_macros={"refuse": refuse}):
    outlet = Asset("s3://lake/declared.csv", extra={"token_like": "SECRET_IN_ASSET"})
    acme.SelfDescribing(task_id="own_method", path=DATA / "own_method.csv", outlets=[outlet])
    acme.Configured(task_id="extractor", path=DATA / "extractor.csv", outlets=[outlet, Asset("only_a_name")])
    acme.Packaged(task_id="entry_point", path=DATA / "entry_point.csv")
    acme.Broken(task_id="broken", path=DATA / "broken.csv", outlets=[outlet])
    acme.Sloppy(task_id="sloppy", path=DATA / "sloppy.csv")
    acme.Hanging(task_id="hanging", path=DATA / "hanging.csv")

    @task
    def tracked():
        contrail.track(
            inputs="gs://drop/in.csv", outputs=[contrail.Table(name="t", namespace="mysql://db:3306"), outlet]
        )
        (DATA / "tracked.csv").write_text("x")

    @task
    def other_database():
        acme.SnowHook().run("INSERT INTO mart.totals (total) SELECT sum(amount) FROM orders WHERE x = 'SECRET_IN_HOOK'")

    @task
    def early_connection():
        with EARLY:
            EARLY.execute("CREATE TABLE visits (id)")

    @task
    def failing_statement():
        hook = PostgresHook("warehouse")
        hook.run("INSERT INTO dst (id) SELECT id FROM src WHERE email <> %s", parameters=["SECRET_IN_BIND"])
        hook.run("INSERT INTO dst (id) VALUES (%s)", parameters=["SECRET_IN_FAILED_BIND"])

    @task(params={"openlineage_disabled": True})
    def opted_out():
        (DATA / "unrecorded.csv").write_text("x")

    @task(multiple_outputs=True)
    def keyed():
        return {"total": 1, "secret_in_key".upper(): 2}

    @task(outlets=[AssetAlias("exports")])
    def aliased(outlet_events):
        outlet_events[AssetAlias("exports")].add(Asset("s3://lake/aliased.csv"))

    @task
    def undeclared(outlet_events):
        outlet_events[Asset("s3://lake/undeclared.csv")].extra = {"rows": 1}

    aliased() >> PythonOperator(task_id="from_alias", python_callable=int, inlets=[AssetAlias("exports")])
    PythonOperator(task_id="skipping", python_callable=skip, outlets=[outlet])
    acme.Announcing(task_id="announcing", path=DATA / "announcing.csv")
    acme.Announcing(task_id="skipping_operator", path=DATA / "unrecorded.csv", pre_execute=skip)
    in_duckdb = [Asset(f"duckdb://{DATA}/wh.duckdb/orders"), Asset("duckdb://my_connection/mart.totals")]
    PythonOperator(task_id="in_duckdb", python_callable=fill_duckdb, outlets=in_duckdb)
    PythonOperator(
        task_id="templated",
        python_callable=lambda: contrail.track(inputs=contrail.Table(name="{{ 6 * 7 }}", conn_id="stored")),
        params={"layer": "raw", "year": 2026},
        inlets=[contrail.Table(schema="{{ params.layer }}", name="{{ params.year }}", conn_id="stored")],
        outlets=[Asset("by_task", "s3://lake/{{task.task_id}}/{{dag_run.conf.customer}}.sql")],
    )
    PythonOperator(task_id="bad_template", python_callable=int, outlets=[contrail.Table(name="{{ absent }}"), outlet])
    undeclared(), keyed(), tracked(), other_database(), early_connection(), failing_statement(), opted_out()
    SQLExecuteQueryOperator(
        task_id="sql",
        conn_id="warehouse",
        sql="INSERT INTO dst SELECT id, email FROM src WHERE email NOT IN ('SECRET_IN_SQL', %(other)s) -- SECRET_NOTE",
        parameters={"other": "SECRET_IN_PARAMETER"},
    )
    checks = {"id": {"null_check": {"equal_to": 0, "partition_clause": "email <> 'SECRET_IN_CHECK'"}}}
    SQLColumnCheckOperator(task_id="check", conn_id="warehouse", table="src", column_mapping=checks)
    BashOperator(
        task_id="bash",
        bash_command="KEY=SECRET_IN_BASH sort --key=1 --debug /dev/null -oSECRET_OPTION",
        env={"A": "SECRET_ENV"},
    )
    PythonOperator(task_id="python", python_callable=leak)
    (
        PythonOperator(task_id="native", python_callable=lambda: getNumThreads(), do_xcom_push=False)
        >> PythonOperator(task_id="not_native", python_callable=lambda: None)
        >> PythonOperator(task_id="native_callable", python_callable=Counting(), do_xcom_push=False)
        >> BashOperator(task_id="unknown_program", bash_command="./loader {{ conn.snow.host }} || true")
    )
    PythonOperator(task_id="conf_in_paths", python_callable=conf_in_paths, params={"shop": {"who": "qz" + "a" * 3}})
    who = PythonOperator(task_id="who", python_callable=lambda: "qz" + "a" * 3)
    PythonOperator(task_id="xcom_in_paths", python_callable=xcom_in_paths, op_args=[who.output])
    orders = "{{ var.value.api_root }}/orders"
    HttpOperator(task_id="http_get", http_conn_id="crm", method="GET", endpoint=orders, do_xcom_push=False)
    user = "users/{{ ti.xcom_pull('who') }}?key=SECRET_IN_QUERY"
    who >> HttpSensor(task_id="http_sensor", http_conn_id="crm", endpoint=user)
    PythonOperator(task_id="http_hook", python_callable=to_the_crm)
    PythonOperator(task_id="labelled", python_callable=labelled)
    PythonOperator(task_id="missing_key", python_callable=lambda: {}["amount"])
    references = [Asset.ref(name="named"), Asset.ref(uri="s3://lake/declared.csv")]
    PythonOperator(task_id="named", python_callable=Exporter(), outlets=[Asset("named", "s3://lake/named.csv")])
    PythonOperator(task_id="referring", python_callable=partial(Exporter()), inlets=references)
    PythonOperator(task_id="exiting", python_callable=lambda: sys.exit("no customer Ann"))
    PythonOperator(task_id="stored", python_callable=int, outlets=[contrail.Table(name="s.t", conn_id="stored")])
    BashOperator(task_id="failing_macro", bash_command="{{ refuse() }}")
    BashOperator(task_id="failing_template", bash_command="{{ {}[params.a.b].c }}", params={"a": {"b": "ann_lee"}})
    acme.Writing(task_id="disabled_operator", path=DATA / "unrecorded.csv")

with DAG("passing_on"):
    GenericTransfer(
        task_id="transfer",
        sql="SELECT id, email FROM src",
        destination_table="dst",
        source_conn_id="warehouse",
        destination_conn_id="warehouse",
    )

    @task
    def load():
        return PostgresHook("warehouse").get_df("SELECT id, email FROM src").rename(columns={"email": "contact"})

    @task
    def save(frame):
        frame[["contact"]].to_csv(DATA / "contacts.csv", index=False)

    @task
    def load_both():
        frame = PostgresHook("warehouse").get_df("SELECT id, email FROM src")
        return {"people": frame.rename(columns={"email": "contact"}), "keys": frame[["id"]]}

    @task
    def save_one(frames):
        frames["people"][["contact"]].to_csv(DATA / "people.csv", index=False)

    save(load())
    save_one(load_both())


with DAG("faults"):
    for stage, path in STAGES.items():
        before_each_call(path, partial(break_during, stage))
        PythonOperator(task_id=stage, python_callable=work, op_args=[stage])
    for name, uri in {"plain_outlet": "s3://lake/plain.csv", "converted_outlet": "trino://wh:8080/a/b/c"}.items():
        PythonOperator(task_id=name, python_callable=work, op_args=[name], outlets=[Asset(uri), Asset("only_a_name")])
    for stage in HANGING_STAGES:
        before_each_call(STAGES[stage], partial(hang_during, f"hanging_{stage}"))
        PythonOperator(task_id=f"hanging_{stage}", python_callable=work, op_args=[f"hanging_{stage}"])

before_each_call("contrail.delivery.spool:Spool.put", note_sender)
