"""All the tests, and the coverage of the tasks."""

from collections.abc import Iterator
from functools import partial

from contrail.answers.questions.coverage import TaskCoverage, coverage
from contrail.client import backend
from contrail.client.typed import ask
from contrail.doctor.alerts import alerts
from contrail.doctor.containers import unwatched_containers
from contrail.doctor.inside_airflow import Diagnosis
from contrail.doctor.mistyped import mistyped_settings
from contrail.doctor.packages import s3_stack
from contrail.doctor.probes import probe_hooks
from contrail.doctor.results import Result, Test, cause, run
from contrail.doctor.server import server
from contrail.doctor.spool import spool
from contrail.doctor.visibility import visibility
from contrail.doctor.xcom import xcom_settings
from contrail.support import settings
from contrail.support.errors import ContrailError


class Checkup:
    def __init__(self, store: str | None, seconds: float) -> None:
        self._store, self._diagnosis = store, Diagnosis(seconds)
        self._seconds = seconds
        self._server_is_down = False
        self.coverage: list[TaskCoverage] | None = None
        """Known once the results have been read, if the store could be."""

    def results(self) -> Iterator[tuple[str, Result]]:
        settings.setting("url")  # An airflow.cfg that cannot be read would fail every test alike.
        yield from self._diagnosis.results()
        for name, test in self._own_tests():
            for result in run(test):
                self._server_is_down |= name == "server" and result.status == "problem"
                yield name, result

    def _own_tests(self) -> list[tuple[str, Test]]:
        executor = self._diagnosis.remote_executor
        return [
            ("settings", mistyped_settings),
            ("xcom", partial(xcom_settings, executor)),
            ("packages", s3_stack),
            ("probes", partial(probe_hooks, self._seconds)),
            ("server", server),
            ("spool", spool),  # before the store is opened, which drains it
            ("store", partial(visibility, executor)),
            ("store", self._read_store),
            ("alerts", lambda: [] if self.coverage is None else alerts(self._store)),
            ("containers", lambda: unwatched_containers(self.coverage or [])),
        ]

    def _read_store(self) -> Iterator[Result]:
        url = backend.store_url(self._store)
        is_server = backend.is_server(url)
        if is_server and url == settings.setting("url") and self._server_is_down:
            return
        try:
            with backend.connect(self._store) as opened:
                self.coverage = ask(opened, coverage)["tasks"]
        except ContrailError as error:
            message = f"The store cannot be read, here or by Airflow's API server with these settings: {cause(error)}"
            if is_server:
                remedy = (
                    "Tasks need only an ingest token. Give the API server and commands a read one, as CONTRAIL_TOKEN."
                )
                yield Result("warning", message, remedy)
            else:
                yield Result("problem", message, "Correct [contrail] store, or let Airflow's user open it.")
