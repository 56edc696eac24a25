"""The real client against a stand-in for BigQuery's API."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from google.api_core.exceptions import BadRequest
from google.cloud.bigquery import CopyJobConfig, LoadJobConfig, QueryJobConfig, SchemaField, Table, dbapi

from tests.support.recording import record

FILL = "INSERT INTO mart.mailing SELECT * FROM raw.users WHERE email != 'SECRET'"
FILLED = {"raw.users.id > mart.mailing.id", "raw.users.email > mart.mailing.contact"}


@pytest.fixture
def client(bigquery, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return bigquery.client()


@pytest.mark.parametrize(
    "run",
    [
        lambda client, sql: client.query(sql).result(),
        lambda client, sql: client.query(sql, api_method="QUERY").result(),
        lambda client, sql: client.query_and_wait(sql),
        lambda client, sql: dbapi.connect(client, prefer_bqstorage_client=False).cursor().execute(sql),
    ],
    ids=["job", "jobs.query", "query_and_wait", "dbapi"],
)
def test_each_way_to_run_a_query(client, run):
    with record("shop") as seen:
        run(client, FILL)
    assert (seen.flow, seen.columns) == ("raw.users > mart.mailing", FILLED)
    assert {dataset.namespace for dataset in seen.observation.outputs} == {"bigquery"}

    with record("shop") as seen:
        run(client, "SELECT * FROM raw.users")
    assert seen.flow == "raw.users >"

    with record("shop") as seen, pytest.raises(Exception, match="broken"):
        run(client, f"{FILL} AND broken")
    assert seen.flow == ">"


@pytest.mark.parametrize(
    ("table", "disposition", "lifecycle"),
    [
        ("reversed", "WRITE_APPEND", None),
        ("fresh", "WRITE_TRUNCATE", "OVERWRITE"),
        ("reversed$20260512", "WRITE_TRUNCATE", None),
    ],
)
def test_a_destination_gets_columns_by_name(client, table, disposition, lifecycle):
    sql = "CREATE TEMP FUNCTION f(x STRING) AS (lower(x)); SELECT id, f(email) AS email FROM users; -- done"
    config = QueryJobConfig(destination=f"shop.mart.{table}", write_disposition=disposition, default_dataset="shop.raw")
    with record("shop") as seen:
        client.query(sql, config).result()
    name = f"mart.{table.partition('$')[0]}"
    assert seen.flow == f"raw.users > {name}"
    assert seen.columns == {f"raw.users.id > {name}.id", f"raw.users.email > {name}.email"}
    assert seen.outputs[name].lifecycle == lifecycle
    assert seen.observation.queries == [(sql, "bigquery")]


def test_a_dry_run_does_nothing(client):
    with record("shop") as seen:
        client.query(FILL, QueryJobConfig(dry_run=True))
        client.query_and_wait(FILL, job_config=QueryJobConfig(dry_run=True))
    assert seen.flow == ">"


def test_a_job_that_is_not_awaited_and_a_failed_script_are_gaps(client):
    with record("shop") as seen:
        client.query(FILL)
        with contextlib.suppress(BadRequest):
            client.query(f"{FILL}; SELECT broken").result()
    assert not seen.outputs
    assert {gap.systems for gap in seen.observation.gaps} == {("bigquery",), ("bigquery", "gs://")}


def test_a_view_leads_to_its_table_with_one_free_call_for_each(client, bigquery):
    with record("shop") as seen:
        for _ in range(2):
            client.query_and_wait("INSERT INTO mart.mailing SELECT * FROM `shop.raw.active`")
    assert seen.flow == "raw.active > mart.mailing"
    (definition,) = seen.observation.definitions
    assert {(edge.source.name, edge.target_column) for edge in definition.columns} == {
        ("shop.raw.users", "id"),
        ("shop.raw.users", "email"),
    }
    asked = [f"GET shop/datasets/{name}" for name in ("mart/tables/mailing", "raw/tables/active", "raw/tables/users")]
    assert sorted(bigquery.requests) == [*asked, "POST shop/queries", "POST shop/queries"]


def test_a_table_that_could_not_be_described_is_a_gap(client):
    with record("shop") as seen:
        client.query_and_wait("SELECT * FROM raw.hidden")
    assert set(seen.inputs) == {"raw.hidden"}
    assert [gap.systems for gap in seen.observation.gaps] == [("bigquery",)]


def test_legacy_sql(client):
    with record("shop") as seen:
        client.query("SELECT id FROM [shop:raw.users]", QueryJobConfig(use_legacy_sql=True)).result()
    assert seen.flow == "raw.users >"


def test_load_copy_and_extract_jobs(client):
    with record("shop") as seen:
        replacing = LoadJobConfig(write_disposition="WRITE_TRUNCATE")
        client.load_table_from_uri("gs://lake/in/users.csv", "raw.users", job_config=replacing).result()
    assert seen.flow == "gs:in/users.csv > raw.users"
    assert (seen.outputs["raw.users"].lifecycle, seen.outputs["raw.users"].rows) == ("OVERWRITE", 1)

    with record("shop") as seen:
        client.copy_table("raw.users", "mart.reversed", job_config=CopyJobConfig()).result()
    assert seen.flow == "raw.users > mart.reversed"
    assert seen.columns == {"raw.users.id > mart.reversed.id", "raw.users.email > mart.reversed.email"}

    with record("shop") as seen:
        client.extract_table("raw.users", "gs://lake/out/users.csv").result()
    assert seen.flow == "raw.users > gs:out/users.csv"
    assert "raw.users.email > gs:out/users.csv.email" in seen.columns

    with record("shop") as seen, pytest.raises(BadRequest):
        client.load_table_from_uri("gs://lake/broken.csv", "raw.users").result()
    assert seen.flow == ">"


def test_uploads(client, tmp_path):
    source = f"{str(tmp_path)[1:]}/people.parquet"
    pd.DataFrame({"id": [1], "contact": ["ann@example.com"]}).to_parquet("people.parquet")
    with record("shop") as seen, open("people.parquet", "rb") as file:
        client.load_table_from_file(file, "mart.mailing").result()
    assert seen.flow == f"{source} > mart.mailing"

    with record("shop") as seen:
        client.load_table_from_dataframe(pd.read_parquet("people.parquet"), "mart.mailing").result()
    assert seen.flow == f"{source} > mart.mailing"
    assert f"{source}.contact > mart.mailing.contact" in seen.columns


def test_rows_are_listed_and_streamed(client):
    with record("shop") as seen:
        rows = [dict(row) for row in client.list_rows("raw.users")]
        client.insert_rows(client.get_table("mart.reversed"), rows)
        client.insert_rows_json("mart.mailing", [{"id": 1}, {"id": "broken"}])
    assert seen.flow == "raw.users > mart.reversed"
    assert seen.outputs["mart.reversed"].rows == 1


def test_tables_and_views_that_calls_make_and_delete(client):
    view = Table("shop.mart.ids")
    view.view_query = "SELECT id FROM raw.users"
    with record("shop") as seen:
        client.create_table(Table("shop.mart.brief", [SchemaField("id", "INTEGER"), SchemaField("email", "STRING")]))
        client.copy_table("raw.users", "mart.brief").result()
        client.query_and_wait("INSERT INTO mart.mailing SELECT * FROM mart.brief")
        client.delete_table("mart.brief")
        client.create_table(view)
    assert seen.flow == "raw.users > mart.ids mart.mailing"
    assert seen.columns == FILLED | {"raw.users.id > mart.ids.id"}


@pytest.mark.filterwarnings("ignore")
def test_pandas_gbq(client):
    import pandas_gbq

    options = {"project_id": "shop", "credentials": client._credentials, "bigquery_client": client}
    with record("shop") as seen:
        frame = pandas_gbq.read_gbq("SELECT * FROM raw.users", progress_bar_type=None, **options)
        pandas_gbq.to_gbq(frame, "mart.made", progress_bar=False, **options)
    assert seen.flow == "raw.users > mart.made"
    assert "raw.users.email > mart.made.email" in seen.columns


def test_the_storage_api_is_seen_reading_and_marked_writing(client):
    import grpc
    from google.cloud.bigquery_storage_v1 import BigQueryReadClient, BigQueryWriteClient, types
    from google.cloud.bigquery_storage_v1.services.big_query_read.transports import BigQueryReadGrpcTransport
    from google.cloud.bigquery_storage_v1.services.big_query_write.transports import BigQueryWriteGrpcTransport

    def create_session(request, context):
        return types.ReadSession.serialize(types.CreateReadSessionRequest.deserialize(request).read_session)

    services = {
        "BigQueryRead": {"CreateReadSession": grpc.unary_unary_rpc_method_handler(create_session)},
        "BigQueryWrite": {"AppendRows": grpc.stream_stream_rpc_method_handler(lambda requests, context: iter([b""]))},
    }
    handlers = [
        grpc.method_handlers_generic_handler(f"google.cloud.bigquery.storage.v1.{name}", methods)
        for name, methods in services.items()
    ]
    server = grpc.server(ThreadPoolExecutor(1), handlers)
    channel = grpc.insecure_channel(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    server.start()
    try:
        with record("shop") as read:
            client.get_table("raw.users")
            session = types.ReadSession(table="projects/shop/datasets/raw/tables/users")
            reader = BigQueryReadClient(transport=BigQueryReadGrpcTransport(channel=channel))
            reader.create_read_session(parent="projects/shop", read_session=session)
        with record("shop") as written:
            writer = BigQueryWriteClient(transport=BigQueryWriteGrpcTransport(channel=channel))
            list(writer.append_rows(iter([types.AppendRowsRequest()])))
    finally:
        server.stop(0)
    assert set(read.inputs) == {"raw.users"}
    assert "wrote through BigQuery's Storage API" in written.observation.reasons
