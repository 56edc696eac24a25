"""A dbt project's nodes, whether a manifest or the project's own files gave them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Final

from contrail.support.errors import ContrailError

PROJECT_FILE: Final = "dbt_project.yml"
BUILT: Final = ("model", "seed", "snapshot")
"""The kinds of node that `ref()` finds."""
WORD: Final = re.compile(r"\w+")


@dataclass(eq=False, slots=True, kw_only=True)
class Node:
    id: str
    kind: str
    """dbt's resource type, such as `model`, `source` or `test`."""
    name: str
    package: str
    path: str = ""
    """From its package's folder."""
    line: int = 1
    database: str | None = None
    schema: str | None = None
    identifier: str | None = None
    relation: str | None = None
    """Its table, as SQL names it."""
    code: str = ""
    language: str = "sql"
    config: dict[str, Any] = field(default_factory=dict)
    source_name: str | None = None
    version: str | None = None
    latest_version: str | None = None
    parents: list[str] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    """Its entry in a YAML file, where it was read from the project's files."""

    @property
    def is_ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"


@dataclass
class DbtProject:
    name: str
    nodes: dict[str, Node]
    macros: Mapping[str, Mapping[str, str]]
    """By package and name, the text that defines each."""
    settings: Mapping[str, Any]
    """What `dbt_project.yml` holds."""
    target: Mapping[str, Any]
    """What is known of dbt's `target`. It holds no secret."""

    def ref(self, caller: Node, package: str | None, name: str, version: str | None) -> Node | None:
        found = self._by_name.get((None, name), [])
        fitting = [each for each in found if each.version == (version or each.latest_version)]
        if package:
            return next((each for each in fitting if each.package == package), None)
        return self._nearest(caller, fitting)

    def source(self, caller: Node, source_name: str, name: str) -> Node | None:
        return self._nearest(caller, self._by_name.get((source_name, name), []))

    def variables(self, package: str) -> dict[str, Any]:
        general = mapping(self.settings.get("vars"))
        return general | mapping(general.get(package))

    def _nearest(self, caller: Node, nodes: list[Node]) -> Node | None:
        return min(nodes, key=lambda node: (node.package != caller.package, node.package != self.name), default=None)

    @cached_property
    def _by_name(self) -> dict[tuple[str | None, str], list[Node]]:
        found = defaultdict(list)
        for node in self.nodes.values():
            if node.kind in (*BUILT, "source"):
                found[node.source_name, node.name].append(node)
        return found

    def with_macros(self, code: str) -> str:
        """Some code, followed by the texts of the users' macros that it may call, directly or not."""
        texts = [code]
        seen: set[str] = set()
        for text in texts:
            for word in WORD.findall(text):
                if word not in seen:
                    seen.add(word)
                    texts += self._macros_by_word.get(word, ())
        return "\n".join(dict.fromkeys(texts))

    @cached_property
    def _macros_by_word(self) -> dict[str, list[str]]:
        built_in = ("dbt", f"dbt_{self.target.get('type')}")
        found = defaultdict(list)
        for package, macros in self.macros.items():
            for name, text in macros.items() if package not in built_in else ():
                found[name.partition("__")[2] or name].append(text)  # without the adapter that it is written for
        return found

    def in_order(self) -> list[Node]:
        """Each after its parents."""
        sorter = TopologicalSorter({key: node.parents for key, node in self.nodes.items()})
        try:
            return [self.nodes[key] for key in sorter.static_order() if key in self.nodes]
        except CycleError as error:
            raise ContrailError(f"these refer to one another in a circle: {', '.join(error.args[1][:10])}") from None


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    """dbt takes one item in place of a list."""
    if isinstance(value, Iterable) and not isinstance(value, str | dict):
        return list(value)
    return [value] if value else []
