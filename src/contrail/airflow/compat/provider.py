"""What capture asks of Airflow's OpenLineage provider: its settings, its names for runs, and its converters."""

import importlib
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from airflow.providers.openlineage import conf as provider_settings

from contrail.model.lineage import DatasetId

PACKAGE = "airflow.providers.openlineage"


_SETTINGS_OF_EACH_EVENT = (
    *("namespace", "execution_timeout", "execute_in_thread", "debug_mode", "include_full_task_info"),
    *("emission_policy", "selective_enable", "disabled_operators", "is_source_enabled"),
    *("custom_extractors", "custom_run_facets", "config_conn_id"),
)


class Policy(NamedTuple):
    emit: bool = True
    extract: bool = True
    hook_lineage: bool = True
    source_code: bool = True


def module(name: str) -> Any:
    return importlib.import_module(f"{PACKAGE}.{name}")


def listener() -> Any:
    return module("plugins.listener").get_openlineage_listener()


def hears_of_skips() -> bool:
    return hasattr(listener(), "on_task_instance_skipped")


def job_namespace() -> str:
    return str(provider_settings.namespace())


def event_timeout() -> int:
    """How many seconds the provider gives the process that makes a task's event."""
    return int(provider_settings.execution_timeout())


def read_settings_ahead() -> None:
    """The provider keeps each setting once it is read, so this spares every fork of this process the reading."""
    for name in _SETTINGS_OF_EACH_EVENT:
        getattr(provider_settings, name, lambda: None)()


def has_transport() -> bool:
    return not getattr(provider_settings.is_disabled, "was_disabled", None) and not provider_settings.is_disabled()


def describes_users_objects() -> bool:
    return bool(provider_settings.custom_run_facets() or provider_settings.include_full_task_info())


def transport_settings() -> dict[str, Any] | None:
    """Those of the user's transport, or None where a file or a connection has a say in them."""
    is_elsewhere = provider_settings.config_path() or getattr(provider_settings, "config_conn_id", str)()
    return None if is_elsewhere else dict(provider_settings.transport())


def is_providers(extractor_class: type) -> bool:
    return extractor_class.__module__.startswith(f"{PACKAGE}.")


def reads_python_source(extractor_class: type) -> bool:
    return is_providers(extractor_class) and extractor_class.__name__ == "PythonExtractor"


def task_policy(task: Any) -> Policy:
    """What the provider's own switches say of a task."""
    policies = sys.modules.get(f"{PACKAGE}.utils.emission_policy")
    if policies:
        controls = policies.resolve_task_emission_policy(operator=task, dag_id=task.dag_id, task_id=task.task_id)
        return Policy(
            controls.emit, controls.extract_operator_metadata, controls.hook_lineage, controls.include_source_code
        )
    utils = module("utils.utils")
    emit = utils.is_selective_lineage_enabled(task) and not utils.is_operator_disabled(task)
    return Policy(emit, source_code=provider_settings.is_source_enabled())


def run_identity(task_instance: Any) -> tuple[str, str]:
    """The OpenLineage job name and run id of a task instance."""
    macros = module("plugins.macros")
    return macros.lineage_job_name(task_instance), macros.lineage_run_id(task_instance)


def parent_facet(task_instance: Any) -> dict[str, Any]:
    """A task instance's run and the root of its family, as the run of a program that it starts names them."""
    macros, (name, run_id) = module("plugins.macros"), run_identity(task_instance)
    task = {"run": {"runId": run_id}, "job": {"namespace": job_namespace(), "name": name}}
    root_namespace = getattr(macros, "lineage_root_job_namespace", lambda _: job_namespace())(task_instance)
    root_job = {"namespace": root_namespace, "name": macros.lineage_root_job_name(task_instance)}
    return task | {"root": {"run": {"runId": macros.lineage_root_run_id(task_instance)}, "job": root_job}}


def assets_added_at_run_time(task_instance: Any) -> list[Any]:
    find = getattr(module("utils.utils"), "get_runtime_outlet_assets", None)
    return [asset for asset, _ in find(task_instance)] if find else []


def unknown_operator_facets(task: Any) -> dict[str, Any]:
    return dict(module("utils.utils").get_unknown_source_attribute_run_facet(task=task))


def convert_to_dataset(item: Any) -> Any:
    return listener().extractor_manager.convert_to_ol_dataset(item)


def translate_asset(asset: Any, hook: Any) -> Any:
    return module("utils.utils").translate_airflow_asset(asset, hook)


def operator_lineage(inputs: Iterable[DatasetId], outputs: Iterable[DatasetId]) -> Any:
    from openlineage.client.event_v2 import Dataset

    return module("extractors").OperatorLineage(
        [Dataset(*name) for name in inputs], [Dataset(*name) for name in outputs]
    )
