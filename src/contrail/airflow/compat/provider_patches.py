"""The places where Contrail steps into the OpenLineage provider."""

import importlib
import json
import logging
import os
import pkgutil
import sys
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import partial
from typing import Any

from airflow.providers.openlineage import conf as provider_settings

from contrail.airflow.compat import provider, supervisor
from contrail.capture.patching import Function, wrap

PRIVATE_NAMES = {
    "client": "plugins.adapter:OpenLineageAdapter.get_or_create_openlineage_client",
    "extraction": "extractors:ExtractorManager.extract_metadata",
    "task events": "plugins.listener:OpenLineageListener._execute",
    "other events": "plugins.listener:OpenLineageListener.submit_callable",
    "secrets": "plugins.adapter:_secrets_masker",
}


muted = ContextVar("contrail_muted", default=False)
"""While this is set, the provider's listener sends nothing."""


def _owner(purpose: str) -> tuple[Any, str]:
    """The provider's class or module that has the private name, or None where it has moved, and the name itself."""
    module, _, path = PRIVATE_NAMES[purpose].partition(":")
    owner_name, _, name = path.rpartition(".")
    try:
        owner = pkgutil.resolve_name(f"{provider.PACKAGE}.{module}:{owner_name}")
    except (ImportError, AttributeError):
        return None, name
    return owner if hasattr(owner, name) else None, name


def _wrap(purpose: str, make_wrapper: Callable[[Function], Function]) -> None:
    """Where a name has moved, a public way takes its place, so the run loses nothing."""
    wrap(*_owner(purpose), make_wrapper, optional=True)


def has(purpose: str) -> bool:
    return _owner(purpose)[0] is not None


def missing() -> list[str]:
    """The private names that this version of the provider no longer has. Capture then uses its public ones."""
    return [path.replace(":", ".") for purpose, path in PRIVATE_NAMES.items() if not has(purpose)]


def switch_provider_on() -> None:
    """With no transport the provider turns itself off, and its plugin may have been loaded that way already."""

    def is_disabled() -> bool:
        return False

    is_disabled.was_disabled = True  # type: ignore[attr-defined]
    provider_settings.is_disabled = is_disabled
    module = sys.modules.get(f"{provider.PACKAGE}.plugins.openlineage")
    if module:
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

    _wrap("client", replacing)


def configure_transport(class_path: str) -> None:
    """The public way to the events: a transport of ours, which is handed the user's own settings."""
    users = provider_settings.transport()
    if users.get("type") != class_path:  # a child process inherits the setting
        own = {"type": class_path, "users": users if provider.has_transport() else None}
        os.environ["AIRFLOW__OPENLINEAGE__TRANSPORT"] = json.dumps(own)
        getattr(provider_settings.transport, "cache_clear", lambda: None)()


def new_client() -> Any:
    """A client beside the provider's own, which must stay unmade until the fork that sends the task's last event."""
    if has("client"):
        return provider.module("plugins.adapter").OpenLineageAdapter().get_or_create_openlineage_client()
    from openlineage.client import OpenLineageClient

    return OpenLineageClient(config={"transport": provider_settings.transport()})


def replace_extraction(extract: Callable[[Any, str], None]) -> None:
    """`extract` gets the extractor manager and the task's state, and the provider gets no datasets."""

    def replacing(original: Function) -> Function:
        def extract_metadata(manager: Any, *args: Any, **kwargs: Any) -> Any:
            state = kwargs.get("task_instance_state")
            extract(manager, getattr(state, "value", "running"))
            return provider.module("extractors").OperatorLineage()

        return extract_metadata

    _wrap("extraction", replacing)


def allow_muting(prepare_process: Callable[[], object]) -> None:
    """The provider sends a task's events from a fork, and all others from a pool, whose processes may start afresh."""

    def unless_muted(execute: Function) -> Function:
        return lambda *args, **kwargs: None if muted.get() else execute(*args, **kwargs)

    def preparing(submit: Function) -> Function:
        def submit_prepared(listener: Any, function: Function, *args: Any, **kwargs: Any) -> Any:
            return submit(listener, partial(_run_prepared, prepare_process, function), *args, **kwargs)

        return unless_muted(submit_prepared)

    _wrap("task events", unless_muted)
    _wrap("other events", preparing)


def _run_prepared(prepare_process: Callable[[], object], function: Function, /, *args: Any, **kwargs: Any) -> Any:
    prepare_process()
    return function(*args, **kwargs)


def offer_starts(send_here: Callable[[Any, Function], bool]) -> None:
    """`send_here` gets the extractor manager and what sends a START event. If it declines, the provider forks."""

    def offering(execute: Function) -> Function:
        def execute_unless_sent(listener: Any, send: Function, name: str, *args: Any, **kwargs: Any) -> Any:
            if name != "on_running" or not send_here(listener.extractor_manager, send):
                return execute(listener, send, name, *args, **kwargs)
            listener.adapter._client = None  # a later fork must not share its connections
            return None

        return execute_unless_sent

    _wrap("task events", offering)


def isolate_task_events() -> None:
    """Keep the fork or thread that makes a task's event from harming the task."""

    def isolating(execute: Function) -> Function:
        def execute_isolated(listener: Any, send: Function, *args: Any, **kwargs: Any) -> Any:
            def start(function: Function) -> Any:
                return execute(listener, function, *args, **kwargs)

            return supervisor.isolate(start, partial(_send_and_stay_out, send, os.getpid()))

        return execute_isolated

    _wrap("task events", isolating)


def _send_and_stay_out(send: Function, task_pid: int) -> None:
    """Older providers let an error escape from their fork, which would then go on to run the task a second time."""
    try:
        send()
    except BaseException as error:
        if os.getpid() == task_pid:
            raise
        logging.getLogger("contrail").warning("An OpenLineage event could not be made (%s).", type(error).__name__)


def secret_patterns() -> Collection[str]:
    """The secrets that Airflow knows by now. The provider's redactor has only those from before the task ran."""
    owner, name = _owner("secrets")
    return set(getattr(owner, name)().patterns) if owner else ()
