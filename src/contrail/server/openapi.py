"""Describe bodies and errors in the OpenAPI document, where FastAPI cannot see them in a signature."""

from typing import Any

import msgspec

_ERROR_SCHEMA = {
    "type": "object",
    "required": ["code", "message"],
    "properties": {"code": {"type": "integer"}, "message": {"type": "string"}},
}
_ERROR = {"application/json": {"schema": _ERROR_SCHEMA}}
ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "Refused; the message says why", "content": _ERROR},
    503: {"description": "The store is busy or out of reach; try again", "content": _ERROR},
}
"""For a router's `responses`."""


def documented(schema: dict[str, Any]) -> dict[str, Any]:
    """For the `openapi_extra` of a route that reads its own body."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def schema_of(kind: Any) -> dict[str, Any]:
    """A type's JSON Schema in one piece, since references to its parts would lead nowhere in an OpenAPI document."""
    (root,), parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(inline, node))
        if isinstance(node, dict):
            return inline(parts[node["$ref"]]) if "$ref" in node else {key: inline(each) for key, each in node.items()}
        return node

    return dict(inline(root))
