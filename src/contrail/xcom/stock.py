"""The stock backend's format: a row holds a bare URL, and the object holds Airflow's JSON, compressed by its suffix."""

import bz2
import gzip
import importlib
import io
import json
import lzma
import re
import uuid
import zipfile
from collections.abc import Callable
from typing import Any, NamedTuple

import zstandard

from contrail.storage.paths import is_contained
from contrail.xcom.airflow_services import AirflowServices
from contrail.xcom.errors import DamagedValue, XComError
from contrail.xcom.locations import Origin

_GENERATED_RUN_ID = re.compile(r"/(?:manual|scheduled|backfill|(?:asset|dataset)_triggered)__\d{4}-[^/]+/[^/]+/")


class _Format(NamedTuple):
    suffix: str
    compress: Callable[[bytes], Any]
    expand: Callable[[bytes], Any]


def _zip(data: bytes) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("file", data)
    return buffer.getvalue()


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return archive.read(archive.namelist()[0])


def _unzstd(data: bytes) -> bytes:
    stream = zstandard.ZstdDecompressor().decompressobj()
    content = stream.decompress(data)
    if not stream.eof:
        raise EOFError("the stream ends early")
    return content


def _lz4() -> Any:
    return importlib.import_module("cramjam").lz4


_FORMATS = {
    "gzip": _Format(".gz", gzip.compress, gzip.decompress),
    "bz2": _Format(".bz2", bz2.compress, bz2.decompress),
    "xz": _Format(".xz", lzma.compress, lzma.decompress),
    "lzma": _Format(".lzma", lzma.compress, lzma.decompress),
    "zip": _Format(".zip", _zip, _unzip),
    "zstd": _Format(".zst", zstandard.compress, _unzstd),
    "lz4": _Format(".lz4", lambda data: _lz4().compress(data), lambda data: _lz4().decompress(data)),
}


def expand(name: str, data: bytes) -> bytes:
    """The JSON in an object."""
    for known in _FORMATS.values():
        if name.endswith(known.suffix):
            try:
                return bytes(known.expand(data))
            except ImportError:
                raise
            except Exception as error:  # each library has errors of its own
                raise DamagedValue(f"it is truncated or was altered ({error})") from error
    return data


def parse_json(text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise DamagedValue("it is truncated or was altered (it is not valid JSON)") from None


def load_json(text: bytes, airflow: AirflowServices) -> Any:
    parsed = parse_json(text)
    return airflow.deserialize(parsed) if holds_classes(text) else parsed


def holds_classes(text: bytes) -> bool:
    return b'"__classname__"' in text or b'"__type"' in text


def new_object(origin: Origin, text: bytes, compression: str) -> tuple[str, bytes]:
    """The name and the content that the stock backend would write."""
    folder = "/".join(origin)
    if not is_contained(folder) or folder.count("/") != 2:
        raise XComError("its ids cannot be folder names in the stock backend's layout")
    if known := _FORMATS.get(compression):
        return f"{folder}/{uuid.uuid4()}{known.suffix}", bytes(known.compress(text))
    return f"{folder}/{uuid.uuid4()}", text


def names_a_run(url: str) -> bool:
    """Whether the URL has a run id of Airflow's making where the stock backend puts one, as a user's hardly would."""
    return bool(_GENERATED_RUN_ID.search(url))
