"""What one look at the store has found, and what its checks share."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from contrail.answers import run_facts
from contrail.answers.executions import Execution, executions_of
from contrail.answers.job_steps import JobSteps
from contrail.answers.nodes import Nodes
from contrail.model.times import DAY, MINUTE
from contrail.store.database.db import Db
from contrail.store.read import history
from contrail.store.read.graph import Graph
from contrail.store.read.incidents import Record, Symptom
from contrail.store.read.rows import JobRow, RunRow

FORGOTTEN_AFTER = 45 * DAY
"""What has not run for so long, while other jobs did, is taken to be retired."""
CLOCK_TOLERANCE = 5 * MINUTE


class Findings:
    def __init__(self, db: Db, at: int, recorded: Sequence[Record]) -> None:
        """`recorded` are the incidents that were open at the last round."""
        self.db = db
        self.at = at
        self.known = {symptom.key: symptom for record in recorded for symptom in record.symptoms}
        self.known_by_job: dict[int | None, list[Symptom]] = defaultdict(list)
        for symptom in self.known.values():
            self.known_by_job[symptom.job_id].append(symptom)
        self.nodes = Nodes(db)
        self.graph = Graph(db)
        self.steps = JobSteps(self.graph, self.nodes)
        self.symptoms: dict[int, Symptom] = {}
        self.examined: set[int] = set()
        self.troubled: set[int] = set()
        self.suspects: set[int] = set()
        self.next_checks: dict[int, int] = {}
        self._executions: dict[int, list[Execution]] = {}

    @functools.cached_property
    def last_heard(self) -> int | None:
        return history.last_heard(self.db)

    @functools.cached_property
    def first_heard(self) -> int | None:
        return history.first_heard(self.db)

    def add(self, symptom: Symptom) -> None:
        self.troubled.add(symptom.job_id or symptom.subject_id)
        known = self.known.get(symptom.key)
        if known:
            symptom = replace(symptom, since=min(known.since, symptom.since))
        self.symptoms.setdefault(symptom.key, symptom)

    def is_past(self, deadline: int, subject_id: int) -> bool:
        """If the deadline is still to come, the subject is checked again then."""
        if deadline > self.at:
            self.check_again(subject_id, deadline)
        return deadline <= self.at

    def check_again(self, subject_id: int, at: int) -> None:
        self.next_checks[subject_id] = min(at, self.next_checks.get(subject_id, at))

    def suspect(self, subject_id: int, until: int) -> None:
        """Have it checked again whenever users state something, up to a time."""
        if not self.is_past(until, subject_id):
            self.suspects.add(subject_id)

    def is_forgotten(self, at: int) -> bool:
        return at < (self.last_heard or at) - FORGOTTEN_AFTER

    def executions(self, job: JobRow) -> list[Execution]:
        if job.id not in self._executions:
            self._executions[job.id] = executions_of(self.db, job.id, self.at + CLOCK_TOLERANCE)
        return self._executions[job.id]

    def detail(self, run: RunRow) -> history.RunDetail:
        return self.nodes.details([run])[0]

    def log_url(self, run: RunRow | None) -> str | None:
        return run_facts.log_url(self.detail(run)) if run else None


def is_dag(job: JobRow) -> bool:
    return job.type == "DAG"


def is_started_by_a_task(job: JobRow) -> bool:
    """As a Spark or dbt job is. Its task tells whether its failure or its absence matters."""
    return bool(job.dag_id and job.parent_id) and not job.task_id and not is_dag(job)
