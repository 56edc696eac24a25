"""What a user of this machine may do without a token: what they could do with the store's file."""

import asyncio
import os
import secrets
import socket
from pathlib import Path

from fastapi import Request

from contrail.server.auth import peers
from contrail.server.auth.file_access import could_open
from contrail.server.auth.tokens import Scope

_ROOT = 0


class LocalUsers:
    def __init__(self, store_path: Path | None) -> None:
        self._store_path = store_path
        self._key: str | None = None

    def key_if_needed(self, listener: socket.socket) -> str | None:
        """Where this system does not tell who connects, make an admin's key that lasts as long as the process."""
        with socket.create_connection(listener.getsockname()[:2]) as probe:
            if peers.user_at(probe.getsockname()[:2], probe.getpeername()[:2]) != os.geteuid():
                self._key = f"contrail_{secrets.token_hex(32)}"
        return self._key

    def is_key(self, token: str) -> bool:
        return self._key is not None and secrets.compare_digest(token.encode(errors="replace"), self._key.encode())

    async def scope_of(self, request: Request) -> Scope:
        user = self._user_of(request)
        if user in (os.geteuid(), _ROOT):
            return "admin"
        if user is None or self._store_path is None:
            return "ingest"
        # Looking a user's groups up may take a request to a directory server.
        return await asyncio.to_thread(_scope_by_file, user, self._store_path)

    def _user_of(self, request: Request) -> int | None:
        if self._key is not None or request.client is None:
            return None
        return peers.user_at(request.client, request.scope["server"])


def _scope_by_file(user: int, path: Path) -> Scope:
    if could_open(user, path, os.R_OK | os.W_OK):
        return "admin"
    return "read" if could_open(user, path, os.R_OK) else "ingest"
