"""What was sent to the frozen stores, and what their users stated."""

from tests.released import OWN_API
from tests.support.events import column_lineage, dag_run, dataset, event, run, schema, task, when
from tests.support.server import v1

DB = "postgres://db:5432"
LAST_DAY = 12

CATALOG = """\
version: 1
consumers:
  - name: Sales Overview
    owners: [finance]
    tags: [board]
    url: https://bi.example.com/d/sales
    reads:
      - dataset: mart.revenue
        columns: [total]
      - dim.customers
datasets:
  - name: raw.customers
    description: One row for each customer.
    owners: [crm-team]
    aliases: [s3://lake/customers]
    columns:
      phone: {tags: [pii], description: Where the courier calls.}
jobs:
  - name: etl/shop
    owners: [data-engineering]
"""
EARLIER_CATALOG = CATALOG.replace("consumers:\n", "consumers:\n  - {name: Old Report, reads: [raw.orders]}\n")

DAG = """\
import os
import signal
import sqlite3

from airflow.sdk import dag, task


@dag
def till():
    @task
    def load():
        with sqlite3.connect("till.db") as db:
            db.execute("CREATE TABLE IF NOT EXISTS sales (day TEXT, amount INT)")
            db.execute("CREATE TABLE IF NOT EXISTS takings (day TEXT, total INT)")
            db.execute("INSERT INTO takings SELECT day, sum(amount) FROM sales GROUP BY day")

    @task
    def export(part):
        with sqlite3.connect("till.db") as db, open(f"takings/part-{part}.csv", "w") as file:
            file.write(str(db.execute("SELECT total FROM takings").fetchall()))

    @task
    def close():
        if os.path.exists("kill"):
            os.kill(os.getpid(), signal.SIGKILL)

    load() >> export.expand(part=[0, 1]) >> close()


till()
"""


def shop_day(day):
    """The events of one day. The code of `revenue` changes on day 10, which retires its edge from `raw.refunds`."""
    customers = dataset("shop.raw.customers", schema=schema(id="int", email="text", phone="text"))
    orders = dataset("shop.raw.orders", schema=schema("id", "customer", "amount", *["coupon"] * (day > 10)))
    copied = column_lineage(contact=[("shop.raw.customers", "email")], phone=[("shop.raw.customers", "phone")])
    dimension = dataset("shop.dim.customers", schema=schema("contact", "phone"), columnLineage=copied)
    revenue = dataset(
        "shop.mart.revenue",
        schema=schema("day", "total"),
        columnLineage=column_lineage(total=[("shop.raw.orders", "amount")]),
        tags={"tags": [{"key": "tier", "value": "gold"}]},
        ownership={"owners": [{"name": "analytics", "type": "team"}]},
        own_facets={"outputStatistics": {"rowCount": 100 + day}},
    )
    partition = dataset(f"/orders/dt={when(day)[:10]}/part-0.parquet", "s3a://lake")
    sources = [orders] if day >= 10 else [orders, "shop.raw.refunds"]
    query = "INSERT INTO mart.revenue SELECT day, sum(amount) FROM raw.orders"
    if day < 10:
        query += " JOIN raw.refunds USING (id)"

    events = dag_run("shop", day, ["load", "customers", "revenue", "export"])
    events += task("shop", "load", day, [partition], [orders], code="load-1", coverage="full")
    events += task("shop", "customers", day, [customers], [dimension], minute=2, coverage="partial")
    events += task("shop", "revenue", day, sources, [revenue], minute=4, sql=query, coverage="full")
    for index, region in enumerate(["eu", "us"]):
        exported = dataset(f"revenue/region={region}", "gs://exports")
        end = "FAIL" if (day, index) == (LAST_DAY, 1) else "COMPLETE"
        events += task("shop", "export", day, [revenue], [exported], minute=6 + index, map_index=index, end=end)
    return events


def shop_events():
    linked = {"identifiers": [{"namespace": "hive://meta:9083", "name": "web.clicks", "type": "TABLE"}]}
    replica = dataset("shop.raw.orders", "postgres://replica")
    events = [each for day in range(LAST_DAY + 1) for each in shop_day(day)]
    events += run("audit", 11, [replica], ["shop.tmp.audit"])
    events += run("clicks", 11, [dataset("customers", "s3://lake")], [dataset("clicks", "s3://lake", symlinks=linked)])
    events += run("backfill", 11, [dataset("orders/dt=2020-01-01", "s3://lake")], ["shop.raw.Größe"])
    events += run("experiment", 11, ["shop.raw.orders"], ["shop.tmp.trial"], namespace="lab")
    events += run("scratch", 11, ["shop.mart.revenue"], ["shop.tmp.scratch"])
    return [*events, event(None, "planned", when(11), inputs=["shop.mart.revenue"], outputs=["shop.mart.forecast"])]


def _change(action, **arguments):
    return "POST", f"{OWN_API}/change/{action}", arguments


SHOP_STATEMENTS = [
    _change("alias", alias="postgres://replica/shop.raw.orders", dataset=f"{DB}/shop.raw.orders"),
    _change("tag", name="raw.customers", tag="pii", column="email"),
    _change("tag", name="raw.orders", tag="Finance"),
    _change("tag", name="raw.Größe", tag="Maße"),
    _change("tag", name="raw.orders", tag="withdrawn"),
    _change("untag", name="raw.orders", tag="withdrawn"),
    _change("split", name="s3://lake/orders/dt=2020-01-01"),
    _change("hide", name="tmp.scratch"),
    _change("hide", name="etl/scratch", job=True),
    _change("apply", text=EARLIER_CATALOG),
    _change("apply", text=CATALOG),
    ("PUT", v1("tags", "retained"), {"description": "Kept for ten years."}),
    ("PUT", v1("namespaces", "etl"), {"ownerName": "platform", "description": "The shop's Airflow."}),
    ("PUT", v1("namespaces", "unused"), {"ownerName": "nobody"}),
    ("POST", v1("namespaces", "etl", "jobs", "audit", "tags", "retained"), None),
    ("DELETE", v1("namespaces", "lab"), None),
]

PORTS = [
    *(("trino", 8080), ("presto", 8080), ("clickhouse", 8123), ("clickhouse", 9000), ("hive", 10000), ("hive", 9083)),
    *(("postgres", 5432), ("redshift", 5439), ("mysql", 3306), ("mariadb", 3306), ("mssql", 1433), ("oracle", 1521)),
    *(("teradata", 1025), ("cassandra", 9042), ("kafka", 9092), ("mongodb", 27017), ("redis", 6379), ("db2", 50000)),
    *(("elasticsearch", 9200), ("vertica", 5433), ("databricks", 443), ("snowflake", 443), ("hdfs", 8020)),
    *(("sftp", 22), ("https", 443)),
]


def spellings(scheme, port):
    """A system's namespace without its default port, and with it. A host for each port keeps the cases apart."""
    host = "db" if dict(reversed(PORTS))[scheme] == port else "other"
    return {"bare": f"{scheme}://{host}", "port": f"{scheme}://{host}:{port}"}


def ports_day(day):
    """For each spelling, one job that reads SOURCE and writes the other tables."""
    tables = ["TAGGED", "ALIASED_BARE", "ALIASED_PORT", "HIDDEN_BARE", "HIDDEN_PORT", "JOINED"]
    events = []
    for scheme, port in PORTS:
        for spelling, namespace in spellings(scheme, port).items():
            outputs = [dataset(name, namespace, schema=schema("bare", "port")) for name in tables]
            events += run(f"{scheme}_{port}_{spelling}", day, [dataset("SOURCE", namespace)], outputs)[1:]
    return events


def ports_statements():
    for scheme, port in PORTS:
        namespaces = spellings(scheme, port)
        for spelling, namespace in namespaces.items():
            yield _change("tag", name=f"{namespace}/TAGGED", tag=f"table-{spelling}")
            yield _change("tag", name=f"{namespace}/TAGGED", tag=f"column-{spelling}", column=spelling)
            copy = f"s3://copies/{scheme}_{port}_{spelling}"
            yield _change("alias", alias=copy, dataset=f"{namespace}/ALIASED_{spelling.upper()}")
            yield _change("hide", name=f"{namespace}/HIDDEN_{spelling.upper()}")
    # What a user did about the two spellings: joined them by hand, or kept one apart on purpose.
    yield _change("alias", alias="trino://db/JOINED", dataset="trino://db:8080/JOINED")
    yield _change("alias", alias="presto://db:8080/JOINED", dataset="presto://db/JOINED")
    yield _change("split", name="mysql://db/JOINED")
    yield _change("split", name="clickhouse://db/JOINED")
