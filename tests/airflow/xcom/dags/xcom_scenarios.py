"""Each task asserts on what it pulls, so a task's success means that the value came back exactly."""

import dataclasses
import datetime as dt
from decimal import Decimal

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator, BaseOperatorLink, task

from contrail.airflow.xcom.cleanup import cleanup_dag

AWKWARD_JSON = {"big": 1e22, "zero": -0.0, "nul": "\0", 1: (2,)}


@dataclasses.dataclass
class Total:
    amount: Decimal


def large_dict():
    return {number: {"name": f"item {number}", "pair": (number, None)} for number in range(50_000)}


class JobLink(BaseOperatorLink):
    name = "Job"
    key = "job_page"

    def get_link(self, operator, *, ti_key):
        return "https://jobs.example.com/1"


class Deferring(BaseOperator):
    operator_extra_links = (JobLink(),)

    def execute(self, context):
        context["ti"].xcom_push(JobLink.key, {"job": 1})
        context["ti"].xcom_push("before", {1, 2})
        self.defer(trigger=TimeDeltaTrigger(dt.timedelta(seconds=1)), method_name="resume")

    def resume(self, context, event):
        return context["ti"].xcom_pull(self.task_id, key="before") | {3}


with DAG("scenarios"):

    @task
    def produce():
        return large_dict()

    @task
    def shards():
        return [(1,), (2,), (3,)]

    @task
    def square(shard):
        assert type(shard) is tuple
        return Decimal(shard[0]) ** 2

    @task
    def reduce(squares, ti):
        assert list(squares) == ti.xcom_pull("square") == [1, 4, 9]
        ti.xcom_push("lazy", squares)
        return Total(sum(squares))

    @task(multiple_outputs=True)
    def several():
        return {"day": dt.date(2024, 2, 29), "awkward": AWKWARD_JSON}

    @task(retries=1, retry_delay=dt.timedelta())
    def flaky(ti):
        ti.xcom_push("attempt", ti.try_number)
        assert ti.try_number == 2, "the first try fails on purpose"

    @task
    def consume(large, total, day, awkward, resumed, ti):
        assert large == large_dict()
        assert total == Total(Decimal(14))
        assert ti.xcom_pull("reduce", key="lazy") == [1, 4, 9]
        assert (day, repr(awkward), resumed) == (dt.date(2024, 2, 29), repr(AWKWARD_JSON), {1, 2, 3})

    @task.branch
    def choose():
        return "chosen"

    @task
    def not_chosen():
        raise AssertionError("this branch must never run")

    outputs, resumed = several(), Deferring(task_id="deferring").output
    flaky() >> consume(produce(), reduce(square.expand(shard=shards())), outputs["day"], outputs["awkward"], resumed)
    choose() >> [EmptyOperator(task_id="chosen"), not_chosen()]

cleanup = cleanup_dag(schedule=None, delete=True, min_age=dt.timedelta())
