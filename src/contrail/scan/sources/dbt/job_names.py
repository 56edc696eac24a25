"""Name jobs as `dbt-ol` does. Its names depend on the command that it runs."""

from dataclasses import dataclass
from typing import Literal

from contrail.code.dbt.project import Node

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

    def of_tests(self, node: Node) -> str:
        return self._with_action(node, "test")

    def _with_action(self, node: Node, action: str) -> str:
        return f"{_stem(node)}.build.{action}" if self.command == "build" else f"{_stem(node)}.{action}"


def _stem(node: Node) -> str:
    name = node.id if node.kind == "source" else node.id.removeprefix(f"{node.kind}.")
    return ".".join(filter(None, [node.database, node.schema, name]))
