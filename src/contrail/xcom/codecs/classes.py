"""Instances of users' classes.

An instance gets its attributes back directly. Its `__init__`, converters and validators ran when it was made, and
running them again could change it.
"""

import collections
import contextlib
import dataclasses
import enum
import functools
import itertools
import operator
import pkgutil
from collections.abc import Callable, Iterable
from types import MemberDescriptorType
from typing import Any

from contrail.xcom.codecs import Codec, bulk
from contrail.xcom.codecs.class_paths import import_path, is_model, load_class, resolve, stored_name
from contrail.xcom.codecs.content import Reader, Writer
from contrail.xcom.errors import XComError

_IMMUTABLE_BASES: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    bytes: lambda value: bytes(memoryview(value)),
    int: int.__int__,
    float: float.__float__,
    tuple: tuple,
    frozenset: frozenset,
}
_FILLED_BASES: dict[type, Callable[[Any], Any]] = {
    collections.OrderedDict: lambda value: dict(collections.OrderedDict.items(value)),
    dict: lambda value: dict(dict.items(value)),
    list: list.copy,
    set: set,
}
_HEAP_TYPE = 1 << 9  # in the `__flags__` of every class that is written in Python
_CACHED_HASH = "_attrs_cached_hash"  # stored as None, since the hash of a string differs in each process
_PYDANTIC_PACKAGES = ("pydantic", "pydantic_core")


def _codec(
    name: str,
    handles: Callable[[type], bool],
    split: Callable[[Any], list[Any]],
    join: Callable[..., Any],
    label: Callable[[Any, int], str] = lambda value, index: "",
) -> Codec:
    """A codec whose first part names the class. `join` is given the class and the other parts."""

    def split_with_name(value: Any, out: Writer) -> list[Any]:
        parts = split(value)  # first, so that nobody is told to permit a class that cannot be stored
        return [_name_of(type(value), out), *parts]

    return Codec(name, handles, split_with_name, _with_class(name, handles, join), label)


def _column_codec(
    name: str, handles: Callable[[type], bool], split: Callable[[list[Any]], list[Any]], join: Callable[..., list[Any]]
) -> Codec:
    """Like `_codec`, for a list of one class's instances."""

    def split_with_name(values: list[Any], out: Writer) -> list[Any]:
        parts = split(values)
        return [_name_of(type(values[0]), out), *parts]

    return bulk.column_of(name, split_with_name, _with_class(name, handles, join))


def _name_of(kind: type, out: Writer) -> Any:
    if kind not in out.class_names:
        out.class_names[kind] = stored_name(kind, out.airflow)
    return out.class_names[kind]


def _with_class(
    name: str, handles: Callable[[type], bool], join: Callable[..., Any]
) -> Callable[[list[Any], Reader], Any]:
    def join_with_class(parts: list[Any], source: Reader) -> Any:
        key = (name, str(parts[0]))
        if key not in source.classes:
            source.classes[key] = load_class(parts[0], source.airflow, handles)
        return join(source.classes[key], *parts[1:])

    return join_with_class


def _attributes(value: Any) -> dict[str, Any]:
    kind: type = type(value)
    found = dict(getattr(value, "__dict__", {}))
    for slot in _slots(kind):
        with contextlib.suppress(AttributeError):
            found[slot] = object.__getattribute__(value, slot)
    if _CACHED_HASH in found:
        found[_CACHED_HASH] = None
    return {name: item for name, item in found.items() if _is_stored(kind, name)}


def _attribute_columns(values: list[Any]) -> dict[str, list[Any]]:
    """What `_attributes` gives for each value, as a list for each name."""
    kind: type = type(values[0])
    found: dict[str, list[Any]] | None = {}
    if hasattr(values[0], "__dict__"):
        found = bulk.columns_by_key(list(map(vars, values)))
    if found is None:
        raise bulk.Irregular(map(tuple, map(vars, values)))
    for slot in _slots(kind):
        try:
            found[slot] = list(map(object.__getattribute__, values, itertools.repeat(slot)))
        except AttributeError:
            is_set = [_is_set(value, slot) for value in values]
            if any(is_set):
                raise bulk.Irregular(is_set) from None
    if _CACHED_HASH in found:
        found[_CACHED_HASH] = [None] * len(values)
    return {name: column for name, column in found.items() if _is_stored(kind, name)}


def _is_set(value: Any, slot: str) -> bool:
    try:
        object.__getattribute__(value, slot)
    except AttributeError:
        return False
    return True


@functools.lru_cache(maxsize=4096)
def _is_stored(kind: type, name: str) -> bool:
    if name == "__orig_class__":  # typing's note of a generic's arguments
        return False
    return not isinstance(getattr(kind, name, None), functools.cached_property)


@functools.lru_cache(maxsize=1024)
def _slots(kind: type) -> list[str]:
    own = [base for base in kind.__mro__ if "__slots__" in vars(base)]
    return [name for base in own for name, slot in vars(base).items() if isinstance(slot, MemberDescriptorType)]


@functools.lru_cache(maxsize=1024)
def _native_base(kind: type) -> type:
    """The nearest base that is written in C, and so may hold state that no attribute shows."""
    return next(
        base
        for base in kind.__mro__
        if not base.__flags__ & _HEAP_TYPE
        or base in (collections.OrderedDict, collections.defaultdict, collections.deque)
    )


def _has_only_attributes(kind: type) -> bool:
    is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "__attrs_attrs__")
    is_wrapper = issubclass(kind, collections.UserDict | collections.UserList | collections.UserString)
    base = _native_base(kind)
    if base is object:
        return is_record or is_wrapper
    return base is not kind and (base in _IMMUTABLE_BASES or base in _FILLED_BASES)


def _split_instance(value: Any) -> list[Any]:
    kind: type = type(value)
    base = _native_base(kind)
    copy = _IMMUTABLE_BASES.get(base) or _FILLED_BASES.get(base)
    content = copy(value) if copy else None
    attributes = _attributes(value)
    if not _can_be_made_blank(base, kind):
        raise TypeError("it keeps state outside its attributes")
    return [content, list(attributes), *attributes.values()]


def _split_instances(values: list[Any]) -> list[Any]:
    kind: type = type(values[0])
    base = _native_base(kind)
    if not _can_be_made_blank(base, kind):
        raise bulk.Irregular
    columns = _attribute_columns(values)
    copy = _IMMUTABLE_BASES.get(base) or _FILLED_BASES.get(base)
    contents = list(map(copy, values)) if copy else [None] * len(values)
    return [contents, list(columns), *columns.values()]


@functools.lru_cache(maxsize=1024)
def _can_be_made_blank(base: Any, kind: Any) -> bool:
    """Python refuses for a class, such as `time.struct_time`, that only its own C code can make."""
    try:
        base.__new__(kind)
    except TypeError:
        return False
    return True


def _join_instance(kind: Any, content: Any, names: list[str], *items: Any) -> Any:
    value = _new_instance(kind, _native_base(kind), content)
    for name, item in zip(names, items, strict=True):
        if name in _slots(kind):
            object.__setattr__(value, name, item)
        else:
            vars(value)[name] = item
    _fill_new_fields(kind, [value], names)
    return value


def _join_instances(kind: Any, contents: list[Any], names: list[str], *columns: list[Any]) -> list[Any]:
    base = _native_base(kind)
    if base is object:
        values = list(map(object.__new__, itertools.repeat(kind, len(contents))))
    else:
        values = [_new_instance(kind, base, content) for content in contents]
    dicts = [] if set(names) <= set(_slots(kind)) else list(map(vars, values))
    for name, column in zip(names, columns, strict=True):
        if name in _slots(kind):
            bulk.set_on_each(object.__setattr__, values, name, column)
        else:
            bulk.set_on_each(operator.setitem, dicts, name, column)
    _fill_new_fields(kind, values, names)
    return values


def _new_instance(kind: Any, base: Any, content: Any) -> Any:
    """An instance with no attributes yet. `content` is what its built-in base holds."""
    if base in _IMMUTABLE_BASES:
        return base.__new__(kind, content)
    value = base.__new__(kind)
    if issubclass(base, dict):
        for key, item in content.items():
            base.__setitem__(value, key, item)
    elif base in _FILLED_BASES:
        base.__init__(value, content)
    return value


@functools.lru_cache(maxsize=1024)
def _field_names(kind: type) -> frozenset[str]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return frozenset(field.name for field in (*fields, *getattr(kind, "__attrs_attrs__", ())))


def _fill_new_fields(kind: Any, values: list[Any], names: list[str]) -> None:
    """Give a field that the class has gained since the push its default."""
    stored = set(names)
    if not stored >= _field_names(kind):
        for value in values:
            _set_defaults(value, stored)


def _set_defaults(value: Any, stored: set[str]) -> None:
    defaults: dict[str, Any] = {}
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if field.name in stored:
                continue
            if field.default_factory is not dataclasses.MISSING:
                defaults[field.name] = field.default_factory()
            elif field.default is not dataclasses.MISSING:
                defaults[field.name] = field.default
    for attribute in getattr(value, "__attrs_attrs__", ()):
        if attribute.name in stored or attribute.default is pkgutil.resolve_name("attr:NOTHING"):
            continue
        defaults[attribute.name] = _attrs_default(attribute.default, value)
    for name, default in defaults.items():
        if not hasattr(value, name):
            object.__setattr__(value, name, default)


def _attrs_default(default: Any, instance: Any) -> Any:
    if not hasattr(default, "takes_self"):  # a value, and not an `attrs.Factory`
        return default
    return default.factory(instance) if default.takes_self else default.factory()


def state_beside_items(codec: Codec, value: Any) -> list[Any]:
    """What the codec stores of a built-in type's subclass, apart from what the built-in type itself holds."""
    return list(_attributes(value).values()) if codec.name == "instance" else []


def _attribute_label(value: Any, index: int) -> str:
    position = index - 3  # the class, the content and the attributes' names come first
    if position < 0:
        return ""
    return f".{list(_attributes(value))[position]}"


def _split_member(member: enum.Enum) -> list[Any]:
    if member.name in type(member).__members__:
        return [member.name, None]
    return [None, member.value]  # a combination of flags has no name of its own


def _is_row(kind: type) -> bool:
    """A named tuple whose class was made on the spot, as database drivers do. There is no class to load."""
    is_bare = kind.__bases__ == (tuple,) and hasattr(kind, "_fields") and not getattr(kind, "__annotations__", None)
    return is_bare and not import_path(kind)


@functools.lru_cache(maxsize=256)
def _row_class(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields, rename=True)


def _split_rows(rows: list[Any]) -> list[Any]:
    kind = type(rows[0])
    if set(map(len, rows)) != {len(kind._fields)}:
        raise bulk.Irregular
    return [kind.__name__, kind._fields, list(map(tuple, rows))]


def _join_rows(name: str, fields: tuple[str, ...], contents: list[Any]) -> Iterable[Any]:
    return map(tuple.__new__, itertools.repeat(_row_class(name, fields)), contents)


def _split_model(model: Any) -> list[Any]:
    state = dict(model.__getstate__())
    fields = state.pop("__dict__")
    fields = {name: fields[name] for name in _attributes(model) if name in fields}
    return [state, list(fields), *fields.values()]


def _split_models(models: list[Any]) -> list[Any]:
    kind: type = type(models[0])
    states = [dict(model.__getstate__()) for model in models]
    fields = [state.pop("__dict__") for state in states]
    if not all(map(operator.is_, fields, map(vars, models))):  # the class has a `__getstate__` of its own
        raise bulk.Irregular
    left_out = {name for name in set().union(*fields) if not _is_stored(kind, name)}
    if left_out:
        fields = [{name: item for name, item in each.items() if name not in left_out} for each in fields]
    return [states, fields]


def _join_model(kind: Any, state: dict[str, Any], names: list[str], *items: Any) -> Any:
    return _join_models(kind, [state], [dict(zip(names, items, strict=True))])[0]


def _join_models(kind: Any, states: list[dict[str, Any]], all_fields: list[dict[str, Any]]) -> list[Any]:
    optional = [(name, field) for name, field in getattr(kind, "model_fields", {}).items() if not field.is_required()]
    new = kind.__new__
    models = []
    for state, fields in zip(states, all_fields, strict=True):
        for name, field in optional:
            if name not in fields:  # the class has gained it since the push
                fields[name] = field.get_default(call_default_factory=True)
        state["__dict__"] = fields
        model = new(kind)
        model.__setstate__(state)
        models.append(model)
    return models


def _is_pydantic_scalar(kind: type) -> bool:
    """One of the URL and secret types that pydantic puts in a model's fields."""
    is_own = kind.__module__ in ("pydantic.networks", "pydantic.types", "pydantic_core._pydantic_core", "pydantic_core")
    return is_own and (hasattr(kind, "get_secret_value") or hasattr(kind, "unicode_string"))


def _split_pydantic_scalar(value: Any, _: Writer) -> list[Any]:
    content = value.get_secret_value() if hasattr(value, "get_secret_value") else str(value)
    return [import_path(type(value)), content]


def _join_pydantic_scalar(parts: list[Any], _: Reader) -> Any:
    path, content = parts
    package = path.partition(":")[0].partition(".")[0]
    # The package is checked first, since resolving a path imports its module.
    if package in _PYDANTIC_PACKAGES:
        kind = resolve(path)
        if _is_pydantic_scalar(kind):
            return kind(content)
    raise XComError(f"it holds a {path}, which is not one of pydantic's types")


def _serializes_itself(kind: type) -> bool:
    return callable(getattr(kind, "serialize", None)) and callable(getattr(kind, "deserialize", None))


CODECS = [
    _codec(
        "enum",
        lambda kind: issubclass(kind, enum.Enum),
        _split_member,
        lambda kind, name, value: kind(value) if name is None else kind[name],
    ),
    _codec("pydantic", is_model, _split_model, _join_model, _attribute_label),
    Codec("pydantic-scalar", _is_pydantic_scalar, _split_pydantic_scalar, _join_pydantic_scalar),
    _codec(
        "serialize",
        _serializes_itself,
        lambda value: [value.serialize(), getattr(type(value), "__version__", 0)],
        lambda kind, data, version: kind.deserialize(data, version),
        lambda value, index: ".serialize()",
    ),
    Codec(
        "row",
        _is_row,
        lambda row, _: [type(row).__name__, row._fields, *row],
        lambda parts, _: _row_class(parts[0], parts[1])(*parts[2:]),
        lambda _, index: f"[{index - 2}]",
    ),
    _codec("instance", _has_only_attributes, _split_instance, _join_instance, _attribute_label),
    _column_codec("pydantic", is_model, _split_models, _join_models),
    _column_codec("instance", _has_only_attributes, _split_instances, _join_instances),
    bulk.simple_column_of("row", _split_rows, _join_rows),
]
