"""All that this process knows about the task that it is running."""

import math
import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from contrail.airflow.compat import provider
from contrail.airflow.events.running_tasks import RunningTask
from contrail.capture.observation import Observation
from contrail.capture.run_lineage import RunLineage
from contrail.capture.source import Fingerprint
from contrail.model.facets import Json
from contrail.privacy.decisions import Decisions

MAX_EARLY_PULLS = 1_000


@dataclass
class TaskRun:
    task_instance: Any = None
    """None until Airflow says that a task runs. Its templates are rendered before that, and may fail or pull XComs."""
    policy: provider.Policy = field(default_factory=provider.Policy)
    pid: int = field(default_factory=os.getpid)
    record: RunningTask | None = None
    code: Fingerprint | None = None
    is_recording: bool = False
    observation: Observation | None = None
    lineage: RunLineage | None = None
    """What the provider's next event for this task is to carry."""
    deadline: float = math.inf
    """When, by the monotonic clock, the last event must stop spending time on details."""
    concealed: set[str] = field(default_factory=set)
    """The values that the task's errors may quote."""
    decisions: Decisions = field(default_factory=Decisions)
    """For the events before its end. Those of the end are fetched then, since writers may run meanwhile."""
    errors: list[BaseException] = field(default_factory=list)
    """Those of the task and of its extractors, whose code tells their wording from their values."""
    early_pulls: deque[Callable[[Any], None]] = field(default_factory=lambda: deque(maxlen=MAX_EARLY_PULLS))
    """XComs that were read before the recording began."""
    early_connections: dict[str, Any] = field(default_factory=dict)
    """Those that its templates fetched before the recording began, by their ids."""
    hook_watches: dict[object, Any] = field(default_factory=dict)
    """For each database that only a hook reports on, what analyses its statements."""
    looked_up: dict[str, list[Any] | Exception] = field(default_factory=dict)
    """By the `repr` of a declaration that took a request: the datasets that it names, or the request's error."""
    added_to_aliases: list[Any] = field(default_factory=list)
    is_skipped: bool = False
    announced_outputs: list[Json] = field(default_factory=list)
    """Those that were stated at the start. They wait for the last event, since the task may yet skip itself."""

    @property
    def task(self) -> Any:
        return self.task_instance and self.task_instance.task

    @property
    def job_name(self) -> str | None:
        if self.task_instance is None:
            return None
        return f"{self.task_instance.dag_id}.{self.task_instance.task_id}"

    def owns(self, event: Json) -> bool:
        return self.job_name is not None and event.get("job", {}).get("name") == self.job_name


current = TaskRun()
"""Replaced as a whole when a task ends, since `airflow dags test` runs many in one process."""
