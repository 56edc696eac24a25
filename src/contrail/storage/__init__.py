"""Object storage, for XComs and the spool. A store holds the objects below one base path, by relative names."""

import abc
import contextlib
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar

from contrail.storage.connections import Connections
from contrail.storage.errors import BrokenUpload, NoSuchObject, StorageError, StoreUnavailable
from contrail.storage.paths import BasePath, is_contained
from contrail.storage.retries import Limits, reason_for
from contrail.support.errors import ContrailError

DEFAULT_LIMITS = Limits()
_UPLOAD_ATTEMPTS = 3

T = TypeVar("T")
Write = Callable[[Any], object]


class Readable(Protocol):
    def readinto(self, target: memoryview, /) -> int | None: ...


class Entry(NamedTuple):
    name: str
    size: int
    modified: datetime


class Store(abc.ABC):
    """Subclasses raise FileNotFoundError for a missing object. Callers see only this package's errors."""

    def __init__(self, base: BasePath) -> None:
        self.base = base

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[Write]:
        """A function that appends to a new object. If the block fails, no object is left. See `repeat_if_broken`."""
        with contextlib.ExitStack() as stack:
            with self._reporting("write", name):
                append = stack.enter_context(self._create(name))

            def write(data: Any) -> None:
                with self._reporting("write", name):
                    append(data)

            yield write
            with self._reporting("write", name):
                stack.close()

    @contextlib.contextmanager
    def open(self, name: str, expected_size: int) -> Iterator[Readable]:
        with self._reporting("read", name), self._open(name, expected_size) as source:
            yield source

    def read(self, name: str) -> bytes:
        with self._reporting("read", name):
            return self._read(name)

    def write(self, name: str, data: bytes) -> None:
        def upload() -> None:
            with self.create(name) as write:
                write(data)

        repeat_if_broken(upload)

    def read_many(self, names: list[str]) -> list[bytes | None]:
        """Small objects, fetched in the quickest way. None is for one that failed: `read` tells why."""
        return [None] * len(names)

    def delete(self, name: str) -> None:
        with contextlib.suppress(NoSuchObject), self._reporting("delete", name):
            self._delete(name)

    def entries(self, *, recursive: bool = True) -> Iterator[Entry]:
        with contextlib.suppress(NoSuchObject), self._reporting("list", None):
            yield from self._entries(recursive)

    def make_durable(self, name: str) -> None:  # noqa: B027
        """See that the object would survive a power cut. A bucket has done so by the time that it answers."""

    @contextlib.contextmanager
    def _reporting(self, action: str, name: str | None) -> Iterator[None]:
        url = self.base.url(name or "")
        if name is not None and not is_contained(name):
            raise StorageError(f"{url} is outside the base path")
        try:
            yield
        except (StoreUnavailable, BrokenUpload) as error:
            raise type(error)(f"Cannot {action} {url}: {error}") from error.__cause__
        except (ContrailError, ImportError, MemoryError):
            raise
        except Exception as error:  # each client has errors of its own
            if isinstance(error, FileNotFoundError) and action != "write":
                raise NoSuchObject(f"{url} does not exist") from None
            raise StorageError(f"Cannot {action} {url}: {reason_for(error)}") from error

    @abc.abstractmethod
    def _create(self, name: str) -> contextlib.AbstractContextManager[Write]: ...

    @abc.abstractmethod
    def _open(self, name: str, expected_size: int) -> contextlib.AbstractContextManager[Readable]: ...

    @abc.abstractmethod
    def _read(self, name: str) -> bytes: ...

    @abc.abstractmethod
    def _delete(self, name: str) -> None: ...

    @abc.abstractmethod
    def _entries(self, recursive: bool) -> Iterator[Entry]: ...


def repeat_if_broken(upload: Callable[[], T]) -> T:
    """A stream cannot be rewound, so only whoever makes its content can send that again."""
    for _ in range(_UPLOAD_ATTEMPTS - 1):
        with contextlib.suppress(BrokenUpload):
            return upload()
    return upload()


def open_store(base: BasePath, airflow: Connections | None = None, limits: Limits = DEFAULT_LIMITS) -> Store:
    """Without `airflow`, only the cloud's default credentials can be used."""
    try:
        return _choose_store(base, airflow, limits)
    except StoreUnavailable as error:
        raise StoreUnavailable(f"Cannot open {base}: {error}") from error.__cause__
    except ContrailError:
        raise
    except ImportError as error:
        extra = {"s3": "s3", "gs": "gcs", "abfs": "azure"}.get(base.scheme) if airflow else "s3"
        advice = f" Install airflow-contrail[{extra}]." if extra else ""
        raise StorageError(f"Cannot open {base}: {error}.{advice}") from error
    except Exception as error:
        raise StorageError(f"Cannot open {base}: {reason_for(error)}") from error


def _choose_store(base: BasePath, airflow: Connections | None, limits: Limits) -> Store:
    connection = None
    if airflow and base.conn_id:
        # Looked up for every scheme, because Airflow's hooks use the default credentials when a connection is missing.
        connection = airflow.connection(base.conn_id)
    elif base.conn_id and base.scheme != "abfs":  # Azure's own URLs have a container there
        raise StorageError(f"Cannot open {base}: no Airflow connection can be used here. Remove `{base.conn_id}@`")

    if base.scheme == "file":
        from contrail.storage.local import LocalStore

        return LocalStore(base)
    if base.scheme == "s3":
        from contrail.storage.s3 import open_s3

        return open_s3(base, connection, airflow, limits)
    if airflow:
        from contrail.storage.filesystem import FilesystemStore

        return FilesystemStore(base, limits, airflow.filesystem(base.scheme, base.conn_id))
    from contrail.storage.obstore_client import open_url

    return open_url(base, limits)
