"""One spelling for each dataset, however a producer wrote its name."""

import functools
import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from contrail.model import systems
from contrail.model.endpoints import is_endpoint
from contrail.model.lineage import DatasetId
from contrail.model.paths import fold_path, is_part_file
from contrail.model.systems import System

_URL = re.compile(r"([A-Za-z][A-Za-z0-9.-]*)(?:\+\w+)?://(.*)", re.DOTALL)
_HOST_AND_PORT = re.compile(r"(.*?)(?::(\d+))?", re.DOTALL)
_NAME_PART = re.compile(r'"(?:[^"]|"")*"|[^."]+')
_PLAIN_UPPER_CASE = re.compile(r'"[A-Z_][A-Z0-9_$]*"')
_QUERY_RESULT = re.compile(r"\._(?:script)?[0-9a-f]+\.anon[\w-]*$")
_MOST_READINGS = 64
_CLUSTERS = ("kafka", "mongodb")
"""Their clients are given several servers, in any order. The first in the alphabet stands for all."""
_NO_SYSTEM = System("")
_SCHEMES_OF_FILES = frozenset(system.scheme for system in systems.SYSTEMS if system.holds_files)


class Canonical(NamedTuple):
    dataset: DatasetId
    partition: str | None = None
    is_root: bool = False
    """Whether the producer named this folder itself, and not only a part file inside it."""


def canonical(namespace: str, name: str) -> Canonical:
    """The dataset that a name stands for, with spellings merged and partitions folded.

    >>> canonical("s3a://lake", "/ev/dt=2026-05-12/part-0.parquet").dataset
    DatasetId(namespace='s3://lake', name='ev')
    """
    dataset = respell(namespace, name)
    if not holds_files(dataset.namespace):
        return Canonical(dataset)
    folded = fold_path(dataset.name)
    is_root = not is_part_file(dataset.name.rpartition("/")[2])
    return Canonical(DatasetId(dataset.namespace, folded.name), folded.partition, is_root)


def respell(namespace: str, name: str) -> DatasetId:
    """The standard spelling of a name, with nothing folded."""
    system, namespace, folder = _split_namespace(namespace)
    if not system.holds_files:
        return DatasetId(namespace, _in_standard_case(system, name))
    if _URL.match(name) and (inner := _split_namespace(name))[1] == namespace:
        name = inner[2]
    elif folder.strip("/"):
        name = f"{folder.rstrip('/')}/{name.lstrip('/')}"
    if system.kind == "bucket":
        return DatasetId(namespace, name.strip("/") or "/")
    if system is systems.FILE and not name.startswith("/"):
        return DatasetId(namespace, name)
    return DatasetId(namespace, posixpath.normpath("/" + name.lstrip("/")))


def standard_namespace(namespace: str) -> str:
    """The standard spelling of a namespace.

    >>> standard_namespace("mariadb://me@DB")
    'mysql://db:3306'
    """
    return _split_namespace(namespace)[1]


class Place(NamedTuple):
    """Where a dataset lies. Only a table has a database and a schema, and each is empty where its name tells none."""

    system: str
    database: str = ""
    schema: str = ""


def place_of(namespace: str, name: str) -> Place:
    """For a canonical name.

    >>> place_of("postgres://db:5432", 'shop."v1.2".orders')
    Place(system='postgres', database='shop', schema='"v1.2"')
    >>> place_of("mysql://db:3306", "shop.orders")
    Place(system='mysql', database='shop', schema='')
    """
    scheme = namespace.partition(":")[0]
    system = systems.of_scheme(scheme)
    if system.kind != "database" or "/" in name:
        return Place(system.scheme)
    qualifiers = _NAME_PART.findall(name)[:-1]
    if system.depth < 3:
        return Place(system.scheme, database="".join(qualifiers[:1]))
    if len(qualifiers) > 1:
        return Place(system.scheme, qualifiers[0], ".".join(qualifiers[1:]))
    return Place(system.scheme, schema="".join(qualifiers))


def table_at(url: str) -> DatasetId | None:
    """The table or topic at a URI as Airflow's Assets spell it. None for a path, or the URL of a file.

    >>> table_at("trino://db/hive/web/clicks")
    DatasetId(namespace='trino://db:8080', name='hive.web.clicks')
    """
    scheme, is_url, rest = url.partition("://")
    system = systems.of_client(scheme)
    if not is_url or system.kind not in ("database", "broker"):
        return None
    authority, _, path = rest.partition("?")[0].partition("/")
    parts = path.strip("/").split("/")
    if system.address == "none":
        return respell(system.scheme, ".".join([authority, *parts]))
    if system.address == "path":
        folder = "/".join([authority, *parts[:-1]])
        return respell(f"{system.scheme}://{folder}", parts[-1] or authority)
    host = authority.rpartition("@")[2]
    return respell(f"{system.scheme}://{host}", ".".join(parts) or host)


def is_query_result(table: str) -> bool:
    """Whether a table of BigQuery's is the anonymous one that holds a query's result for a day.

    >>> is_query_result("shop._6a9f2c.anon7d1e")
    True
    """
    return bool(_QUERY_RESULT.search(table))


def holds_files(namespace: str) -> bool:
    """Whether the names in a canonical namespace are paths."""
    return namespace.partition(":")[0] in _SCHEMES_OF_FILES


def uri(namespace: str, name: str) -> str:
    """A dataset's namespace and name as one text, which `readings` takes apart again."""
    has_paths = holds_files(namespace) or is_endpoint(DatasetId(namespace, name))
    if has_paths and name.startswith("/"):
        return f"{namespace}{name}" if "://" in namespace else f"{namespace}://{name}"
    return f"{namespace}/{name}"


def readings(text: str) -> Iterator[DatasetId]:
    """Each way to split a URI into a namespace and a name, since a namespace may hold slashes itself."""
    for separator in islice(re.finditer("://|[/:]", text), _MOST_READINGS):
        yield DatasetId(text[: separator.start()], text[separator.end() :])
        if separator[0] == "/":
            yield DatasetId(text[: separator.start()], text[separator.start() :])


@functools.lru_cache(maxsize=1 << 10)
def _split_namespace(namespace: str) -> tuple[System, str, str]:
    """The system, the canonical namespace, and the folder that was written into it."""
    url = _URL.fullmatch(namespace)
    if not url:
        system = systems.of_scheme(namespace.rstrip(":/"))
        if system.kind == "file_system":
            return system, system.scheme, ""
        if system.port and namespace.endswith(":"):  # what is left of a URL without a host
            return system, f"{system.scheme}:", ""
        return _NO_SYSTEM, namespace, ""
    system = systems.of_scheme(url[1])
    if system.address == "path":
        return system, f"{system.scheme}://{url[2]}", ""
    authority, slash, path = url[2].partition("/")
    if system.scheme in _CLUSTERS:
        servers = authority.rpartition("@")[2].split(",")
        host = min(_standard_address(system, server)[1] for server in servers)
    else:
        system, host = _standard_address(system, authority)
    if not system.holds_files:
        return system, f"{system.scheme}://{host}{slash}{path}".rstrip("/"), ""
    if not host:
        return system, system.scheme, slash + path
    return system, f"{system.scheme}://{host}", slash + path


def _standard_address(system: System, authority: str) -> tuple[System, str]:
    """The host with its port, and the system that answers there."""
    if system.address != "container@host":
        authority = authority.rpartition("@")[2]
    address = _HOST_AND_PORT.fullmatch(authority.lower())
    assert address  # the pattern fits any text
    host, port = address.groups()

    if port in map(str, (system.port, *system.other_ports)):
        port = None
    if host and not port and system.port and system.shows_port:
        port = str(system.port)
    if system is systems.POSTGRES and systems.redshift_cluster(host):
        system = systems.REDSHIFT  # PostgreSQL's drivers reach it too
    if system.standard_host:
        host = system.standard_host(host)
    return system, f"{host}:{port}" if port else host


def _in_standard_case(system: System, name: str) -> str:
    if system.case == "upper":
        return _NAME_PART.sub(_upper_unless_quoted, name)
    # A name with a slash is a path on the database's side, as in a volume, and letter case matters there.
    if system.case == "lower" and "/" not in name:
        return name.lower()
    return name


def _upper_unless_quoted(part: re.Match[str]) -> str:
    if not part[0].startswith('"'):
        return part[0].upper()
    return part[0].strip('"') if _PLAIN_UPPER_CASE.fullmatch(part[0]) else part[0]
