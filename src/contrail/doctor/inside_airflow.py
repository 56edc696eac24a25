"""Run the tests that import Airflow in a child process, which may fail or hang without taking the report along."""

import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from contrail.doctor.connections import named_in_dags
from contrail.doctor.results import Result, cause
from contrail.model.facets import Json
from contrail.support.errors import ContrailError


class Diagnosis:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.remote_executor: str | None = None
        """Known once the results have been read."""

    def results(self) -> Iterator[tuple[str, Result]]:
        if importlib.util.find_spec("airflow") is None:
            remedy = "Run this where Airflow runs, or install airflow-contrail[airflow]."
            yield "airflow", Result("problem", "Airflow is not installed in this Python environment.", remedy)
            return
        lines, failure = self._run_child()
        running: str | None = "airflow"
        for line in lines:
            self.remote_executor = line.get("remote_executor", self.remote_executor)
            running = line.get("running", running)
            if running and "result" in line:
                yield running, Result(*line["result"])
        if running:
            yield running, failure

    def _run_child(self) -> tuple[list[Json], Result]:
        """The child's replies, and the result of a test that it began and did not end."""
        command = [sys.executable, "-m", "contrail.airflow.diagnosis"]
        request = json.dumps(named_in_dags()).encode()
        # Files, since a pipe stays open for as long as anything that a plugin started lives.
        with tempfile.TemporaryFile() as replies, tempfile.TemporaryFile() as log:
            try:
                subprocess.run(command, input=request, stdout=replies, stderr=log, timeout=self._seconds)
            except subprocess.TimeoutExpired:
                message = f"This test had not ended after {self._seconds:g} seconds."
                remedy = "See that what it reaches out to answers, or allow more time with --timeout."
            else:
                log.seek(0)
                last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                message = f"Airflow failed: {cause(ContrailError(last_line))}"
                remedy = "`airflow info` shows more."
            replies.seek(0)
            lines = [json.loads(line) for line in replies if line.endswith(b"\n")]
        return lines, Result("problem", message, remedy)
