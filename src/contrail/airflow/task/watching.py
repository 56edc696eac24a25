"""Start and stop recording the task that this process runs."""

import functools
import os
import tempfile
from typing import Any

from contrail.airflow import programs
from contrail.airflow.compat import provider, runtime, supervisor
from contrail.airflow.events.running_tasks import RunningTask
from contrail.airflow.task import code, concealed, containers, declared, hooks, task_run, transport, xcom_lineage
from contrail.capture import patching, probes, process, reports
from contrail.capture.import_reads import ImportReads
from contrail.capture.observation import Observation
from contrail.capture.probes.storage import descriptors
from contrail.capture.recorder import contained
from contrail.model.gaps import Gap
from contrail.support import settings

DESCRIBE_SECONDS = 2
FINISH_SECONDS = 60

_import_reads = ImportReads()


@functools.cache
def prepare() -> None:
    """Attach to this process, which is going to run tasks."""
    probes.install()
    programs.attach()
    containers.attach()
    xcom_lineage.attach()
    concealed.attach()
    declared.attach()
    runtime.when_hooks_report(hooks.attach)
    patching.when_imported("airflow.providers.common.sql.hooks.sql", hooks.watch_connections)
    runtime.check_private_names()
    runtime.hide_airflows_database()
    runtime.hide_virtualenv_building()


def watch_dag_import() -> None:
    descriptors.leave_to_host()
    _import_reads.listen(_airflows_own_files())


def open_run(task_instance: Any, *, muted: bool) -> None:
    """Gather what the task's first event needs."""
    _import_reads.stop()
    run = task_run.current
    run.policy = provider.Policy(emit=False) if muted else provider.task_policy(task_instance.task)
    run.task_instance = task_instance
    run.pid = os.getpid()  # the object may have been made before this process was forked
    if not run.policy.emit:
        return
    with contained("reading a task's code"):
        run.code = supervisor.within(DESCRIBE_SECONDS, lambda: code.describe(run.task))
    run.record = RunningTask()


def start() -> None:
    run = task_run.current
    if run.task_instance is None or not run.policy.emit or not run.policy.extract:
        return
    run.observation = Observation(gaps=[Gap("Contrail failed to record the task")])  # until it has done so
    prepare()
    recording = process.start(_airflows_own_files(), run.task)
    run.is_recording = True
    resuming_method = runtime.resuming_method(run.task_instance)
    if resuming_method and not containers.pods.has_only_waited(run.task, resuming_method):
        recording.gap("was deferred, and its trigger ran elsewhere", "elsewhere")
    recording.add(reports.Settings(code.written_templates(run.task)))
    for folder in _code_folders(run.task):
        recording.add(reports.CodeFolder(folder))
    function = code.function_of(getattr(run.task, "python_callable", None))
    _import_reads.report(recording, [function, type(run.task)], code.written_templates(run.task))
    concealed.report_entries(recording, run.task)
    concealed.report_names(recording, run.task_instance)
    concealed.report_early_connections(recording)
    xcom_lineage.report_early_pulls(recording)
    programs.begin(run.task_instance, spool_only=transport.ContrailTransport)


def stop(task_instance: Any, error: object = None) -> None:
    run = task_run.current
    if run.is_recording:
        programs.end()
        run.is_recording = False
        run.observation = process.stop(FINISH_SECONDS)
    if isinstance(error, BaseException):
        concealed.add_parameters(getattr(task_instance, "task", None))
        concealed.add_error(error)


def seen_before_callbacks() -> Observation | None:
    """A callback's work belongs to the task, so with one the recording goes on."""
    run = task_run.current
    if not run.is_recording:
        return None
    if run.task.on_success_callback:
        return process.so_far(FINISH_SECONDS)
    stop(run.task_instance)
    return run.observation


def close_run() -> None:
    programs.end()
    run = task_run.current
    task_run.current = task_run.TaskRun()
    if run.record:
        run.record.remove()
    if run.is_recording:
        process.stop(FINISH_SECONDS)


def _code_folders(task: Any) -> list[str]:
    home = settings.airflow_home()
    folders = [
        settings.setting("dags_folder", "core") or home / "dags",
        settings.setting("plugins_folder", "core") or home / "plugins",
        *(task.dag.template_searchpath or ()),
    ]
    return [os.path.abspath(folder) for folder in folders]


def _airflows_own_files() -> list[str]:
    home = settings.airflow_home()
    database = settings.setting("sql_alchemy_conn", "database") or ""
    return [
        settings.setting("base_log_folder", "logging") or str(home / "logs"),
        database.removeprefix("sqlite:///") if database.startswith("sqlite:") else str(home / "airflow.db"),
        str(home / "contrail"),
        str(home / "simple_auth_manager_passwords.json.generated"),
        os.path.join(tempfile.gettempdir(), "airflow", "dag_bundles", "_tracking"),
    ]
