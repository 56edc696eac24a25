"""One spelling for each dataset, however a producer wrote its name."""

import functools
import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from contrail.model.lineage import DatasetId
from contrail.model.paths import fold_path, is_part_file

_SCHEMES = {
    "s3a": "s3",
    "s3n": "s3",
    "gcs": "gs",
    "abfs": "abfss",
    "wasb": "wasbs",
    "postgresql": "postgres",
    "sqlserver": "mssql",
}
_DEFAULT_PORTS = {
    "postgres": 5432,
    "mysql": 3306,
    "mariadb": 3306,
    "redshift": 5439,
    "mssql": 1433,
    "oracle": 1521,
    "teradata": 1025,
    "cassandra": 9042,
    "kafka": 9092,
    "hive": 9083,
}
# Here the host may name a service that has no port, so the default is left out instead of added.
_IMPLIED_PORTS = {"hdfs": 8020, "snowflake": 443, "http": 80, "https": 443, "ftp": 21, "sftp": 22}
_BUCKETS = frozenset({"s3", "gs", "abfss", "wasbs", "oss", "r2"})
_FILE_SYSTEMS = frozenset({"file", "hdfs", "dbfs", "ftp", "sftp"})
_NAMED_BY_PATH = frozenset({"sqlite", "duckdb", "xcom"})
_CONTAINER_AT_ACCOUNT = frozenset({"abfss", "wasbs"})

_URL = re.compile(r"([A-Za-z][A-Za-z0-9.-]*)(?:\+\w+)?://(.*)", re.DOTALL)
_PORT = re.compile(r":\d+$")
_SNOWFLAKE_PART = re.compile(r'"(?:[^"]|"")*"|[^."]+')
_PLAIN_UPPER_CASE = re.compile(r'"[A-Z_][A-Z0-9_$]*"')
_MOST_READINGS = 64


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
    scheme, namespace, folder = _split_namespace(namespace)
    if scheme == "snowflake":
        return DatasetId(namespace, _SNOWFLAKE_PART.sub(_snowflake_part, name))
    if scheme not in _BUCKETS and scheme not in _FILE_SYSTEMS:
        return DatasetId(namespace, name)
    if _URL.match(name) and (inner := _split_namespace(name))[1] == namespace:
        name = inner[2]
    elif folder.strip("/"):
        name = f"{folder.rstrip('/')}/{name.lstrip('/')}"
    if scheme in _BUCKETS:
        return DatasetId(namespace, name.strip("/") or "/")
    if scheme == "file" and not name.startswith("/"):
        return DatasetId(namespace, name)
    return DatasetId(namespace, posixpath.normpath("/" + name.lstrip("/")))


def holds_files(namespace: str) -> bool:
    """Whether the names in a canonical namespace are paths."""
    scheme = namespace.partition(":")[0]
    return scheme in _BUCKETS or scheme in _FILE_SYSTEMS


def uri(namespace: str, name: str) -> str:
    """A dataset's namespace and name as one text, which `readings` takes apart again."""
    if holds_files(namespace) and name.startswith("/"):
        return f"{namespace}{name}" if "://" in namespace else f"{namespace}://{name}"
    return f"{namespace}/{name}"


def readings(text: str) -> Iterator[DatasetId]:
    """Each way to split a URI into a namespace and a name, since a namespace may hold slashes itself."""
    for separator in islice(re.finditer("://|[/:]", text), _MOST_READINGS):
        yield DatasetId(text[: separator.start()], text[separator.end() :])
        if separator[0] == "/":
            yield DatasetId(text[: separator.start()], text[separator.start() :])


@functools.lru_cache(maxsize=1 << 10)
def _split_namespace(namespace: str) -> tuple[str, str, str]:
    """The scheme, the canonical namespace, and the folder that was written into it."""
    url = _URL.fullmatch(namespace)
    if not url:
        bare = namespace.rstrip(":/").lower()
        return (bare, bare, "") if bare in _FILE_SYSTEMS else ("", namespace, "")
    scheme = _SCHEMES.get(url[1].lower(), url[1].lower())
    if scheme in _NAMED_BY_PATH:
        return scheme, f"{scheme}://{url[2]}", ""
    authority, slash, path = url[2].partition("/")
    host = _canonical_host(scheme, authority)
    if scheme in _BUCKETS or scheme in _FILE_SYSTEMS:
        return scheme, f"{scheme}://{host}" if host else scheme, slash + path
    return scheme, f"{scheme}://{host}{slash}{path}".rstrip("/"), ""


def _canonical_host(scheme: str, authority: str) -> str:
    host = (authority if scheme in _CONTAINER_AT_ACCOUNT else authority.rpartition("@")[2]).lower()
    if scheme in _IMPLIED_PORTS:
        host = host.removesuffix(f":{_IMPLIED_PORTS[scheme]}")
    if scheme in _DEFAULT_PORTS and host and not _PORT.search(host):
        return f"{host}:{_DEFAULT_PORTS[scheme]}"
    if scheme == "snowflake":
        return host.removesuffix(".snowflakecomputing.com")
    return "" if (scheme, host) == ("file", "localhost") else host


def _snowflake_part(part: re.Match[str]) -> str:
    if not part[0].startswith('"'):
        return part[0].upper()
    return part[0].strip('"') if _PLAIN_UPPER_CASE.fullmatch(part[0]) else part[0]
