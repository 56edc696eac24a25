"""The codecs, in families of one module each. A family is imported when a value first needs it."""

import functools
import importlib
import io
import reprlib
from collections.abc import Callable, Iterator, MappingView
from typing import Any, NamedTuple

from contrail.xcom.airflow_services import AirflowServices
from contrail.xcom.codecs.content import Reader, Writer
from contrail.xcom.errors import UnstorableValue, XComError

# A family's number is stored, so it never changes. Each is asked about the classes of the packages that it names.
_FAMILIES = {
    0: ("builtin", {"builtins", "collections", "array", "types"}),
    1: ("standard", {"decimal", "fractions", "ipaddress", "pathlib", "re", "uuid"}),
    2: ("times", {"datetime", "zoneinfo", "pendulum", "pytz", "dateutil", "pydantic_core"}),
    3: ("classes", set()),
    4: ("numpy_arrays", {"numpy"}),
    5: ("pandas_frames", {"pandas"}),
    6: ("arrow_tables", {"pyarrow"}),
    7: ("polars_frames", {"polars"}),
    8: ("airflow_forms", {"contrail"}),
    9: ("subclasses", set()),
    10: ("columns", set()),
}
CLASSES, NUMPY, AIRFLOW, SUBCLASSES, COLUMNS = 3, 4, 8, 9, 10
COLUMN_SUFFIX = " column"


class Codec(NamedTuple):
    """Takes a value apart into other storable values, and puts it together again. Its name is stored."""

    name: str
    handles: Callable[[type], bool]
    split: Callable[[Any, Writer], list[Any]]
    join: Callable[[list[Any], Reader], Any]
    label: Callable[[Any, int], str] = lambda value, index: ""  # a part's step in the path that an error gives
    has_keys: bool = False  # whether the parts are a key, its value, the next key and so on


def exactly(*kinds: type) -> Callable[[type], bool]:
    return lambda kind: kind in kinds


def simple(
    name: str, handles: type | Callable[[type], bool], split: Callable[[Any], list[Any]], join: Callable[..., Any]
) -> Codec:
    """A codec that attaches nothing, and whose `join` takes the parts as arguments."""
    handles = exactly(handles) if isinstance(handles, type) else handles
    return Codec(name, handles, lambda value, _: split(value), lambda parts, _: join(*parts))


def class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def is_missing_value(kind: type) -> bool:
    """Whether it is the class of pandas' `NA` or `NaT`, told without importing pandas."""
    return kind.__name__ in ("NAType", "NaTType") and kind.__module__.startswith("pandas.")


def key_label(key: Any) -> str:
    return f"[{reprlib.repr(key)}]"


@functools.lru_cache(maxsize=1024)
def for_type(kind: type, airflow: AirflowServices) -> tuple[int, Codec]:
    package = str(kind.__module__).partition(".")[0]
    for family, (_, packages) in _FAMILIES.items():
        if package not in packages:
            continue
        if codec := _find(family, kind):
            return family, codec
    if airflow.is_lazy_sequence(kind):
        return AIRFLOW, by_name(AIRFLOW, "lazy")
    if airflow.has_serializer(kind):
        return AIRFLOW, by_name(AIRFLOW, "serialized")
    if codec := _find(CLASSES, kind):
        return CLASSES, codec
    if issubclass(kind, Iterator | MappingView) and not issubclass(kind, io.IOBase):
        raise UnstorableValue(f"a {kind.__name__} holds no items of its own. Push `list(value)`.")
    raise UnstorableValue(
        f"a {class_name(kind)} would not come back as it is. Convert it to plain data, make its class a dataclass, "
        "or give that a `serialize()` method and a static `deserialize(data, version)`."
    )


@functools.cache
def by_name(family: int, name: str) -> Codec:
    try:
        return _family(family)[name]
    except KeyError:
        raise XComError(f"it holds a {name!r}, which only a later release of Contrail can read") from None


def column_codec(family: int, name: str) -> Codec | None:
    """The codec that stores many values at once, where the codec of that name stores one."""
    return _family(family).get(name + COLUMN_SUFFIX)


def _find(family: int, kind: type) -> Codec | None:
    return next((codec for codec in _family(family).values() if codec.handles(kind)), None)


@functools.cache
def _family(number: int) -> dict[str, Codec]:
    return {codec.name: codec for codec in importlib.import_module(f"{__name__}.{_FAMILIES[number][0]}").CODECS}
