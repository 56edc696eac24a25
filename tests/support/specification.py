"""Check events and facets against the classes that openlineage-python generates from the specification."""

import importlib
import pkgutil
import types
import typing

import attrs
import msgspec
from openlineage.client import generated


def _classes():
    found = {}
    for module in pkgutil.iter_modules(generated.__path__):
        found |= vars(importlib.import_module(f"{generated.__name__}.{module.name}"))
    return {name: value for name, value in found.items() if isinstance(value, type) and attrs.has(value)}


_CLASSES = _classes()


def check(value, schema_url):
    """Fail where a required field is missing, or a field has the wrong type."""
    kind = _CLASSES[schema_url.rpartition("/")[2]]
    assert _fits(value, kind), f"not a {kind.__name__}: {value}"


def _fits(value, kind):
    """msgspec alone would do, but it refuses the specification's unions of classes."""
    container, parts = typing.get_origin(kind), typing.get_args(kind)
    if container in (typing.Union, types.UnionType):
        return any(_fits(value, part) for part in parts)
    if container is list:
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
    if container is dict:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    if attrs.has(kind):
        return isinstance(value, dict) and _has_fields(value, kind)
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


def _has_fields(value, kind):
    hints = typing.get_type_hints(kind)
    for field in attrs.fields(kind):
        if field.name in value:
            if not _fits(value[field.name], hints[field.name]):
                return False
        elif field.default is attrs.NOTHING:
            return False
    return True
