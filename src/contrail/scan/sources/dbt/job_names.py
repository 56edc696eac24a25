"""Name jobs as `dbt-ol` does. Its names depend on the command that it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from contrail.code.dbt.project import Node
from contrail.scan.sources.dbt.artifacts import Entry

Command = Literal["build", "run", "structured-logs"]


@dataclass(frozen=True)
class JobNames:
    namespace: str
    command: Command

    def of(self, node: Node) -> str:
        """Only structured logs have jobs for seeds and hooks."""
        if self.command == "structured-logs" or node.kind not in ("model", "snapshot"):
            return node.id
        if node.kind == "snapshot":
            return self._with_action(node, "snapshot")
        return self._with_action(node, "run") if self.command == "build" else _stem(node)

    def of_test(self, test: Entry, nodes: Mapping[str, Node]) -> list[str]:
        """The tests of one table share a job. A test that is a SQL file also has one of its own."""
        if self.command == "structured-logs":
            return [test.unique_id]
        parents = [nodes[key] for key in test.depends_on.nodes if key in nodes]
        if not test.test_metadata:
            return [test.unique_id, *(self._with_action(node, "test") for node in parents)]
        # It may also read other tables, as `relationships` does.
        call = str(test.test_metadata.kwargs.get("model", ""))
        tested = [node for node in parents if node.id == test.attached_node]
        tested = tested or [node for node in parents if f"'{node.name}')" in call]
        return [self._with_action(node, "test") for node in tested or parents]

    def _with_action(self, node: Node, action: str) -> str:
        return f"{_stem(node)}.build.{action}" if self.command == "build" else f"{_stem(node)}.{action}"


def _stem(node: Node) -> str:
    name = node.id if node.kind == "source" else node.id.removeprefix(f"{node.kind}.")
    return ".".join(filter(None, [node.database, node.schema, name]))
