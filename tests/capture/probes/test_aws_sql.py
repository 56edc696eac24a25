"""Athena and Redshift's Data API, through boto3 and PyAthena, against moto."""

import base64
import json
import uuid

import boto3
import duckdb
import pandas as pd
import pyathena
import pytest
from moto import mock_aws
from moto.athena.models import Execution
from moto.redshiftdata import models as redshift_data
from pyathena.pandas.cursor import PandasCursor

from contrail.capture import recorder
from contrail.capture.databases.awaited import UNFINISHED
from contrail.capture.run_lineage import RunLineage
from tests.support import definitions
from tests.support.recording import record

COPY = "INSERT INTO dst SELECT * FROM src"
COPIED = {"src.id > dst.id", "src.amount > dst.total"}
ATHENA = "awsathena://athena.us-east-1.amazonaws.com"
RESULTS = "s3://lake/results/"


@pytest.fixture(autouse=True)
def aws(monkeypatch):
    keys = {"AWS_ACCESS_KEY_ID": "fake", "AWS_SECRET_ACCESS_KEY": "fake", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in (keys | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    with mock_aws():
        yield


@pytest.fixture
def athena():
    glue = boto3.client("glue")
    glue.create_database(DatabaseInput={"Name": "shop"})
    view = base64.b64encode(json.dumps({"originalSql": "SELECT id FROM src"}).encode()).decode()
    of_view = {"TableType": "VIRTUAL_VIEW", "ViewOriginalText": f"/* Presto View: {view} */"}
    for name, columns, more in (("src", "id amount", {}), ("dst", "id total", {}), ("recent", "id", of_view)):
        storage = {"Columns": [{"Name": each, "Type": "int"} for each in columns.split()]}
        storage["Location"] = "" if more else f"s3://lake/{name}/"
        glue.create_table(DatabaseName="shop", TableInput={"Name": name, "StorageDescriptor": storage, **more})
    boto3.client("s3").create_bucket(Bucket="lake")
    return boto3.client("athena")


def start(athena, sql):
    options = {"QueryExecutionContext": {"Database": "shop"}, "ResultConfiguration": {"OutputLocation": RESULTS}}
    return athena.start_query_execution(QueryString=sql, **options)["QueryExecutionId"]


def stay_at(status, monkeypatch):
    monkeypatch.setattr(Execution, "status", property(lambda _: status, lambda *_: None))


@pytest.mark.parametrize("waits", [True, False])
def test_athena_has_columns_views_and_folders(athena, waits):
    with record("awsdatacatalog.shop") as seen:
        for sql in (COPY, "SELECT * FROM recent"):
            query_id = start(athena, sql)
            if waits:
                athena.get_query_execution(QueryExecutionId=query_id)
    assert (seen.flow, seen.columns, definitions.sources(seen)) == ("recent src > dst", COPIED, {"recent": "src"})
    [source] = [each for each in RunLineage(seen.observation).datasets("inputs") if each["name"].endswith("src")]
    assert source["namespace"] == ATHENA
    assert source["facets"]["symlinks"]["identifiers"] == [
        {"namespace": "s3://lake", "name": "src", "type": "LOCATION"}
    ]


@pytest.mark.parametrize(("status", "flow"), [("FAILED", ">"), ("RUNNING", f"src > !{[UNFINISHED]}")])
def test_a_query_that_has_not_succeeded_writes_nothing(athena, monkeypatch, status, flow):
    stay_at(status, monkeypatch)
    with record("awsdatacatalog.shop") as seen:
        athena.get_query_execution(QueryExecutionId=start(athena, COPY))
    assert seen.flow == flow


def test_watching_anothers_query_is_no_work(athena):
    query_id = start(athena, COPY)
    with record() as seen:
        athena.get_query_execution(QueryExecutionId=query_id)
    assert seen.flow == ">"


@pytest.fixture
def result_files(monkeypatch):
    """moto writes none."""
    initialise = Execution.__init__

    @recorder.paused()
    def with_result(execution, *args, **kwargs):
        initialise(execution, *args, **kwargs)
        boto3.client("s3").put_object(Bucket="lake", Key=f"results/{execution.id}.csv", Body=b"id,spent\n1,2\n")

    monkeypatch.setattr(Execution, "__init__", with_result)


def test_a_result_file_is_passed_through(athena, result_files, tmp_path):
    with record("awsdatacatalog.shop") as seen:
        query_id = start(athena, "SELECT id, amount AS spent FROM src")
        athena.get_query_execution(QueryExecutionId=query_id)
        boto3.client("s3").download_file("lake", f"results/{query_id}.csv", f"{tmp_path}/result.csv")
        pd.read_csv(tmp_path / "result.csv").to_parquet(tmp_path / "out.parquet")
        (tmp_path / "result.csv").unlink()
    out = f"{tmp_path}/out.parquet"[1:]
    assert (seen.flow, seen.columns) == (f"src > {out}", {f"src.id > {out}.id", f"src.amount > {out}.spent"})


def test_awswranglers_table_for_one_query_is_passed_through(athena):
    table = f"temp_table_{uuid.uuid4().hex}"
    s3 = boto3.client("s3")
    s3.put_object(Bucket="lake", Key=f"results/{table}/part", Body=b"rows")
    options = f"    external_location = '{RESULTS}{table}',\n    format = 'PARQUET'"
    with record("awsdatacatalog.shop") as seen:
        query_id = start(athena, f'CREATE TABLE "shop"."{table}"\nWITH(\n{options})\nAS SELECT * FROM src')
        athena.get_query_execution(QueryExecutionId=query_id)
        s3.get_object(Bucket="lake", Key=f"results/{table}/part")
    assert seen.flow == "src >"


@pytest.mark.parametrize(
    ("folder", "flow"), [(f"results/unload/20260512/{uuid.UUID(int=1)}", "src >"), ("export", "src > s3:export")]
)
def test_only_pyathenas_own_unload_is_passed_through(athena, folder, flow):
    with record("awsdatacatalog.shop") as seen:
        query_id = start(athena, f"UNLOAD (SELECT id FROM src) TO 's3://lake/{folder}/' WITH (format = 'PARQUET')")
        athena.get_query_execution(QueryExecutionId=query_id)
    assert seen.flow == flow


@pytest.mark.parametrize("options", [{}, {"cursor_class": PandasCursor}])
def test_pyathena(athena, result_files, options):
    with record("awsdatacatalog.shop") as seen:
        cursor = pyathena.connect(s3_staging_dir=RESULTS, schema_name="shop", **options).cursor()
        cursor.execute(COPY)
        cursor.execute("SELECT id, amount AS spent FROM src").fetchall()
    assert (seen.flow, seen.columns) == ("src > dst", COPIED)


@pytest.fixture
def redshift(monkeypatch):
    """moto runs no SQL, and leaves each statement as STARTED. Here they finish, and DuckDB answers for the catalog."""
    db = duckdb.connect()
    db.execute("ATTACH ':memory:' AS shop; USE shop; CREATE SCHEMA public; USE shop.public")
    db.execute("CREATE TABLE src (id int, amount int); CREATE TABLE dst (id int, total int)")
    db.execute("CREATE MACRO pg_get_viewdef(oid, pretty) AS NULL; CREATE MACRO format_type(oid, size) AS 'integer'")
    initialise = redshift_data.Statement.__init__

    def finished(statement, *args, **kwargs):
        initialise(statement, *args, **kwargs)
        statement.status = next((end for end in ("FAILED", "STARTED") if end in statement.query_string), "FINISHED")

    def result(backend, statement_id):
        sql = backend.statements[statement_id].query_string
        rows = [("shop", "public")] if "current_schemas" in sql else db.execute(sql).fetchall()
        records = [[{"stringValue": cell} if cell else {"isNull": True} for cell in row] for row in rows]
        return {"Records": records}

    monkeypatch.setattr(redshift_data.Statement, "__init__", finished)
    monkeypatch.setattr(redshift_data.RedshiftDataAPIServiceBackend, "get_statement_result", result)
    return boto3.client("redshift-data")


def execute(redshift, sql, cluster="prod"):
    reply = redshift.execute_statement(Sql=sql, Database="shop", ClusterIdentifier=cluster, DbUser="etl")
    redshift.describe_statement(Id=reply["Id"])


def test_the_data_api_names_its_cluster_and_follows_copy_and_unload(redshift):
    with record("shop.public") as seen:
        execute(redshift, "COPY src FROM 's3://lake/in/' IAM_ROLE 'arn:aws:iam::1:role/etl' CSV")
        execute(redshift, COPY)
        execute(redshift, "UNLOAD ('SELECT * FROM dst') TO 's3://lake/out/' IAM_ROLE default PARQUET")
    assert (seen.observation.gaps, set(seen.outputs)) == ([], {"src", "dst", "s3:out"})
    assert "s3:in" in seen.inputs
    assert COPIED | {"dst.total > s3:out.total"} <= seen.columns
    assert {name.namespace for name in seen.observation.outputs} == {"redshift://prod.us-east-1:5439", "s3://lake"}


@pytest.mark.parametrize(("end", "flow"), [("FAILED", ">"), ("STARTED", f"src > !{[UNFINISHED]}")])
def test_a_statement_that_has_not_succeeded_writes_nothing(redshift, end, flow):
    with record("shop.public") as seen:
        execute(redshift, f"{COPY} -- {end}")
    assert seen.flow == flow
