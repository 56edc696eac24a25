"""A lineage import or call that no longer exists."""

import ast
from collections.abc import Iterator
from typing import Final

from contrail.code.module import Module, last_name
from contrail.code.places import place_of
from contrail.code.source import Source
from contrail.code.sql_sites import origins
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings

_PROVIDER: Final = "airflow.providers.openlineage"
_ENTITIES: Final = "airflow.providers.common.compat.lineage.entities"
_OWN_TABLE: Final = "contrail.Table(name=..., schema=..., conn_id=...)"
_PLUGIN_DOES_IT: Final = "Remove it: the provider's plugin sends the events of every DAG."
_TASK_METADATA: Final = f"Use {_PROVIDER}.extractors.OperatorLineage, which takes no name."

_GONE: Final = {
    # The longest start of a dotted name that is listed decides.
    "openlineage.airflow": f"Use its successor, {_PROVIDER}.",
    "openlineage.airflow.DAG": "Use Airflow's own DAG: the provider's plugin sends its events.",
    "openlineage.airflow.dag": "Use Airflow's own DAG: the provider's plugin sends its events.",
    "openlineage.airflow.adapter": f"Use {_PROVIDER}.plugins.adapter, or contrail.track() to state a task's datasets.",
    "openlineage.airflow.extractors": f"Use BaseExtractor and OperatorLineage from {_PROVIDER}.extractors.",
    "openlineage.airflow.listener": _PLUGIN_DOES_IT,
    "openlineage.airflow.macros": f"Use {_PROVIDER}.plugins.macros.",
    "openlineage.airflow.plugin": _PLUGIN_DOES_IT,
    "openlineage.lineage_backend": _PLUGIN_DOES_IT,
    "marquez_airflow": f"Use Airflow's own DAG, and its provider {_PROVIDER}.",
    "airflow.lineage.entities": f"Use {_ENTITIES}, or an Asset.",
    "airflow.lineage.entities.Table": f"Use {_OWN_TABLE}.",
    "airflow.lineage.backend": "Send OpenLineage events through a transport in [openlineage] instead.",
    "airflow.lineage.AUTO": "Remove it: Contrail sees what a task reads. Name other inputs as inlets.",
    "airflow.lineage.apply_lineage": "Remove it: inlets and outlets need no decorator.",
    "airflow.lineage.prepare_lineage": "Remove it: inlets and outlets need no decorator.",
}
_GONE_KEYWORDS: Final = {
    (f"{_ENTITIES}.Table", "schema"): f"Use {_OWN_TABLE}.",
    (f"{_PROVIDER}.extractors.OperatorLineage", "name"): "Remove the argument: the job is named after its task.",
    (f"{_PROVIDER}.extractors.base.OperatorLineage", "name"): "Remove the argument: the job is named after its task.",
}
_OLD_MACROS: Final = "macros.OpenLineagePlugin."


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    if source.module:
        for find in (_imports, _attributes, _calls, _templates):
            yield from find(source.module)


def _templates(module: Module) -> Iterator[Remark]:
    for text in module.nodes(ast.Constant):
        is_template = isinstance(text.value, str) and _OLD_MACROS in text.value and "{{" in text.value
        is_docstring = isinstance(module.parents[text], ast.Expr)
        if is_template and not is_docstring:
            loss = f"{_OLD_MACROS}* no longer exists, so this template fails to render."
            yield Remark(place_of(module, text), loss, "Use macros.OpenLineageProviderPlugin.")


def _remedy(dotted: str) -> str | None:
    if dotted.startswith(("openlineage.airflow.", f"{_PROVIDER}.")) and dotted.endswith(".TaskMetadata"):
        return _TASK_METADATA
    while dotted and dotted not in _GONE:
        dotted = dotted.rpartition(".")[0]
    return _GONE.get(dotted)


def _imports(module: Module) -> Iterator[Remark]:
    for alias in module.nodes(ast.alias):
        name, statement = module.imported_name(alias), module.parents[alias]
        remedy = _remedy(name)
        if remedy and not _is_fallback(module, statement):
            since = " in Airflow 3" if name.startswith("airflow.lineage") else ""
            loss = f"{name} no longer exists{since}, so this file fails to import or sends no lineage."
            yield Remark(place_of(module, statement), loss, remedy)


def _is_fallback(module: Module, statement: ast.AST) -> bool:
    """Whether another branch of the same `try` or `if` imports something that exists, for other versions."""
    block = module.parents[statement]
    choice = module.parents[block] if isinstance(block, ast.ExceptHandler) else block
    if not isinstance(choice, ast.Try | ast.If):
        return False
    branches = [choice.body, choice.orelse, *(handler.body for handler in getattr(choice, "handlers", ()))]
    others = (each for branch in branches if statement not in branch for each in branch)
    aliases = (alias for each in others if isinstance(each, ast.Import | ast.ImportFrom) for alias in each.names)
    return any(not _remedy(module.imported_name(alias)) for alias in aliases)


def _attributes(module: Module) -> Iterator[Remark]:
    """Names reached through a package that does exist, as after `from airflow import lineage`."""
    for node in module.nodes(ast.Attribute):
        if isinstance(module.parents[node], ast.Attribute):
            continue
        name = module.dotted(node)
        remedy = _remedy(name)
        if not remedy:
            continue
        root: ast.expr = node
        while isinstance(root, ast.Attribute):
            root = root.value
        alias = module.binding(root) if isinstance(root, ast.Name) else None
        if isinstance(alias, ast.alias) and not _remedy(module.imported_name(alias)):
            yield Remark(place_of(module, node), f"{name} no longer exists, so this line fails.", remedy)


def _calls(module: Module) -> Iterator[Remark]:
    for call in module.nodes(ast.Call):
        name = module.dotted(call.func)
        for keyword in call.keywords:
            remedy = _GONE_KEYWORDS.get((name, keyword.arg or ""))
            if remedy:
                loss = f"{name} has no argument {keyword.arg!r}, so this call fails."
                yield Remark(place_of(module, call), loss, remedy)
        if last_name(call.func) == "emit_dataset_event" and _is_adapter(module, call.func):
            loss = "OpenLineageAdapter has no emit_dataset_event, so this call fails and its datasets are not sent."
            yield Remark(place_of(module, call), loss, "Use contrail.track(inputs=..., outputs=...).")


def _is_adapter(module: Module, method: ast.expr) -> bool:
    if any(function.name == "emit_dataset_event" for function in module.nodes(ast.FunctionDef)):
        return False
    names = [module.dotted(method), *(module.dotted(maker.func) for maker in origins(module, method))]
    if any("openlineage" in name.lower() for name in names):
        return True
    imports_it = any(alias.name == "OpenLineageAdapter" for alias in module.nodes(ast.alias))
    return imports_it and "adapter" in last_name(getattr(method, "value", method)).lower()
