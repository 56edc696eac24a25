"""Where encryption keys come from: an Airflow connection, or a user's function."""

import base64
import hashlib
import pkgutil
import re
import time
from collections.abc import Callable
from fnmatch import fnmatchcase

from contrail.xcom.airflow_services import AirflowServices
from contrail.xcom.config import XComConfig
from contrail.xcom.errors import XComError

KeyFunction = Callable[[str, str | None], tuple[str, bytes]]
"""Given a DAG's id and a key's id, or None for the current key, returns the key's id and the key."""

_KEY_SIZES = (16, 24, 32)
_CACHE_SECONDS = 300  # so that a long-lived triggerer takes up a rotation


class Keyring:
    def __init__(self, config: XComConfig, airflow: AirflowServices) -> None:
        self._config = config
        self._airflow = airflow
        self._cache: dict[tuple[str, str | None], tuple[float, tuple[str, bytes]]] = {}

    def key(self, dag_id: str, key_id: str | None = None) -> tuple[str, bytes]:
        """The id and bytes of the named key, or of the DAG's current one."""
        expires, found = self._cache.get((dag_id, key_id), (0.0, None))
        if found is None or time.monotonic() > expires:
            found = self._look_up(dag_id, key_id)
            self._cache[dag_id, key_id] = (time.monotonic() + _CACHE_SECONDS, found)
        return found

    def _look_up(self, dag_id: str, key_id: str | None) -> tuple[str, bytes]:
        if self._config.key_function:
            return _from_function(self._config.key_function, dag_id, key_id)
        if self._config.key_conn_id:
            return self._from_connection(self._config.key_conn_id, dag_id, key_id)
        raise XComError("it is encrypted, but neither [contrail] xcom_key_conn_id nor xcom_key_function is set")

    def _from_connection(self, conn_id: str, dag_id: str, key_id: str | None) -> tuple[str, bytes]:
        connection = self._airflow.connection(conn_id)
        # Airflow masks the fields of an extra whose names hold the word "secret".
        per_dag = connection.extra.get("dag_secrets", {})
        if not isinstance(per_dag, dict) or not all(isinstance(keys, str) for keys in per_dag.values()):
            raise XComError(f'`dag_secrets` in connection {conn_id!r} must look like {{"dag_id": "NEW_KEY,OLD_KEY"}}')
        own = [keys for pattern, keys in per_dag.items() if fnmatchcase(dag_id, pattern)]
        # The first key is the current one, so a DAG's own keys come before the shared ones.
        all_keys = ",".join([*own, connection.password or ""])
        for text in re.findall(r"[^,\s]+", all_keys):
            key = _decode_key(text, conn_id)
            fingerprint = hashlib.sha256(b"contrail key id" + key).hexdigest()[:16]
            if key_id in (None, fingerprint):
                return fingerprint, key
        if key_id:
            raise XComError(f"connection {conn_id!r} no longer holds its key ({key_id}): add it after the current one")
        raise XComError(f"Connection {conn_id!r} holds no XCom encryption key for DAG {dag_id!r}")


def _decode_key(text: str, conn_id: str) -> bytes:
    try:
        key = base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
    except ValueError:
        key = b""
    if len(key) not in _KEY_SIZES:
        raise XComError(
            f"A key in connection {conn_id!r} is not 32 bytes in base64. `openssl rand -base64 32` makes one"
        )
    return key


def _from_function(name: str, dag_id: str, key_id: str | None) -> tuple[str, bytes]:
    try:
        function: KeyFunction = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise XComError(f"[contrail] xcom_key_function {name!r} cannot be imported: {error}") from error
    try:
        result: object = function(dag_id, key_id)
    except Exception as error:
        raise XComError(f"{name} gave no key for DAG {dag_id!r}: it raised {type(error).__name__}") from error
    match result:
        case (str(found_id), bytes(key)) if found_id and found_id.isprintable() and len(key) in _KEY_SIZES:
            return found_id, key
    raise XComError(f"{name} must return a key's id, as text, and the key, as 16, 24 or 32 bytes")
