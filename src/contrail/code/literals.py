"""The expressions whose value depends only on that of their parts: constants, lists, mappings and sums."""

import ast
from abc import ABC, abstractmethod
from typing import Any

from contrail.code import builtins
from contrail.code.unknowns import varies


class Literals(ABC):
    @abstractmethod
    def value(self, node: ast.AST) -> Any: ...

    @abstractmethod
    def unknown(self, node: ast.AST, per_run: bool | None = None) -> str: ...

    def keywords(self, call: ast.Call) -> dict[Any, Any]:
        keys = [ast.Constant(keyword.arg) if keyword.arg else None for keyword in call.keywords]
        return self._mapping(keys, [keyword.value for keyword in call.keywords])

    def sequence(self, nodes: list[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(self.value(node))
                continue
            spread = self.value(node.value)
            items += builtins.as_list(spread)[: builtins.MOST_ITEMS]
        return items

    def _mapping(self, keys: Any, values: list[ast.expr]) -> dict[Any, Any]:
        """What is spread from an unknown mapping has an unknown key."""
        mapping: dict[Any, Any] = {}
        for key, node in zip(keys, values, strict=True):
            value = self.value(node)
            if key:
                mapping[self.value(key)] = value
            elif isinstance(value, dict):
                mapping |= value
            else:
                mapping[self._unknown_from(node, value)] = None
        return mapping

    def _unknown_from(self, node: ast.AST, *parts: Any) -> str:
        """An unknown value that is made from others varies when they do."""
        return self.unknown(node, varies(list(parts)))

    def _read_constant(self, node: ast.Constant) -> Any:
        return node.value

    def _read_list(self, node: ast.List) -> Any:
        return self.sequence(node.elts)

    _read_tuple = _read_set = _read_list

    def _read_dict(self, node: ast.Dict) -> Any:
        return self._mapping(node.keys, node.values)

    def _read_joinedstr(self, node: ast.JoinedStr) -> Any:
        return builtins.joined(self.sequence(node.values))

    def _read_binop(self, node: ast.BinOp | ast.AugAssign) -> Any:
        if isinstance(node, ast.AugAssign):
            return self._combine(node, self.value(node.target), self.value(node.value))
        chain = [node]  # A sum of a thousand lines of SQL is a thousand levels deep.
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self.value(chain[-1].left)
        for link in reversed(chain):
            value = self._combine(link, value, self.value(link.right))
        return value

    _read_augassign = _read_binop

    def _combine(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        result = builtins.operated(node.op, left, right)
        if result is None:
            return self._unknown_from(node, left, right)
        return result
