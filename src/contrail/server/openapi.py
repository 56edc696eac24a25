"""Describe bodies, replies and errors in the OpenAPI document, where FastAPI cannot see them in a signature."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, get_args

import msgspec
from fastapi import FastAPI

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


def describe_replies(app: FastAPI, replies: Callable[[], Mapping[tuple[str, str], Any]]) -> None:
    """Give routes, by method and path, the types of their replies. Nothing is done until the document is asked for."""
    document_of_routes = app.openapi

    @functools.cache
    def document() -> dict[str, Any]:
        whole = document_of_routes()
        # msgspec refuses a union of several kinds of object, so each is described by itself.
        options = {route: get_args(kind) or (kind,) for route, kind in replies().items()}
        kinds = list(dict.fromkeys(kind for each in options.values() for kind in each))
        references, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
        reference_to = dict(zip(kinds, references, strict=True))
        whole.setdefault("components", {}).setdefault("schemas", {}).update(components)
        for (method, path), each in options.items():
            schemas = [reference_to[kind] for kind in each]
            schema = schemas[0] if len(schemas) == 1 else {"oneOf": schemas}
            whole["paths"][path][method]["responses"]["200"]["content"] = {"application/json": {"schema": schema}}
        return whole

    app.openapi = document  # type: ignore[method-assign]  # as FastAPI's documentation has it
