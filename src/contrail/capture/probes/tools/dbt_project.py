"""What a dbt project says about one of its nodes: where it lies, what its code is, and what it tests."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

_WORD = re.compile(r"\w+")
_ONLY_DESCRIBING = frozenset({"access", "docs", "group", "meta", "persist_docs", "tags"})

_indexed: tuple[object, dict[str, list[str]]] = (None, {})
"""The last manifest's macros, and their index. All nodes of a run share it."""


def file_of(node: Any, project: Any) -> str | None:
    """A package's node has none, since dbt fetches packages as it needs them."""
    if node.package_name != project.project_name:
        return None
    path: str = node.original_file_path
    root: str = os.path.abspath(project.project_root)
    # Cosmos runs dbt in a temporary folder of links. Other links, such as git-sync's, are the project's lasting place.
    marker = os.path.join(root, "dbt_project.yml")
    if os.path.islink(marker) and os.path.islink(os.path.join(root, path.split(os.sep)[0])):
        root = os.path.dirname(os.path.join(root, os.readlink(marker)))
    return os.path.normpath(os.path.join(root, path))


def code_hash(node: Any, project: Any, manifest: Any) -> str:
    """A hash of what the user wrote for a node. dbt makes other SQL of it for a first run than for a later one."""
    texts = list(_written_for(node, manifest))
    macros = _users_macros(project, manifest)
    words: set[str] = set()
    # Macros are found by name. dbt's own list lacks those of a branch that was not taken while it parsed.
    for text in texts:
        new_words = set(_WORD.findall(text)) - words
        words |= new_words
        for word in new_words:
            texts.extend(macros.get(word, ()))
    variables = project.vars.to_dict()
    variables = variables | variables.get(node.package_name, {})
    texts += [f"{name}={variables[name]}" for name in words & variables.keys() - {node.package_name}]
    without_layout = sorted(" ".join(text.split()) for text in texts)
    return hashlib.sha256(json.dumps(without_layout).encode()).hexdigest()[:32]


def tested_by(test: Any, manifest: Any) -> list[Any]:
    """A test may also read other tables, as `relationships` does."""
    parents = _parents(test, manifest)
    if getattr(test, "attached_node", None):
        return [parent for parent in parents if parent.unique_id == test.attached_node]
    generic = getattr(test, "test_metadata", None)
    if generic:  # of a source
        return [parent for parent in parents if f"'{parent.name}')" in generic.kwargs.get("model", "")]
    return parents


def _written_for(node: Any, manifest: Any) -> Iterator[str]:
    """A node's code and settings, with those of the ephemeral models that dbt pastes into it."""
    pending, met = [node], {node.unique_id}
    while pending:
        current = pending.pop()
        code = getattr(current, "raw_code", "")
        yield code
        yield f"{current.relation_name} materialization_{getattr(current.config, 'materialized', '')}"
        yield from _settings_outside(code, current)
        for parent in _parents(current, manifest):
            if not parent.is_ephemeral_model:
                yield str(parent.relation_name)
            elif parent.unique_id not in met:
                met.add(parent.unique_id)
                pending.append(parent)


def _settings_outside(code: str, node: Any) -> Iterator[str]:
    """dbt keeps those of the node's own file with their variables filled in, so these count only as its code."""
    words = set(_WORD.findall(code))
    for name, value in node.unrendered_config.items():
        is_in_code = "config" in words and name.replace("-", "_") in words
        if name not in _ONLY_DESCRIBING and not is_in_code:
            yield json.dumps([name, value], sort_keys=True, default=str)


def _parents(node: Any, manifest: Any) -> list[Any]:
    found = (manifest.nodes.get(key) or manifest.sources.get(key) for key in node.depends_on_nodes)
    return [parent for parent in found if parent]


def _users_macros(project: Any, manifest: Any) -> dict[str, list[str]]:
    """The texts of the project's and its packages' macros, by the word that calls them."""
    global _indexed
    macros, index = _indexed
    if macros is manifest.macros:
        return index
    from dbt.adapters.factory import get_adapter_package_names

    built_in = get_adapter_package_names(project.credentials.type)
    index = {}
    for macro in manifest.macros.values():
        if macro.package_name not in built_in:
            index.setdefault(_calling_word(macro.name), []).append(macro.macro_sql)
    _indexed = manifest.macros, index
    return index


def _calling_word(macro: str) -> str:
    """A macro's name without the adapter that it is written for.

    >>> _calling_word("postgres__cents"), _calling_word("materialization_archive_default")
    ('cents', 'materialization_archive')
    """
    if macro.startswith("materialization_"):
        return macro.rpartition("_")[0]
    return macro.partition("__")[2] or macro
