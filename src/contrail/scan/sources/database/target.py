"""The database that a scan is for, and how to reach it without letting its password out."""

import importlib
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from sqlalchemy.engine import URL, make_url
from sqlalchemy.exc import ArgumentError

from contrail.model import systems
from contrail.scan.sources.database.server import Server
from contrail.support.errors import ContrailError

CONNECT_SECONDS = 20

_OWN_FILES = {"redshift": "postgres"} | {
    scheme: scheme for scheme in ("postgres", "mysql", "sqlite", "duckdb", "snowflake", "bigquery")
}
"""The module in `systems/` for each scheme. SQLAlchemy inspects any other."""
SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|credential|odbc_connect", re.IGNORECASE)
_LONGEST_MESSAGE = 300


@dataclass(repr=False)
class Target:
    url: URL
    """For an Airflow connection, it is made of that connection's fields."""
    hook: Any = None
    """That connection's hook, which knows more ways to log in than a URL can hold."""
    more_secrets: Collection[str] = field(default_factory=list)

    @classmethod
    def at(cls, text: str) -> "Target":
        """No message repeats the text, since nobody can tell which part of a wrong URL is the password."""
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise ContrailError(
                "a database's URL looks like postgresql://USER@HOST/DATABASE or duckdb:///PATH"
            ) from None
        if url.password is not None and text.partition("://")[2].partition(":")[2].count("@") > 1:
            raise ContrailError("the URL has a second @ after its password begins: write an @ in a password as %40")
        return cls(url)

    @property
    def system(self) -> systems.System:
        return systems.of_client(self.url.drivername)

    def file(self) -> Path:
        """For a database that is one. Opening a missing file would make it."""
        path = Path((self.url.database or "").removeprefix("file:")).expanduser().absolute()
        if not path.is_file():
            raise ContrailError(f"there is no file {path}: an absolute path begins with {self.system.scheme}:////")
        return path

    @contextmanager
    def opened(self) -> Iterator[Server]:
        module = importlib.import_module(f"{__package__}.systems.{_OWN_FILES.get(self.system.scheme, 'inspected')}")
        open_server: Callable[[Target], AbstractContextManager[Server]] = module.opened
        with ExitStack() as stack:
            with self.explaining("cannot connect to"):
                server = stack.enter_context(open_server(self))
            yield server

    @contextmanager
    def explaining(self, failure: str) -> Iterator[None]:
        """Drivers raise errors of any class, and some repeat the password."""
        try:
            yield
        except ContrailError:
            raise
        except ImportError as error:
            raise ContrailError(f"a driver for {self.system.scheme} is missing: {self.cause(error)}") from None
        except Exception as error:
            raise ContrailError(f"{failure} the {self.system.scheme} database: {self.cause(error)}") from None

    def cause(self, error: BaseException) -> str:
        message = str(getattr(error, "orig", None) or error)
        options = [str(value) for key, value in self.url.query.items() if SECRET_OPTION.search(key)]
        secrets = filter(None, [self.url.password, *options, *self.more_secrets])
        for secret in sorted(map(str, secrets), key=len, reverse=True):
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1]):
                message = message.replace(spelling, "***")
        return " ".join(message.split())[:_LONGEST_MESSAGE] or type(error).__name__
