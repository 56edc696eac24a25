"""The task that this process is running, from the provider's START event to its last one."""

import functools
import os
import tempfile
from dataclasses import dataclass, field
from typing import Any

from contrail.airflow import programs
from contrail.airflow.compat import provider, runtime
from contrail.airflow.events import running_tasks
from contrail.airflow.task import code, concealed, hooks, xcom_lineage
from contrail.capture import probes, recording
from contrail.capture.observation import Observation
from contrail.capture.recorder import guarded
from contrail.capture.report import RunLineage
from contrail.model.facets import Json
from contrail.support import settings
from contrail.support.time_limit import within

DESCRIBE_SECONDS = 2
FINISH_SECONDS = 60


@dataclass
class TaskRun:
    task_instance: Any
    policy: provider.Policy
    pid: int = field(default_factory=os.getpid)
    record: running_tasks.RunningTask | None = None
    code: Json | None = None
    observation: Observation | None = None
    is_recording: bool = False
    report: RunLineage | None = None
    """What the provider's next event for this task is to carry."""

    @property
    def job_name(self) -> str:
        return f"{self.task_instance.dag_id}.{self.task_instance.task_id}"


current: TaskRun | None = None


@functools.cache
def prepare() -> None:
    """Attach to this process, which is going to run tasks."""
    probes.install()
    programs.attach()
    xcom_lineage.attach()
    runtime.when_hooks_report(hooks.attach)
    runtime.hide_airflows_database()
    runtime.hide_virtualenv_building()


def open(task_instance: Any, *, muted: bool) -> None:
    global current
    if current:
        close()
    current = TaskRun(task_instance, provider.Policy(emit=False) if muted else provider.task_policy(task_instance.task))
    if current.policy.emit:
        with guarded("reading a task's code"):
            current.code = within(DESCRIBE_SECONDS, lambda: code.describe(task_instance.task))
        current.record = running_tasks.RunningTask()


def start() -> None:
    if current is None or not (current.policy.emit and current.policy.extract):
        return
    current.observation = Observation(gaps=["Contrail failed to record the task"])  # until it has done so
    prepare()
    ledger = recording.start(_airflows_own_files())
    current.is_recording = True
    if runtime.resumes_after_deferral(current.task_instance):
        ledger.gap("was deferred, and its trigger ran elsewhere")
    hooks.begin(listening=current.policy.hook_lineage)
    xcom_lineage.begin(ledger, current.task_instance.task)
    programs.begin(current.task_instance)


def stop(task_instance: Any, error: object = None) -> None:
    if current and current.is_recording and task_instance.task_id == current.task_instance.task_id:
        programs.end()
        current.is_recording = False
        current.observation = recording.stop(FINISH_SECONDS)
    if isinstance(error, BaseException):
        concealed.add_parameters(getattr(task_instance, "task", None))
        concealed.add_error(error)


def suspend() -> tuple[TaskRun, RunLineage] | None:
    """What a task has done before it is deferred or rescheduled, which the provider sends no event for."""
    if current is None or not current.is_recording:
        return None
    stop(current.task_instance)
    seen = current.observation
    return (current, RunLineage(seen)) if seen and (seen.inputs or seen.outputs or seen.declared) else None


def close() -> None:
    global current
    programs.end()
    ending, current = current, None
    concealed.values.clear()
    xcom_lineage.end()
    if ending and ending.record:
        ending.record.remove()
    if ending and ending.is_recording:
        recording.stop(FINISH_SECONDS)


def _airflows_own_files() -> list[str]:
    home = settings.airflow_home()
    database = settings.setting("sql_alchemy_conn", "database") or ""
    return [
        settings.setting("base_log_folder", "logging") or str(home / "logs"),
        database.removeprefix("sqlite:///") if database.startswith("sqlite:") else str(home / "airflow.db"),
        *(str(home / name) for name in ("contrail", "simple_auth_manager_passwords.json.generated")),
        os.path.join(tempfile.gettempdir(), "airflow", "dag_bundles", "_tracking"),
    ]
