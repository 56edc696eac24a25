"""Ten days of a small shop, with something to find for each question."""

from tests.support.columns import derived
from tests.support.events import change, dag_run, dataset, event, load, run_id, schema, task, when

DAYS = 10
HOSTILE = '=cmd|"<img src=x onerror=alert(1)>"'
REVENUE_SQL = """\
INSERT INTO mart.daily_revenue
SELECT day, SUM(amount) AS revenue
FROM dim.orders
WHERE status = ?
GROUP BY day"""
CATALOG = """
consumers:
  - name: Sales Overview
    owner: finance
    url: https://bi.example.com/sales
    reads: [{dataset: mart.daily_revenue, columns: [day, revenue]}]
datasets:
  - name: shop.customers
    description: One row for each customer.
    columns: {email: {tags: pii, description: Where receipts go.}}
jobs:
  - {name: etl/ingest, owner: data-engineering}
  - {name: etl/warehouse, owner: analytics}
"""
LAKE = "s3://lake"


def fill(store):
    load(store, [event for day in range(DAYS) for run in (*_ingest(day), *_warehouse(day)) for event in run])
    change(store, "apply", text=CATALOG)


def crowd(datasets):
    """The last two days of a ring of jobs beside the shop. Two read each table, so that none adds to any answer."""
    outputs = 10
    jobs = datasets // outputs
    for day in (DAYS - 2, DAYS - 1):
        for job in range(jobs):
            first, second = ([f"other.t{(job - back) % jobs}_{n}" for n in range(outputs)] for back in (1, 2))
            made = [
                derived(f"other.t{job}_{n}", id=f"{first[n]}:id", value=f"sum {second[n]}:value")
                for n in range(outputs)
            ]
            yield event("COMPLETE", f"other_{job}", when(day, 15 * job / jobs), run_id(job, day), first + second, made)


def _rows(count):
    return {"outputStatistics": {"rowCount": count}}


def _task(dag, name, day, *datasets, run_facets=None, **options):
    instance = {"try_number": 1, "log_url": f"http://airflow.example.com/dags/{dag}/runs/day{day}/tasks/{name}"}
    airflow = {"dag": {"dag_id": dag}, "task": {"task_id": name}, "taskInstance": instance}
    kind = {"jobType": {"integration": "AIRFLOW", "jobType": "TASK"}}
    return task(
        dag, name, day, *datasets, job_facets=kind, run_facets={"airflow": airflow, **(run_facets or {})}, **options
    )


def _ingest(day):
    orders = dataset("shop.orders", schema=schema(id="int", customer_id="int", amount="numeric", status="text"))
    customers = dataset("shop.customers", schema=schema(id="int", email="text", phone="text"))
    copied = {name: f"shop.orders:{name}" for name in ("id", "customer_id", "amount", "status")}
    raw = derived(
        f"raw/orders/dt=2026-05-{11 + day}/part-0.parquet", namespace=LAKE, own_facets=_rows(900 + 17 * day), **copied
    )
    people = derived("raw/customers", namespace=LAKE, id="shop.customers:id", email="shop.customers:email")
    yield dag_run("ingest", day, ["extract_orders", "extract_customers"])
    yield _task("ingest", "extract_customers", day, [customers], [people], sql="SELECT id, email FROM shop.customers")
    if day < DAYS - 1:
        yield _task("ingest", "extract_orders", day, [orders], [raw])
    else:
        error = {"errorMessage": {"message": f"connection refused: {HOSTILE}"}}
        yield _task("ingest", "extract_orders", day, end="FAIL", run_facets=error)


def _warehouse(day):
    sources = [dataset("raw/orders", LAKE), dataset("raw/customers", LAKE)]
    columns = {name: f"{LAKE}/raw/orders:{name}" for name in ("id", "amount", "status")}
    columns |= {"day": "", "email": f"{LAKE}/raw/customers:email", **({"channel": ""} if day > 3 else {})}
    count = _rows(900 + 17 * day if day < DAYS - 1 else 40)
    orders = derived("dim.orders", f"join {LAKE}/raw/orders:customer_id", own_facets=count, **columns)
    revenue = derived(
        "mart.daily_revenue", "filter dim.orders:status", day="dim.orders:day", revenue="sum dim.orders:amount"
    )
    audience = derived(HOSTILE, **{HOSTILE: "hash dim.orders:email"})
    export = dataset("exports/crm.csv", LAKE, own_facets={"contrail_access": {"evidence": "declared"}})
    yield dag_run("warehouse", day, ["load_orders", "build_revenue", "build_audience", "export"])
    yield _task("warehouse", "load_orders", day, sources, [orders], minute=10)
    yield _task("warehouse", "build_revenue", day, ["dim.orders"], [revenue], minute=20, sql=REVENUE_SQL)
    yield _task("warehouse", "build_audience", day, ["dim.orders"], [audience], minute=20)
    yield _task("warehouse", "export", day, ["dim.orders"], [export], minute=20, coverage="none")
