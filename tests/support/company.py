"""A store with a hub, a wide table, a large DAG and two years of history. Nearly all of it is in the DAG `sales`."""

from contrail.model import facets as own
from tests.support.columns import derived
from tests.support.events import ask, change, dag_run, dataset, load, schema, task, when

TODAY = 0
READERS = 301
COLUMNS = 250
FED = [f"copy_{n:02}" for n in range(14)]
LAKE = "s3://lake"
DAG_FILE = """\
from airflow.sdk import DAG, task

with DAG("sales"):

    @task
    def load_orders():
        return "the body of load_orders"

    load_orders()
"""


def fill(store):
    runs = [*_history(), *_orders(), *_hub(), *_namesakes(), *_waste(), *_people()]
    load(store, [event for run in runs for event in run])
    change(store, "tag", name="crm.people", column="email", tag="pii")
    change(store, "apply", text="consumers: [{name: Audience, reads: [{dataset: crm.hashed, columns: [digest]}]}]")


def ids(store):
    """The id of each dataset and job, by its name."""
    datasets = ask(store, "list_datasets", limit=1000)["datasets"]
    jobs = ask(store, "list_jobs", limit=1000)["jobs"]
    return {each["name"]: each["id"] for each in (*datasets, *jobs)}


def _task(name, day, inputs=(), outputs=(), **options):
    instance = {"try_number": 1, "log_url": f"http://worker.internal:8080/dags/sales/runs/day{day}/tasks/{name}"}
    airflow = {"dag": {"dag_id": "sales"}, "task": {"task_id": name}, "taskInstance": instance}
    job_facets = {"jobType": {"integration": "AIRFLOW", "jobType": "TASK"}} | options.pop("job_facets", {})
    options |= {"job_facets": job_facets, "run_facets": {"airflow": airflow}, "coverage": "full"}
    return task("sales", name, day, inputs, outputs, **options)


def _history():
    """`zz_publish` succeeded two years ago and yesterday, and failed today. `mirror` sent SQL only yesterday."""
    for day, end in ((-730, "COMPLETE"), (-1, "COMPLETE"), (TODAY, "FAIL")):
        yield _task("zz_publish", day, ["mart.draft"], ["mart.published"], end=end, minute=30)
    for day, sql in ((-1, "SELECT 1 FROM mart.draft"), (TODAY, None)):
        yield _task("mirror", day, ["mart.draft"], ["mart.mirror"], sql=sql)
    yield _task("archive", -1, ["mart.draft"], ["mart.archive"])
    yield _task("archive", TODAY, end="ABORT")
    yield dag_run("sales", -731, [])


def _orders():
    """`amount` goes through `export`, which has no column lineage, to `finance.report`."""
    orders = dataset("shop.public.orders", schema=schema(id="int", amount="numeric"))
    processed = derived("processed/orders", namespace=LAKE, amount="shop.public.orders:amount")
    fed = derived("mart.copies", **dict.fromkeys(FED, "shop.public.orders:amount"))
    code = {own.CODE: {"hash": "1", "file": "/opt/airflow/dags/sales.py", "line": 5}}
    yield _task("load_orders", TODAY, [orders], [processed], job_facets=code)
    yield _task("copy", TODAY, [orders], [fed])
    yield _task("export", TODAY, [dataset("processed/orders", LAKE)], ["finance.export"])
    yield _task("report", TODAY, ["finance.export"], [derived("finance.report", total="sum finance.export:value")])
    for step in range(8):
        yield _task(f"refine_{step}", TODAY, [f"chain.step_{step}"], [f"chain.step_{step + 1}"])


def _hub():
    hub = dataset("core.calendar", schema=schema(*(f"column_{n:03}" for n in range(COLUMNS))))
    yield _task("build_calendar", TODAY, [], [hub])
    for n in range(READERS):
        yield _task(f"read_{n:03}", TODAY, ["core.calendar"], [f"reports.weekly_{n:03}"])
    yield task("payroll", "read_secretly", TODAY, ["core.calendar"], ["payroll.days"], coverage="full")


def _namesakes():
    replica = dataset("prod.sales.accounts", "postgres://replica:5432")
    yield _task("promote", TODAY, ["staging.sales.accounts"], ["prod.sales.accounts"])
    yield _task("replicate", TODAY, ["prod.sales.accounts"], [replica])


def _waste():
    """A job of 90 hours feeds only one whose output nobody reads."""
    start, end = _task("crunch", -5, [], ["scratch.crunched"])
    yield [start, end | {"eventTime": when(-5 + 90 / 24)}]
    yield _task("summarise", TODAY, ["scratch.crunched"], ["scratch.summary"])


def _people():
    people = dataset("crm.people", schema=schema("email", "first_name", "last_name", "phone"))
    yield _task("hash", TODAY, [people], [derived("crm.hashed", digest="hash crm.people:email")])
