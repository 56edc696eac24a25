"""Every private name of Airflow and of its OpenLineage provider that lineage capture relies on."""

import importlib.metadata
import inspect
import json
import os
import pkgutil
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import Any, NamedTuple

from airflow import __version__ as airflow_version
from airflow.providers.openlineage import conf as provider_settings

from contrail.capture import recorder
from contrail.capture.patching import Function, surround, when_imported, wrap
from contrail.model.lineage import DatasetId

IS_AIRFLOW_2 = airflow_version.startswith("2.")
_PROVIDER = "airflow.providers.openlineage"

SEAMS = {
    "client": "plugins.adapter:OpenLineageAdapter.get_or_create_openlineage_client",
    "extraction": "extractors:ExtractorManager.extract_metadata",
    "task events": "plugins.listener:OpenLineageListener._execute",
    "other events": "plugins.listener:OpenLineageListener.submit_callable",
    "secrets": "plugins.adapter:_secrets_masker",
}
_SETTINGS_OF_EACH_EVENT = (
    *("namespace", "execution_timeout", "execute_in_thread", "debug_mode", "include_full_task_info"),
    *("emission_policy", "selective_enable", "disabled_operators", "is_source_enabled"),
    *("custom_extractors", "custom_run_facets", "config_conn_id"),
)

muted = ContextVar("contrail_muted", default=False)
"""While this is set, the provider's listener sends nothing."""


class Policy(NamedTuple):
    emit: bool = True
    extract: bool = True
    hook_lineage: bool = True
    source_code: bool = True


def _provider(module: str) -> Any:
    return importlib.import_module(f"{_PROVIDER}.{module}")


def _owner(seam: str) -> tuple[Any, str]:
    """The provider's class or module that has this seam, or None where it has moved, and the seam's own name."""
    module, _, path = SEAMS[seam].partition(":")
    owner_name, _, name = path.rpartition(".")
    try:
        owner = pkgutil.resolve_name(f"{_PROVIDER}.{module}:{owner_name}")
    except (ImportError, AttributeError):
        return None, name
    return owner if hasattr(owner, name) else None, name


def has(seam: str) -> bool:
    return _owner(seam)[0] is not None


def missing() -> list[str]:
    """The private names that this version of the provider no longer has. Capture then uses its public ones."""
    return [path.replace(":", ".") for seam, path in SEAMS.items() if not has(seam)]


def provider_listener() -> Any:
    return _provider("plugins.listener").get_openlineage_listener()


def job_namespace() -> str:
    return str(provider_settings.namespace())


def event_timeout() -> int:
    """How many seconds the provider gives the process that makes a task's event."""
    return int(provider_settings.execution_timeout())


def read_settings_ahead() -> None:
    """The provider keeps each setting once it is read, so this spares every fork of this process the reading."""
    for name in _SETTINGS_OF_EACH_EVENT:
        getattr(provider_settings, name, lambda: None)()


def provider_has_transport() -> bool:
    return not getattr(provider_settings.is_disabled, "was_disabled", None) and not provider_settings.is_disabled()


def switch_provider_on() -> None:
    """With no transport the provider turns itself off, and its plugin may have been loaded that way already."""

    def is_disabled() -> bool:
        return False

    is_disabled.was_disabled = True  # type: ignore[attr-defined]
    provider_settings.is_disabled = is_disabled
    if module := sys.modules.get(f"{_PROVIDER}.plugins.openlineage"):
        registered = module.OpenLineageProviderPlugin
        reloaded = importlib.reload(module).OpenLineageProviderPlugin
        for name in ("listeners", "macros", "hook_lineage_readers"):
            setattr(registered, name, getattr(reloaded, name))
        module.OpenLineageProviderPlugin = registered  # type: ignore[attr-defined]


def replace_client(make_client: Callable[[Callable[[], Any]], Any]) -> None:
    """`make_client` gets the provider's own way to make one."""

    def replacing(create: Function) -> Function:
        def create_once(adapter: Any) -> Any:
            if not getattr(adapter._client, "serves_contrail", False):
                adapter._client = make_client(partial(create, adapter))
                adapter._client.serves_contrail = True
            return adapter._client

        return create_once

    wrap(*_owner("client"), replacing)


def configure_transport(class_path: str) -> None:
    """The public way to the events: a transport of ours, which is handed the user's own settings."""
    users = provider_settings.transport()
    if users.get("type") != class_path:  # a child process inherits the setting
        own = {"type": class_path, "users": users if provider_has_transport() else None}
        os.environ["AIRFLOW__OPENLINEAGE__TRANSPORT"] = json.dumps(own)
        getattr(provider_settings.transport, "cache_clear", lambda: None)()


def replace_extraction(extract: Callable[[Any, str], None]) -> None:
    """`extract` gets the extractor manager and the task's state, and the provider gets no datasets."""

    def replacing(original: Function) -> Function:
        def extract_metadata(manager: Any, *args: Any, **kwargs: Any) -> Any:
            state = kwargs.get("task_instance_state")
            extract(manager, getattr(state, "value", "running"))
            return _provider("extractors").OperatorLineage()

        return extract_metadata

    wrap(*_owner("extraction"), replacing)


def allow_muting(prepare_process: Callable[[], object]) -> None:
    """The provider sends a task's events from a fork, and all others from a pool, whose processes may start afresh."""

    def unless_muted(execute: Function) -> Function:
        return lambda *args, **kwargs: None if muted.get() else execute(*args, **kwargs)

    def preparing(submit: Function) -> Function:
        def submit_prepared(listener: Any, function: Function, *args: Any, **kwargs: Any) -> Any:
            return submit(listener, partial(_run_prepared, prepare_process, function), *args, **kwargs)

        return unless_muted(submit_prepared)

    wrap(*_owner("task events"), unless_muted)
    wrap(*_owner("other events"), preparing)


def offer_starts(send_here: Callable[[Any, Function], bool]) -> None:
    """`send_here` gets the extractor manager and what sends a START event. If it declines, the provider forks."""

    def offering(execute: Function) -> Function:
        def execute_unless_sent(listener: Any, send: Function, name: str, *args: Any, **kwargs: Any) -> Any:
            if name != "on_running" or not send_here(listener.extractor_manager, send):
                return execute(listener, send, name, *args, **kwargs)
            listener.adapter._client = None  # a later fork must not share its connections
            return None

        return execute_unless_sent

    wrap(*_owner("task events"), offering)


def finish_requests_in_forks() -> None:
    """A fork shares its task's line to the supervisor, so the task would get the answer to a request left open."""

    def finishing(execute: Function) -> Function:
        def execute_finishing(listener: Any, send: Function, *args: Any, **kwargs: Any) -> Any:
            return execute(listener, partial(_send_and_finish, send, os.getpid()), *args, **kwargs)

        return execute_finishing

    wrap(*_owner("task events"), finishing)


def _send_and_finish(send: Function, task_pid: int) -> None:
    try:
        send()
    finally:
        line = getattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS", None)
        lock = getattr(line, "_thread_lock", None)
        if lock and os.getpid() != task_pid and threading.active_count() > 1:
            lock.acquire(timeout=event_timeout())  # and kept, so that no further request starts


def before_pausing(finish: Callable[[], None]) -> None:
    """Call `finish` before Airflow hears that a task is deferred or rescheduled.

    Airflow fails a task that is due again while its process still runs, so the time must not be spent afterwards.
    """

    def finishing(send: Function) -> Function:
        def send_finished(line: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
            if type(msg).__name__ in ("DeferTask", "RescheduleTask", "AwaitInputTask"):
                started = time.monotonic()
                finish()
                if isinstance(getattr(msg, "reschedule_date", None), datetime):
                    msg.reschedule_date += timedelta(seconds=time.monotonic() - started)
            return send(line, msg, *args, **kwargs)

        return send_finished

    when_imported(
        "airflow.sdk.execution_time.comms", lambda comms: wrap(getattr(comms, "CommsDecoder", None), "send", finishing)
    )


def describes_users_objects() -> bool:
    return bool(provider_settings.custom_run_facets() or provider_settings.include_full_task_info())


def transport_settings() -> dict[str, Any] | None:
    """Those of the user's transport, or None where a file or a connection has a say in them."""
    is_elsewhere = provider_settings.config_path() or getattr(provider_settings, "config_conn_id", str)()
    return None if is_elsewhere else dict(provider_settings.transport())


def is_providers(extractor_class: type) -> bool:
    return extractor_class.__module__.startswith(f"{_PROVIDER}.")


def reads_python_source(extractor_class: type) -> bool:
    return is_providers(extractor_class) and extractor_class.__name__ == "PythonExtractor"


def _run_prepared(prepare_process: Callable[[], object], function: Function, /, *args: Any, **kwargs: Any) -> Any:
    prepare_process()
    return function(*args, **kwargs)


def task_policy(task: Any) -> Policy:
    """What the provider's own switches say of a task."""
    if policies := sys.modules.get(f"{_PROVIDER}.utils.emission_policy"):
        controls = policies.resolve_task_emission_policy(operator=task, dag_id=task.dag_id, task_id=task.task_id)
        return Policy(
            controls.emit, controls.extract_operator_metadata, controls.hook_lineage, controls.include_source_code
        )
    utils = _provider("utils.utils")
    emit = utils.is_selective_lineage_enabled(task) and not utils.is_operator_disabled(task)
    return Policy(emit, source_code=provider_settings.is_source_enabled())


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
        if listing := getattr(sys.modules.get(name), "entry_points_with_dist", None):
            return [entry_point for entry_point, _ in listing(group)]
    return list(importlib.metadata.entry_points(group=group))


def secret_patterns() -> Collection[str]:
    """The secrets that Airflow knows by now. The provider's redactor has only those from before the task ran."""
    owner, name = _owner("secrets")
    return set(getattr(owner, name)().patterns) if owner else ()


def run_identity(task_instance: Any) -> tuple[str, str]:
    """The OpenLineage job name and run id of a task instance."""
    macros = _provider("plugins.macros")
    return macros.lineage_job_name(task_instance), macros.lineage_run_id(task_instance)


def parent_facet(task_instance: Any) -> dict[str, Any]:
    """A task instance's run and the root of its family, as the run of a program that it starts names them."""
    macros, (name, run_id) = _provider("plugins.macros"), run_identity(task_instance)
    task = {"run": {"runId": run_id}, "job": {"namespace": job_namespace(), "name": name}}
    root_namespace = getattr(macros, "lineage_root_job_namespace", lambda _: job_namespace())(task_instance)
    root_job = {"namespace": root_namespace, "name": macros.lineage_root_job_name(task_instance)}
    return task | {"root": {"run": {"runId": macros.lineage_root_run_id(task_instance)}, "job": root_job}}


def new_client() -> Any:
    """A client beside the provider's own, which must stay unmade until the fork that sends the task's last event."""
    if has("client"):
        return _provider("plugins.adapter").OpenLineageAdapter().get_or_create_openlineage_client()
    from openlineage.client import OpenLineageClient

    return OpenLineageClient(config={"transport": provider_settings.transport()})


def mask_secret(secret: str) -> None:
    importlib.import_module("airflow.utils.log.secrets_masker" if IS_AIRFLOW_2 else "airflow.sdk.log").mask_secret(
        secret
    )


def assets_added_at_run_time(task_instance: Any) -> list[Any]:
    find = getattr(_provider("utils.utils"), "get_runtime_outlet_assets", None)
    return [asset for asset, _ in find(task_instance)] if find else []


def refers_to_asset_by_name(item: Any) -> bool:
    return type(item).__name__ == "AssetNameRef"


def asset_named(name: str) -> Any:
    accessors = importlib.import_module("airflow.sdk.execution_time.context").OutletEventAccessors
    return accessors._get_asset_from_db(name=name)


def unknown_operator_facets(task: Any) -> dict[str, Any]:
    return dict(_provider("utils.utils").get_unknown_source_attribute_run_facet(task=task))


def convert_to_dataset(item: Any) -> Any:
    return provider_listener().extractor_manager.convert_to_ol_dataset(item)


def translate_asset(asset: Any, hook: Any) -> Any:
    return _provider("utils.utils").translate_airflow_asset(asset, hook)


def operator_lineage(inputs: Iterable[DatasetId], outputs: Iterable[DatasetId]) -> Any:
    from openlineage.client.event_v2 import Dataset

    return _provider("extractors").OperatorLineage(
        [Dataset(*name) for name in inputs], [Dataset(*name) for name in outputs]
    )


def connection(conn_id: str) -> Any:
    return importlib.import_module("airflow.hooks.base" if IS_AIRFLOW_2 else "airflow.sdk").BaseHook.get_connection(
        conn_id
    )


def resumes_after_deferral(task_instance: Any) -> bool:
    return bool(getattr(getattr(task_instance, "_ti_context_from_server", task_instance), "next_method", None))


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
    for module in ("airflow.sdk.lineage", "airflow.lineage.hook"):
        when_imported(module, lambda found: attach(found) if "HookLineageCollector" in vars(found) else None)


def hide_virtualenv_building() -> None:
    def attach(python: Any) -> None:
        for name in ("_prepare_venv", "_ensure_venv_cache_exists"):
            surround(python.PythonVirtualenvOperator, name, recorder.paused)

    when_imported("airflow.providers.standard.operators.python", attach)
    if IS_AIRFLOW_2:
        when_imported("airflow.operators.python", attach)


def xcom_owner(method: str) -> Any:
    """The class that gives the XCom backend a method. Airflow 3.4 chooses between methods by which class has each."""
    backend = importlib.import_module("airflow.models.xcom" if IS_AIRFLOW_2 else "airflow.sdk.execution_time.xcom").XCom
    return next((base for base in backend.__mro__ if method in vars(base)), backend)


def watch_xcom_pulls(pulled: Callable[[str, str, str, Any], None]) -> None:
    """Call `pulled` with the DAG, the task, the key and the value of each XCom that is read."""

    def telling(identify: Callable[..., list[tuple[str, str, str]]]) -> Callable[[Function], Function]:
        def make_wrapper(pull: Function) -> Function:
            def tell(value: Any, args: Any, kwargs: Any) -> Any:
                is_users = not recorder.is_paused()
                with recorder.guarded("watching XComs"):
                    for dag_id, task_id, key in identify(*args, **kwargs) if is_users and _is_a_value(value) else ():
                        pulled(dag_id, task_id, key, value)
                return value

            async def pull_async(*args: Any, **kwargs: Any) -> Any:
                return tell(await pull(*args, **kwargs), args, kwargs)

            is_async = inspect.iscoroutinefunction(pull)
            return pull_async if is_async else lambda *args, **kwargs: tell(pull(*args, **kwargs), args, kwargs)

        return make_wrapper

    if IS_AIRFLOW_2:
        wrap(importlib.import_module("airflow.models.taskinstance").TaskInstance, "xcom_pull", telling(_pulled_by_task))
        return
    for name in ("get_one", "get_all", "aget_one", "aget_all"):
        wrap(xcom_owner(name), name, telling(lambda *_, dag_id, task_id, key, **__: [(dag_id, task_id, key)]))
    sequence = importlib.import_module("airflow.sdk.execution_time.lazy_sequence").LazyXComSequence
    wrap(sequence, "__getitem__", telling(lambda values, _: [_source_of(values._xcom_arg)]))


def _is_a_value(pulled: object) -> bool:
    return pulled is not None and type(pulled).__name__ != "ArgNotSet"


def _source_of(xcom_arg: Any) -> tuple[str, str, str]:
    return xcom_arg.operator.dag_id, xcom_arg.operator.task_id, xcom_arg.key


def _pulled_by_task(
    task_instance: Any, task_ids: Any = None, dag_id: str | None = None, key: str = "return_value", *_: Any, **__: Any
) -> list[tuple[str, str, str]]:
    tasks = [task_ids] if isinstance(task_ids, str) else task_ids or ()
    return [(dag_id or task_instance.dag_id, task_id, key) for task_id in tasks]
