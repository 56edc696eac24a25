"""Turn a stream of unknown length into a row's content, with an object behind it if it grows long enough."""

import base64
import contextlib
import reprlib
from collections.abc import Callable, Sized
from typing import Any, NamedTuple

from contrail.storage import Store
from contrail.xcom import compression
from contrail.xcom.container import ContainerWriter, Secret
from contrail.xcom.reference import Reference

# A disk takes bytes faster than zstd shrinks them, so unless asked we compress only so much for one.
_LOCAL_COMPRESS_LIMIT = 4 * 2**20
_PREVIEW_LIMIT = 4096


class Summary(NamedTuple):
    """What Airflow's pages show of a value. `preview` is called only for a small one in the database."""

    type: str
    shape: str | None = None
    preview: Callable[[], str | None] = lambda: None

    @classmethod
    def of(cls, value: Any) -> "Summary":
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        if package in ("numpy", "pandas", "polars", "pyarrow"):
            shape = getattr(value, "shape", None)
            if shape:
                return cls(f"{package}.{kind.__name__}", " x ".join(map(str, shape)))
        name = kind.__name__ if package == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
        return cls(name, _length(value), lambda: _preview(value))


def _length(value: Any) -> str | None:
    with contextlib.suppress(TypeError, OverflowError):
        if isinstance(value, Sized):
            return str(len(value))
    return None


def _preview(value: Any) -> str | None:
    shortener = reprlib.Repr()
    shortener.maxother = shortener.maxstring = 100
    try:
        text = shortener.repr(value)[:300]
    except Exception:  # a user's `__repr__`, or an integer too long to print
        return None
    return text if text.isprintable() else ascii(text)[1:-1]


class Encryption(NamedTuple):
    dag_id: str
    key_id: str
    key: bytes

    def secret(self, name: str) -> Secret:
        """Bound to the DAG and to the object's file name, so that no other object decrypts in its place."""
        file_name = name.rpartition("/")[2]
        return Secret(self.key, f"{self.dag_id}/{file_name}")


class ValueWriter:
    """Holds a stream until it is `limit` bytes long, and then passes it to the object that `new_object` names."""

    def __init__(
        self, limit: float, new_object: Callable[[], tuple[Store, str]], method: str, encryption: Encryption | None
    ) -> None:
        self._limit = limit
        self._new_object = new_object
        self._method = method
        self._encryption = encryption
        self._held = bytearray()
        self._writer: ContainerWriter | None = None
        self._url: str | None = None
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> "ValueWriter":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, data: memoryview, width: int = 1) -> None:
        if self._writer is None:
            if len(self._held) + len(data) < self._limit:
                self._held += data
                return
            self._writer = self._start_object()
        self._writer.write(data, width)

    def finish(self, summary: Summary) -> Reference:
        data = None
        if self._writer:
            written = self._writer.finish()
            self._stack.close()  # which completes the object
        else:  # it stays in the row
            inline = bytearray()
            written = self._start(inline.extend, "", None).finish()
            data = base64.b64encode(inline).decode()
        shows_content = not self._url and not self._encryption and written.size < _PREVIEW_LIMIT
        return Reference(
            type=summary.type,
            shape=summary.shape,
            preview=summary.preview() if shows_content else None,
            bytes=written.size,
            stored_bytes=written.stored_size,
            checksum=written.checksum,
            url=self._url,
            data=data,
            dag_id=self._encryption.dag_id if self._encryption else None,
            key_id=self._encryption.key_id if self._encryption else None,
        )

    def _start_object(self) -> ContainerWriter:
        store, name = self._new_object()
        compress_limit = None
        if store.base.scheme == "file" and self._method == compression.AUTO:
            compress_limit = _LOCAL_COMPRESS_LIMIT
        emit = self._stack.enter_context(store.create(name))
        self._url = store.base.url(name)
        return self._start(emit, name, compress_limit)

    def _start(self, emit: Callable[[Any], object], name: str, compress_limit: int | None) -> ContainerWriter:
        secret = self._encryption.secret(name) if self._encryption else None
        writer = ContainerWriter(emit, self._method, secret, compress_limit)
        writer.write(memoryview(self._held))
        self._held = bytearray()
        return writer
