"""The events of DAG runs as Airflow's provider sends them, at given times."""

from datetime import timedelta

from tests.support.events import dataset, event, run_id

MINUTE = timedelta(minutes=1)


def cron(expression, zone="UTC"):
    return {"expression": expression, "timezone": zone, "interval": 0.0, "run_immediately": False}


def on_assets(*uris, kind="asset_all"):
    objects = [{"__type": "asset", "uri": uri, "name": uri, "group": "asset", "extra": {}} for uri in uris]
    return {"asset_condition": {"__type": kind, "objects": objects}}


def counted(name, rows, **facets):
    return dataset(name, own_facets={"outputStatistics": {"rowCount": rows}}, **facets)


class DagRun:
    """Its tasks run one after another. `at` is where its clock stands."""

    def __init__(self, dag, at, timetable, namespace="etl"):
        self.dag, self.at, self.namespace = dag, at, namespace
        self.id = run_id(namespace, dag, at)
        self.info = {"dag_id": dag, "timetable": timetable}
        self.events = []
        self._last_task = None
        self._dag_event("START")

    def task(self, name, inputs=(), outputs=(), *, ends=("COMPLETE",), retries=0, minutes=2, pause=5, **options):
        """One try for each of `ends`, where None is no end. `pause` is the minutes between tries."""
        fields = {
            "task_id": name,
            "retries": retries,
            "upstream_task_ids": str([self._last_task] * bool(self._last_task)),
        }
        if "outlet" in options:
            fields["outlets"] = str([{"uri": options["outlet"], "extra": {}}])
        first_try = options.get("first_try", 1)
        for number, end in enumerate(ends, first_try):
            self.at += MINUTE * (pause if number > first_try else 0.1)
            instance = {"try_number": number, "log_url": f"http://airflow/dags/{self.dag}/{name}?try_number={number}"}
            facets = {
                "parent": {"run": {"runId": self.id}, "job": {"namespace": self.namespace, "name": self.dag}},
                "airflow": {"dag": self.info, "task": fields, "taskInstance": instance},
            }
            identity = run_id(self.id, name, number)
            self._event("START", f"{self.dag}.{name}", identity, run_facets=facets)
            if end:
                self.at += MINUTE * minutes
                written = outputs if end == "COMPLETE" else ()
                code = {"contrail_code": {"hash": options.get("code", "1")}}
                self._event(end, f"{self.dag}.{name}", identity, inputs, written, run_facets=facets, job_facets=code)
        self._last_task = name
        return self

    def end(self, kind="COMPLETE"):
        self.at += MINUTE * 0.1
        self._dag_event(kind)
        return self.events

    def _dag_event(self, kind):
        job_facets = {"jobType": {"integration": "AIRFLOW", "jobType": "DAG", "processingType": "BATCH"}}
        run_facets = {"airflowDagRun": {"dag": self.info, "dagRun": {"run_type": "scheduled"}}}
        self._event(kind, self.dag, self.id, job_facets=job_facets, run_facets=run_facets)

    def _event(self, kind, job, identity, *datasets, **facets):
        self.events.append(
            event(kind, job, self.at.isoformat(), identity, *datasets, namespace=self.namespace, **facets)
        )
