"""`contrail.Client`: the read-only questions, for users' programs."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from contrail import answers
from contrail.client import backend
from contrail.client.arguments import encode
from contrail.client.questions import Questions
from contrail.model.facets import Json
from contrail.support.errors import ContrailError


class Client(Questions):
    """Asks a store or a server. Both give the same replies, which are plain dicts, and raise the same errors.

        with contrail.Client("https://lineage.example.com", token=token) as client:
            reply = client.impact("dim.orders", column="amount")

    Threads may share one client.
    """

    def __init__(self, store_or_url: str | os.PathLike[str] | None = None, *, token: str | None = None) -> None:
        """Takes a SQLite file's path, `sqlite:///PATH`, `postgresql://...` or a server's `http(s)://` address.

        By default it asks what the commands ask. `token` is for a server, and is by default `$CONTRAIL_TOKEN`.
        """
        url = _url_of(store_or_url)
        self._is_closed = False
        self._backend: backend.Backend
        if backend.is_server(url):
            from contrail.client.remote import RemoteBackend

            self._backend = RemoteBackend(url, token)
        else:
            self._backend = backend.LocalBackend(url, create=False)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the connections."""
        self._is_closed = True
        self._backend.close()

    def ask(self, question: str, /, **arguments: Any) -> Json:
        """Ask by a question's name, which is that of its method."""
        reply: Json = self._ask(question, arguments)
        return reply

    def _ask(self, question: str, arguments: Mapping[str, Any]) -> Any:
        if self._is_closed:
            raise ContrailError("this client is closed")
        # A store gets what a server would get, so that both take and refuse the same.
        as_json = msgspec.json.decode(encode(arguments))
        answers.check(question, as_json)
        return self._backend.ask(question, **as_json)


def _url_of(store_or_url: str | os.PathLike[str] | None) -> str:
    named = backend.store_url() if store_or_url is None else os.fspath(store_or_url)
    if not named.strip():
        raise ContrailError("the name of the store or server is empty")
    if "://" in named:
        return named
    if os.path.isdir(os.path.expanduser(named)):
        raise ContrailError(f"{named} is a folder: name the store's file, such as AIRFLOW_HOME/contrail/contrail.db")
    return f"sqlite:///{named}"
