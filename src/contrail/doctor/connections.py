"""The connections that the DAG files name."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from contrail.code.call_paths import CallPaths
from contrail.code.module import Module, UnreadableFileError
from contrail.code.project import Project
from contrail.code.tasks import find_tasks
from contrail.code.unknowns import has_unknown
from contrail.code.values import Evaluator
from contrail.lint.files import Patterns, find_files
from contrail.support import settings

_HAVE_A_FALLBACK = ("aws_default", "google_cloud_default", "kubernetes_default")


def named_in_dags() -> dict[str, str]:
    """Each connection id that is a constant, with the first file that names it. No DAG is run for this."""
    folder = Path(settings.setting("dags_folder", "core") or settings.airflow_home() / "dags").expanduser()
    if not folder.is_dir():
        return {}
    project = Project()
    found: dict[str, str] = {}
    for path in find_files([folder], Patterns([], folder)):
        for name in _named_in_file(path, project):
            if _is_constant(name) and name not in _HAVE_A_FALLBACK:
                found.setdefault(name, str(path))
    return found


def _named_in_file(path: Path, project: Project) -> list[Any]:
    if path.suffix != ".py":
        return []
    try:
        module = project.module(path)
        if module and ("conn_id" in module.text or "Hook" in module.text):
            return list(_connection_ids(module))
    except (UnreadableFileError, RecursionError):
        pass  # Airflow lists it among its import errors.
    return []


def _is_constant(name: Any) -> bool:
    return isinstance(name, str) and name != "" and "{{" not in name and not has_unknown(name)


def _connection_ids(module: Module) -> Iterator[Any]:
    for task in find_tasks(module, CallPaths(module)):
        yield from task.connections
    evaluator = Evaluator(module, {})
    for call in module.nodes(ast.Call):
        name = module.dotted(call.func)
        if name == "contrail.Table" or (name.startswith("airflow.") and name.endswith(("Hook", ".get_connection"))):
            named = [keyword.value for keyword in call.keywords if (keyword.arg or "").endswith("conn_id")]
            if not named and not name.endswith("HttpHook"):  # whose first argument is the method
                named = call.args[:1]
            yield from evaluator.sequence(named)
