"""What the calls of the libraries for files, buckets, frames and HTTP do."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Final

from contrail.code.dags import databases
from contrail.code.dags.code_files import OPENERS, opened_path
from contrail.code.dags.operations import Copy, File, Load, Operation, Query, Remove, Request, Save, Server, Table, gap
from contrail.code.sql_sites import looks_like_sql
from contrail.code.unknowns import has_unknown
from contrail.code.walk.objects import DATA, Foreign

FRAME_PACKAGES: Final = frozenset({"pandas", "polars", "numpy", "pyarrow", "geopandas", "pyspark", DATA})

_FORMATS: Final = (
    "csv|tsv|parquet|json|ndjson|excel|feather|orc|avro|ipc|pickle|xml|html|fwf|hdf|stata|sas|spss|table|delta|dataset"
)
_READER: Final = re.compile(rf"(?:read|scan)_(?:{_FORMATS})|loadtxt|genfromtxt|ParquetFile|ParquetDataset|ExcelFile")
_WRITER: Final = re.compile(rf"(?:to|write|sink)_(?:{_FORMATS})|write_to_dataset|savetxt|ExcelWriter")
_MAY_MOVE_DATA: Final = re.compile(
    r"(?:read|scan|sink|write|load|save|upload|download|open)_\w+|to_(?:gbq|file|postgis)|save\w*|load|dataset|\w*Writer"
    r"|insertInto|jdbc|sql|table|toTable|start|textFile"
)
_PATH_NAMES: Final = ("path", "path_or_buf", "filepath_or_buffer", "source", "file", "io", "excel_writer", "where")
_FILE_SYSTEMS: Final = {"S3FileSystem()": "s3://", "GcsFileSystem()": "gs://", "GCSFileSystem()": "gs://"}
_IN_MEMORY: Final = ("io.StringIO()", "io.BytesIO()", "pandas.ExcelWriter()", "pandas.ExcelFile()")
_SPARK_FORMATS: Final = ("parquet", "csv", "json", "orc", "text", "load", "save")
_HTTP_METHODS: Final = ("get", "post", "put", "patch", "delete")
_OF_A_RESOURCE: Final = re.compile(r"\.(?:Bucket|Object|get_bucket)\(\)\.")
_ONLY_LOOK: Final = re.compile(r"(?:list|check_for|head|exists|get_conn|get_session|get_paginator|paginate)\w*|client")

Operations = Sequence[Operation] | None
"""None for a call that is not known."""


def object_at(scheme: str, bucket: Any, key: Any) -> File:
    """A key may be a whole URL. Without a bucket, only the connection knows one."""
    if isinstance(key, str) and key.startswith(f"{scheme}://"):
        return File(key)
    return File(f"{scheme}://{bucket or Foreign(DATA)}/{key or Foreign(DATA)}")


def of_files(call: Foreign) -> Operations:
    """The standard library's calls, and the methods of a path."""
    owner = call.owner.owner
    if opened_path(call) is not None:
        mode = call.argument(1 if call.name in OPENERS else 0, "mode", default="r")
        file = File(opened_path(call))
        if has_unknown(mode):
            return [gap("opens a file in a mode that is chosen at run time", scope=["file"])]
        return [Save(file)] if set(str(mode)) & set("wax") else [Load(file)]
    is_method = call.package == DATA or call.last_name.endswith(("_text()", "_bytes()"))
    match (f".{call.last_name}" if is_method else call.name).removesuffix("()"):
        case ".read_text" | ".read_bytes":
            return [Load(File(owner))]
        case ".write_text" | ".write_bytes":
            return [Save(File(owner))]
        case "shutil.copy" | "shutil.copy2" | "shutil.copyfile" | "shutil.copytree":
            return [Copy(File(call.argument(0, "src")), File(call.argument(1, "dst")))]
        case "shutil.move" | "os.rename" | "os.replace":
            source = File(call.argument(0, "src"))
            return [Copy(source, File(call.argument(1, "dst"))), Remove(source)]
        case ".rename" | ".copy" | ".move" if type(owner) is str and "/" in owner and call.args:
            return [Copy(File(owner), File(call.args[0]))]
        case "os.remove" | "os.unlink":
            return [Remove(File(call.argument(0)))]
        case ".unlink":
            return [Remove(File(owner))]
    return None


def of_frames(call: Foreign) -> Operations:
    name = call.last_name.removesuffix("()")
    if call.package == "pyspark" and name in _SPARK_FORMATS:
        return _of_spark(call)
    if name.startswith(("read_sql", "read_database")):
        return _read_from_database(name, call)
    if name in ("to_sql", "write_database"):
        server = databases.server_of(call.argument(1, "con", "connection")) or Server()
        table = databases.qualified(call.argument(2, "schema"), call.argument(0, "name", "table_name"))
        return [Save(Table(server, table, is_exact=True))]
    if _READER.fullmatch(name) or call.name in ("numpy.load()", "pyarrow.dataset.dataset()"):
        return [Load(file) for file in _files_in(call, 0)]
    if _WRITER.fullmatch(name) or call.name == "numpy.save()":
        takes_the_table_first = call.package == "pyarrow" and call.name.count("(") == 1
        return [Save(file) for file in _files_in(call, 1 if takes_the_table_first else 0)]
    if _MAY_MOVE_DATA.fullmatch(name) and (call.package, name) != ("pyarrow", "table"):
        return None
    return []


def _files_in(call: Foreign, position: int) -> Iterator[File]:
    given = call.argument(position, *_PATH_NAMES, "root_path", "base_dir", "target", "workbook")
    system = call.kwargs.get("filesystem")
    start = "" if system is None else _FILE_SYSTEMS.get(getattr(system, "last_name", ""), Foreign(DATA))
    for path in given if isinstance(given, list) else [given]:
        if path is None or getattr(path, "name", "") in _IN_MEMORY or getattr(path, "package", "") == "boto3":
            continue
        path = opened_path(path) or path
        yield File(path if not start or "://" in str(path) else f"{start}{path}")


def _read_from_database(name: str, call: Foreign) -> Operations:
    server = databases.server_of(call.argument(1, "con", "connection", "uri")) or Server()
    text = call.argument(0, "sql", "query", "table_name")
    is_name = isinstance(text, str) and " " not in text and not has_unknown(text) and not looks_like_sql(text)
    if name == "read_sql_table" or is_name:
        return [Load(Table(server, databases.qualified(call.kwargs.get("schema"), text), is_exact=True))]
    return [Query(server, text)]


def _of_spark(call: Foreign) -> Operations:
    """A path without a scheme is in the cluster's own file system, which the code does not name."""
    link, steps = call, []
    while isinstance(link, Foreign):
        steps.append(link.last_name)
        link = link.owner
    side = next((step for step in steps if step in ("read", "write")), None)
    paths = call.args or [call.argument(None, "path")]
    if side == "write":
        paths = paths[:1]
    if side is None or not all(isinstance(path, str) and "://" in path for path in paths):
        return None
    return [Load(File(path)) if side == "read" else Save(File(path)) for path in paths]


def of_s3_hook(name: str, call: Foreign) -> Operations:
    if name in ("load_file", "load_string", "load_bytes", "load_file_obj"):
        target = object_at("s3", call.argument(2, "bucket_name"), call.argument(1, "key"))
        return [Copy(File(call.argument(0, "filename")), target) if name == "load_file" else Save(target)]
    if name in ("read_key", "get_key", "select_key", "download_file"):
        return [Load(object_at("s3", call.argument(1, "bucket_name"), call.argument(0, "key")))]
    if name == "copy_object":
        source = object_at("s3", call.argument(2, "source_bucket_name"), call.argument(0, "source_bucket_key"))
        return [
            Copy(source, object_at("s3", call.argument(3, "dest_bucket_name"), call.argument(1, "dest_bucket_key")))
        ]
    return of_boto(name, call)


def of_boto(name: str, call: Foreign) -> Operations:
    if _OF_A_RESOURCE.search(call.name):  # whose methods have a client's names, and other parameters
        return None
    if name in ("put_object", "get_object"):
        file = object_at("s3", call.argument(None, "Bucket"), call.argument(None, "Key"))
        return [Save(file) if name == "put_object" else Load(file)]
    if name in ("upload_file", "upload_fileobj"):
        file = object_at("s3", call.argument(1, "Bucket"), call.argument(2, "Key"))
        return [Copy(File(call.argument(0, "Filename")), file) if name == "upload_file" else Save(file)]
    if name == "download_file":
        file = object_at("s3", call.argument(0, "Bucket"), call.argument(1, "Key"))
        return [Copy(file, File(call.argument(2, "Filename")))]
    return [] if _ONLY_LOOK.fullmatch(name) or name in ("S3Hook", "Session", "resource") else None


def of_gcs_hook(name: str, call: Foreign) -> Operations:
    file = object_at("gs", call.argument(0, "bucket_name"), call.argument(1, "object_name"))
    local = call.argument(2, "filename")
    if name == "upload":
        return [Copy(File(local), file) if local else Save(file)]
    if name in ("download", "download_as_byte_array"):
        return [Copy(file, File(local)) if local else Load(file)]
    return [] if _ONLY_LOOK.fullmatch(name) or name == "GCSHook" else None


def of_http_client(name: str, call: Foreign) -> Operations:
    sends_data = len(call.args) > 1 or not {"json", "data", "files"}.isdisjoint(call.kwargs)
    if name in _HTTP_METHODS:
        return [Request(name.upper(), call.argument(0, "url"), sends_data)]
    if name == "request":
        return [Request(call.argument(0, "method"), call.argument(1, "url"), sends_data)]
    return None if name in ("send", "stream") else []
