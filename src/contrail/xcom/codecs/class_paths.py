"""Name a user's class, and find it again. It is loaded only if Airflow's settings permit it, and never by pickle."""

import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any, get_origin

from contrail.xcom.airflow_services import AirflowServices
from contrail.xcom.codecs import class_name
from contrail.xcom.errors import UnloadableClass, UnstorableValue, XComError

_SETTING = "[core] allowed_deserialization_classes"
_PYDANTIC_MODELS = {"pydantic.main.BaseModel", "pydantic.v1.main.BaseModel"}
_DAG_MODULE = re.compile(r"unusual_prefix_[0-9a-f]{40}")  # Airflow's name for a DAG's file holds a hash of its path
_TYPE_ARGUMENTS = {kind.__name__: kind for kind in (bool, bytes, dict, float, int, list, str, tuple, Any)}

# Libraries' classes that need no permission: each is data alone, and its module comes with Python or Airflow.
_HARMLESS = {
    "calendar.Day",
    "calendar.Month",
    "decimal.DecimalTuple",
    "http.HTTPMethod",
    "http.HTTPStatus",
    "markupsafe.Markup",
    "re.RegexFlag",
    "signal.Signals",
    "socket.AddressFamily",
    "socket.SocketKind",
    "sqlalchemy.sql.elements.quoted_name",
    "urllib.parse.DefragResult",
    "urllib.parse.ParseResult",
    "urllib.parse.SplitResult",
    "uuid.SafeUUID",
}

# `airflow dags test` imports a DAG's file again, while its tasks go on using the classes of the first import.
_superseded: dict[str, type] = {}


def _may_load(airflow: AirflowServices, name: str) -> bool:
    return name in _HARMLESS or airflow.may_load(name)


def import_path(kind: type) -> str | None:
    """The name by which another process finds this very class."""
    with contextlib.suppress(ImportError, AttributeError, ValueError):
        path = f"{kind.__module__}:{kind.__qualname__}"
        found = resolve(path)
        if found is kind:
            return path
        if _DAG_MODULE.match(path) and class_name(found) == class_name(kind):
            _superseded[path] = kind
            return path
    return None


def resolve(path: str) -> Any:
    # Not pkgutil.resolve_name, which refuses the hyphens that a DAG file's module name may hold.
    module, _, name = path.partition(":")
    return functools.reduce(getattr, name.split("."), __import__(module, fromlist=["_"]))


def stored_name(kind: type, airflow: AirflowServices) -> str | list[Any]:
    """A class's path. For a generic model, such as `Page[int]`, its origin's and then its arguments'."""
    generic = getattr(kind, "__pydantic_generic_metadata__", {})
    if generic.get("origin"):
        return [stored_name(generic["origin"], airflow), *(_argument_name(each, airflow) for each in generic["args"])]
    path = import_path(kind)
    if not path:
        raise UnloadableClass(
            f"its class {class_name(kind)} cannot be imported by that name. Define it at the top level of a module."
        )
    if not _may_load(airflow, class_name(kind)):
        pattern = _DAG_MODULE.sub("unusual_prefix_*", class_name(kind))
        raise UnloadableClass(f"no task may load its class. Add {pattern} to {_SETTING}.")
    return path


def _argument_name(argument: Any, airflow: AirflowServices) -> str | list[Any]:
    if argument in _TYPE_ARGUMENTS.values():
        return str(argument.__name__)
    if not isinstance(argument, type) or get_origin(argument):
        raise UnstorableValue(f"its class has the argument {argument}. Give it a name: `class Name(Model[...])`.")
    return stored_name(argument, airflow)


def load_class(path: str | list[Any], airflow: AirflowServices, handles: Callable[[type], bool]) -> Any:
    if isinstance(path, list):
        arguments = [_TYPE_ARGUMENTS.get(str(each)) or load_class(each, airflow, lambda _: True) for each in path[1:]]
        return load_class(path[0], airflow, is_model)[tuple(arguments)]
    name = path.replace(":", ".")
    if not _may_load(airflow, name):
        raise XComError(f"it holds a {name}, which {_SETTING} does not permit")
    try:
        kind = _superseded.get(path) or resolve(path)
    except (ImportError, AttributeError) as error:
        raise XComError(f"it holds a {name}, which cannot be imported here ({error})") from error
    # A permitted module also holds whatever it has imported.
    if not isinstance(kind, type) or not handles(kind) or not _may_load(airflow, class_name(kind)):
        raise XComError(f"it holds a {name}, which is no longer that kind of class, or not one that is permitted")
    return kind


def is_model(kind: type) -> bool:
    return any(class_name(base) in _PYDANTIC_MODELS for base in kind.__mro__)
