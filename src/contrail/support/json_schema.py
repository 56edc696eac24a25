"""Describe a type to programs in other languages."""

from typing import Any

import msgspec


def schema_of(kind: Any) -> dict[str, Any]:
    """A type's JSON Schema with its parts written out in place, so that it stands by itself."""
    (root,), parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(inline, node))
        if isinstance(node, dict):
            return inline(parts[node["$ref"]]) if "$ref" in node else {key: inline(each) for key, each in node.items()}
        return node

    return dict(inline(root))
