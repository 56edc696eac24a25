"""What capture needs of Airflow itself, whose names differ between its versions."""

import importlib.metadata
import sys
import traceback
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from airflow import __version__ as airflow_version

from contrail.capture import probe, recorder
from contrail.capture.patching import Function, Observer, ignore, observe, when_imported, wrap
from contrail.support import settings

IS_AIRFLOW_2 = airflow_version.startswith("2.")
ASSET = "dataset" if IS_AIRFLOW_2 else "asset"
"""As the names of Airflow's methods have it."""
ASSET_ARGUMENTS = ("scheme", "uri", *(("dataset_kwargs", "dataset_extra") if IS_AIRFLOW_2 else ("name", "group")))
_MOST_ALIAS_EVENTS = 2_000


def module(on_airflow_2: str, on_airflow_3: str) -> Any:
    return importlib.import_module(on_airflow_2 if IS_AIRFLOW_2 else on_airflow_3)


def stored_task(task_instance: Any) -> Any:
    """The task of a row of Airflow's database, which the API server tells listeners of without it."""
    stored = getattr(getattr(task_instance, "dag_version", None), "serialized_dag", None)
    return _stored_dag(stored).task_dict.get(task_instance.task_id) if stored else None


@lru_cache(maxsize=1)  # one request may set the states of thousands of task instances
def _stored_dag(stored: Any) -> Any:
    return stored.dag


def entry_points(group: str) -> list[Any]:
    """From the list that Airflow made to find its plugins: reading every package's metadata again takes long."""
    for name in ("airflow.sdk._shared.module_loading", "airflow._shared.module_loading", "airflow.utils.entry_points"):
        listing = getattr(sys.modules.get(name), "entry_points_with_dist", None)
        if listing:
            return [entry_point for entry_point, _ in listing(group)]
    return list(importlib.metadata.entry_points(group=group))


def mask_secret(secret: str) -> None:
    module("airflow.utils.log.secrets_masker", "airflow.sdk.log").mask_secret(secret)


def refers_to_asset_by_name(item: Any) -> bool:
    return type(item).__name__ == "AssetNameRef"


def asset_named(name: str) -> Any:
    accessors = importlib.import_module("airflow.sdk.execution_time.context").OutletEventAccessors
    return accessors._get_asset_from_db(name=name)


def is_asset_alias(item: Any) -> bool:
    return type(item).__name__ in ("AssetAlias", "DatasetAlias")


def when_added_to_alias(observer: Observer) -> None:
    """The call's first argument after `self` is the Asset."""
    name = "airflow.utils.context" if IS_AIRFLOW_2 else "airflow.sdk.execution_time.context"
    when_imported(name, lambda context: observe(context.OutletEventAccessor, "add", observer))


def assets_behind(alias: Any, task_instance: Any) -> list[Any]:
    """What each task that feeds an alias added to it in its latest run."""
    events = task_instance.get_template_context()["inlet_events"][alias]
    if hasattr(events, "limit"):
        newest_first = list(events.ascending(False).limit(_MOST_ALIAS_EVENTS))
    else:
        newest_first = list(events[-_MOST_ALIAS_EVENTS:])[::-1]
    latest_runs: dict[tuple[str, str], str] = {}
    assets = []
    for event in newest_first:
        latest_run = latest_runs.setdefault((event.source_dag_id, event.source_task_id), event.source_run_id)
        if event.source_run_id == latest_run:
            assets.append(getattr(event, ASSET))
    return assets


def connection(conn_id: str) -> Any:
    return module("airflow.hooks.base", "airflow.sdk").BaseHook.get_connection(conn_id)


def resuming_method(task_instance: Any) -> str | None:
    """None unless the task resumes after a deferral."""
    return getattr(_details(task_instance), "next_method", None)


def run_conf(task_instance: Any) -> dict[str, Any]:
    dag_run = getattr(_details(task_instance), "dag_run", None)
    return dict(getattr(dag_run, "conf", None) or {})


def _details(task_instance: Any) -> Any:
    """Airflow 3 keeps apart what its API server said of a task instance."""
    return getattr(task_instance, "_ti_context_from_server", task_instance)


def check_private_names() -> None:
    """Without these details, a task that was deferred would pass for one that was seen in full."""
    if not IS_AIRFLOW_2:
        details = "airflow.sdk.execution_time.task_runner:RuntimeTaskInstance._ti_context_from_server"
        probe.attach(probe.Probe(reads=[details]))


def before_switching_user(prepare: Callable[[str], None]) -> None:
    """Call `prepare` with a task's `run_as_user`, in the process that is about to hand the task to sudo."""

    def tell(user: str | None) -> None:
        with recorder.contained("preparing for run_as_user"):
            if user:
                prepare(user)

    def on_airflow_2(run_command: Function) -> Function:
        def run_prepared(runner: Any, *args: Any, **kwargs: Any) -> Any:
            tell(runner.run_as_user)
            return run_command(runner, *args, **kwargs)

        return run_prepared

    def on_airflow_3(parse: Function) -> Function:
        def parse_and_prepare(*args: Any, **kwargs: Any) -> Any:
            task_instance = parse(*args, **kwargs)
            tell(getattr(task_instance.task, "run_as_user", None) or settings.setting("default_impersonation", "core"))
            return task_instance

        return parse_and_prepare

    if IS_AIRFLOW_2:
        runners = "airflow.task.task_runner.base_task_runner"
        when_imported(runners, lambda found: wrap(found.BaseTaskRunner, "run_command", on_airflow_2))
    else:
        when_imported("airflow.sdk.execution_time.task_runner", lambda found: wrap(found, "parse", on_airflow_3))


def runs_a_task(component: object) -> bool:
    return type(component).__name__ in ("TaskRunnerMarker", "TaskCommandMarker")


def is_starting_the_scheduler() -> bool:
    """A job tells listeners of its start before it has a type, so only the command that makes it can tell."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(name.endswith(".scheduler_command") for name in callers)


def hide_airflows_database() -> None:
    """A task's process talks to it on Airflow 2, and under `airflow dags test`."""

    def is_airflows(engine: Any) -> bool:
        own = (vars(sys.modules["airflow.settings"]).get(name) for name in ("engine", "async_engine"))
        return any(engine is getattr(each, "sync_engine", each) for each in own)

    def unwatched(connect: Function) -> Function:
        def connect_unwatched(engine: Any, *args: Any, **kwargs: Any) -> Any:
            with recorder.paused(recorder.is_paused() or is_airflows(engine)):
                return connect(engine, *args, **kwargs)

        return connect_unwatched

    when_imported("sqlalchemy", lambda sqlalchemy: wrap(sqlalchemy.engine.Engine, "raw_connection", unwatched))


def when_hooks_report(attach: Callable[[Any], None]) -> None:
    def attach_if_defined(found: Any) -> None:
        if "HookLineageCollector" in vars(found):
            attach(found)

    when_imported("airflow.sdk.lineage", attach_if_defined)
    when_imported("airflow.lineage.hook", attach_if_defined)


def hooks_asset(collector: Any, details: dict[str, Any]) -> Any:
    """From the arguments with which a hook reported it."""
    if IS_AIRFLOW_2:
        return collector.create_dataset(**dict.fromkeys(ASSET_ARGUMENTS) | details)
    return collector.create_asset(**details)


def hide_virtualenv_building() -> None:
    def attach(python: Any) -> None:
        for name in ("_prepare_venv", "_ensure_venv_cache_exists"):
            observe(python.PythonVirtualenvOperator, name, ignore, within=recorder.paused)

    when_imported("airflow.providers.standard.operators.python", attach)
    if IS_AIRFLOW_2:
        when_imported("airflow.operators.python", attach)
