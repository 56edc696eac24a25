"""ClickHouse's two real clients."""

import clickhouse_connect
import clickhouse_driver
import pandas as pd
import pyarrow as pa
import pytest

from contrail.capture.databases.triggers import HIDDEN_TRIGGERS
from tests.support import definitions
from tests.support.recording import record
from tests.support.warehouses import clickhouse
from tests.support.warehouses.engine import serving

COPY = "INSERT INTO dst SELECT * FROM src"
COPIED = {"src.id > dst.id", "src.amount > dst.total"}
ROWS = [(1, 2), (3, 4)]


@pytest.fixture(scope="module")
def ports():
    engine = clickhouse.Engine()
    with serving(clickhouse.Http, engine) as http, serving(clickhouse.Native, engine) as native:
        yield {"http": http, "native": native}
    engine.db.close()


def over_http(ports):
    return clickhouse_connect.get_client(host="127.0.0.1", port=ports["http"], compress=False)


def natively(ports):
    return clickhouse_driver.Client("127.0.0.1", ports["native"], "shop")


def through_dbapi(ports):
    return clickhouse_driver.connect(host="127.0.0.1", port=ports["native"]).cursor()


@pytest.mark.parametrize(
    ("connect", "method"),
    [(over_http, "command"), (over_http, "query"), (natively, "execute"), (through_dbapi, "execute")],
)
def test_a_star_and_a_view_are_traced(ports, connect, method):
    with record("shop") as seen:
        run = getattr(connect(ports), method)
        run(COPY)
        run("SELECT * FROM recent")
    assert (seen.flow, seen.columns) == ("recent src > dst", COPIED)
    assert definitions.edges(seen, "recent") == {"src.id > recent.id", "src.amount > recent.doubled"}


@pytest.mark.parametrize(
    ("connect", "insert"),
    [
        (over_http, lambda client: client.insert("dst", ROWS)),
        (over_http, lambda client: client.insert_arrow("dst", pa.table({"id": [1, 3]}), database="shop")),
        (over_http, lambda client: client.raw_insert("dst", insert_block="1,2\n3,4", fmt="CSV")),
        (natively, lambda client: client.execute("INSERT INTO dst VALUES", ROWS)),
    ],
)
def test_each_way_to_insert(ports, connect, insert):
    with record("shop") as seen:
        insert(connect(ports))
    assert (seen.flow, seen.outputs["dst"].rows) == ("> dst", 2)


def test_a_frame_keeps_its_columns_origins(ports):
    with record("shop") as seen:
        client = over_http(ports)
        frame = client.query_df("SELECT id, amount AS total FROM src")
        client.insert_df("dst", frame)
        client.insert_df("watched", pd.DataFrame({"id": []}))
    assert (seen.flow, seen.columns) == ("src > dst", {"src.id > dst.id", "src.amount > dst.total"})


def test_an_insert_that_feeds_a_materialized_view_is_a_gap(ports):
    with record("shop") as seen:
        over_http(ports).insert("watched", [[1]])
    assert seen.observation.reasons == [HIDDEN_TRIGGERS]


def test_a_column_that_is_looked_up_comes_from_its_own_table(ports):
    client = over_http(ports)
    client.command("CREATE TABLE rates (id Int32, rate Int32) ENGINE = Join(ANY, LEFT, id)")
    with record("shop") as seen:
        client.command("INSERT INTO dst SELECT id, joinGet('rates', 'rate', id) FROM src")
    assert seen.flow.startswith("rates src > dst")
    assert {"src.id > dst.id", "rates.rate > dst.total"} <= seen.columns
