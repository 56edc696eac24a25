"""Name files and objects as OpenLineage does, and tell data from a program's own files."""

import functools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from contrail.capture import recorder, reports
from contrail.model import systems
from contrail.model.endpoints import endpoint_at
from contrail.model.lineage import DatasetId, FileId

_URL = re.compile(r"([A-Za-z][\w+.-]*)://(?:([^/]*)@)?([^/]*)(.*)", re.DOTALL)
_NOT_LASTING = frozenset({"memory", "data", "zip", "tar"})
_S3_HOST = r"s3(?:[.-](?!website)[\w-]+)*\.amazonaws\.com"
_KEY = r"/(?P<key>[^?#]*[^?#/])(?=[?#]|$)"
_OBJECT_URLS = (
    ("s3", rf"https?://(?P<bucket>[\w.-]+)\.{_S3_HOST}(?::443)?{_KEY}"),
    ("s3", rf"https?://{_S3_HOST}(?::443)?/(?P<bucket>[\w.-]+){_KEY}"),
    # A signed URL of a server that is one's own, such as MinIO.
    ("s3", rf"https?://(?:[\w-]+|[\d.]+)(?::\d+)?/(?P<bucket>[\w.-]+){_KEY}.*[?&](?:X-Amz-Signature|AWSAccessKeyId)="),
    ("gs", rf"https?://(?P<bucket>[\w.-]+)\.storage\.googleapis\.com(?::443)?{_KEY}"),
    ("gs", rf"https?://storage\.googleapis\.com(?::443)?/(?!(?:\w+/)?storage/v1)(?P<bucket>[\w.-]+){_KEY}"),
    ("abfss", rf"https?://(?P<account>\w+)\.(?:blob|dfs)\.core\.windows\.net(?::443)?/(?P<bucket>[\w$-]+){_KEY}"),
)
_MAY_BE_AN_OBJECT = re.compile(r"\.amazonaws\.com|\.googleapis\.com|\.windows\.net|X-Amz-Signature|AWSAccessKeyId")

_SYSTEM_FOLDERS = (
    *("/proc", "/sys", "/etc", "/run", "/var/run", "/lib", "/lib64", "/bin", "/sbin", "/System", "/Library"),
    *("/usr/bin", "/usr/lib", "/usr/share", "/usr/include", "/usr/local/bin", "/usr/local/lib", "/usr/local/share"),
)
_LIBRARY_FOLDER = re.compile(
    r"""
    /(?: site-packages | dist-packages | __pycache__ | \.git | \.cache/huggingface
       | (?:models|datasets|spaces)--[^/]+/(?:blobs|refs|snapshots|\.no_exist)  # Hugging Face's cache, wherever it is
    )/
    """,
    re.VERBOSE,
)


@functools.cache
def _folders_without_data() -> tuple[str, ...]:
    prefixes = {sys.prefix, sys.base_prefix}
    python = [os.path.join(prefix, name) for prefix in prefixes for name in ("lib", "bin", "share", "etc", "ssl")]
    hidden_in_home = [os.path.expanduser(f"~/.{name}") for name in ("aws", "azure", "cache", "config", "ssh", "kube")]
    return tuple(f"{folder}/" for folder in (*_SYSTEM_FOLDERS, *python, *hidden_in_home))


def is_ignored(path: str) -> bool:
    """Whether a path is the system's, this Python's own, or one that the recording leaves out."""
    if f"{path}/".startswith(_folders_without_data()) or _is_in_library(path.rpartition("/")[0]):
        return True
    return recorder.current is not None and recorder.current.ignores(path)


@functools.lru_cache(maxsize=1024)
def _is_in_library(folder: str) -> bool:
    folder += "/"
    if folder.startswith("/dev/"):
        return not folder.startswith("/dev/shm/")
    return ".egg-info/" in folder or ".dist-info/" in folder or bool(_LIBRARY_FOLDER.search(folder))


def local_file(path: str) -> FileId | None:
    path = os.path.abspath(path)
    return None if is_ignored(path) else FileId("file", path)


def local_path(dataset: DatasetId) -> str | None:
    """The file on this machine that holds a dataset, which for a table is its database's."""
    if dataset.namespace == "file":
        return dataset.name
    scheme, _, path = dataset.namespace.partition("://")
    return path if systems.of_scheme(scheme).address == "path" and path.startswith("/") else None


def state_of(path: str) -> reports.FileState | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def folders_of(path: str) -> Iterator[str]:
    """A path's folders from the outermost, and then the path itself."""
    yield from (path[: slash.start()] for slash in re.finditer("/", path) if slash.start())
    yield path


def after_move(dataset: DatasetId, source: FileId, target: FileId) -> DatasetId | None:
    """A dataset's new name, if it was in a file or a folder that has moved."""
    is_file = isinstance(dataset, FileId)
    path = dataset.name if is_file and dataset.namespace == source.namespace else local_path(dataset)
    if not path or source.name not in folders_of(path):
        return None
    path = target.name + path.removeprefix(source.name)
    if is_file:
        return FileId(target.namespace, path)
    if dataset.namespace.startswith("duckdb:"):
        return duckdb_table(path, *dataset.name.split(".")[1:])
    return DatasetId(f"sqlite://{path}", dataset.name)


def duckdb_table(file: str, *parts: str) -> DatasetId:
    """An attached database has any alias, but one name: its file's."""
    return DatasetId(f"duckdb://{file}", ".".join((os.path.basename(file).partition(".")[0], *parts)))


def bucket_object(scheme: str, bucket: str, key: str) -> FileId:
    return FileId(f"{scheme}://{bucket}", key.strip("/") or "/")


def azure_blob(account: str, container: str, key: str) -> FileId:
    return bucket_object(systems.AZURE.scheme, f"{container}@{account}{systems.AZURE_SUFFIX}", key)


def object_at(url: str) -> FileId | None:
    """The object behind a bucket's public or signed HTTP URL.

    >>> object_at("https://lake.s3.eu-west-1.amazonaws.com/in/a%20b.csv?X-Amz-Signature=0")
    FileId(namespace='s3://lake', name='in/a b.csv')
    """
    if not _MAY_BE_AN_OBJECT.search(url):
        return None
    for scheme, pattern in _OBJECT_URLS:
        found = re.match(pattern, url)
        if found and scheme == "abfss":
            return azure_blob(found["account"], found["bucket"], unquote(found["key"]))
        if found:
            return bucket_object(scheme, found["bucket"], unquote(found["key"]))
    return None


def locate(source: object, options: Mapping[str, Any] | None = None) -> FileId | None:
    """The dataset behind a path, a URL or an open file. `options` are the library's storage options."""
    if isinstance(source, bytes | int | None):
        return None
    if isinstance(source, str):
        return _locate_text(source, options or {})
    if (filesystem := getattr(source, "fs", None)) and isinstance(path := getattr(source, "path", None), str):
        return locate_in(filesystem, path)
    if hasattr(type(source), "table_uri"):  # a Delta table
        return _locate_text(source.table_uri, getattr(source, "_storage_options", None) or {})  # type: ignore[attr-defined]
    if isinstance(source, os.PathLike):
        return _locate_text(os.fsdecode(source), options or {})
    if type(source).__module__ in ("zipfile", "tarfile") and hasattr(source, "read1"):  # a member, named like a file
        return None
    name = getattr(source, "name", None)
    return local_file(name) if isinstance(name, str) and hasattr(source, "fileno") and os.path.isfile(name) else None


def locate_in(filesystem: Any, path: str) -> FileId | None:
    """The dataset at a path of an fsspec or Arrow file system."""
    if hasattr(filesystem, "base_fs"):
        return locate_in(filesystem.base_fs, filesystem.base_path + path)
    if wrapped := getattr(getattr(filesystem, "handler", None), "fs", None):
        return locate_in(wrapped, path)
    protocol = getattr(filesystem, "type_name", None) or filesystem.protocol
    scheme = protocol if isinstance(protocol, str) else protocol[0]
    options = {"account_name": getattr(filesystem, "account_name", None)}
    system = systems.of_client(scheme)
    if "://" in path or system is systems.FILE:
        return _locate_text(path, options)
    if system.kind == "bucket":
        return _locate_text(f"{scheme}://{path.lstrip('/')}", options)
    settings = getattr(filesystem, "storage_options", {})
    host = ":".join(str(settings[key]) for key in ("host", "port") if settings.get(key))
    return _locate_text(f"{scheme}://{host}/{path.lstrip('/')}", options)


def _locate_text(text: str, options: Mapping[str, Any]) -> FileId | None:
    if "\n" in text or not 0 < len(text) < 4096:
        return None  # some readers take the document itself in place of its path
    if endpoint := endpoint_at(text):
        return object_at(text) or endpoint
    if "::" in text:  # fsspec chains caches and archives in front of the real location
        inner = text.rpartition("::")[2]
        return _locate_text(inner, options) if _URL.fullmatch(inner) else local_file(os.path.expanduser(text))
    url = _URL.fullmatch(text)
    if not url:
        return local_file(os.path.expanduser(text))
    scheme, user, host, path = url[1].lower(), url[2], url[3], url[4]
    system = systems.of_client(scheme)
    if system is systems.FILE:
        return local_file(path if os.path.exists(path) else unquote(path))
    if scheme in _NOT_LASTING:
        return None
    path = re.sub(r"\?[\w.-]+=.*", "", path, flags=re.DOTALL)  # a query may hold a signature
    if system is systems.AZURE:
        # Before a host without dots stands an Airflow connection, but for `wasbs`, which Airflow cannot open.
        if user and ("." in host or scheme.startswith("wasb")):
            return azure_blob(host.partition(".")[0], user, path)
        account = _azure_account(options)
        return azure_blob(account, host, path) if account else bucket_object(system.scheme, host, path)
    if system.kind == "bucket":
        return bucket_object(system.scheme, host, path)
    return FileId(f"{scheme}://{host.partition('?')[0].lower()}", path.partition("?")[0] or "/")


def _azure_account(options: Mapping[str, Any]) -> str | None:
    for key in ("account_name", "azure_storage_account_name"):
        if options.get(key):
            return str(options[key])
    connection = options.get("connection_string") or os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "")
    named = re.search(r"AccountName=([^;]+)", connection)
    return named[1] if named else os.environ.get("AZURE_STORAGE_ACCOUNT_NAME")
