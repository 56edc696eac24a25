"""Read and change a Variable in Airflow's own database, past every secrets backend, cache and team."""

import importlib
from collections.abc import Callable
from typing import Any

from contrail.airflow.compat import supervisor
from contrail.capture.patching import when_imported

Merge = Callable[[str, str], str]
"""Gives the value to store, from the stored one and the one that is written."""


def read(key: str) -> str:
    """Empty where there is no such Variable."""
    if not supervisor.is_connected():
        return _read_from_database(key)
    try:
        answer = supervisor.request("GetVariable", key=key)
    except Exception as error:
        answer = getattr(error, "error", None)
        if answer is None:
            raise
    if getattr(answer, "key", None) == key:
        return str(answer.value or "")
    if answer.error.name == "VARIABLE_NOT_FOUND":
        return ""
    raise ConnectionError(answer.error.name)


def write(key: str, value: str, description: str, merge: Merge) -> None:
    """A task of Airflow 3 can only replace a value, so there the merging is left to `serve`."""
    if supervisor.is_connected():
        supervisor.request("PutVariable", key=key, value=value, description=description)
    else:
        _merge_in_database(key, value, description, merge)


def serve(key: str, description: str, merge: Merge) -> None:
    """Have the API server, if this process is one, merge what tasks write to this Variable, and show it to all."""

    def attach(routes: Any) -> None:
        routes.Variable = _ServedToTasks(routes.Variable, key, description, merge)

    when_imported("airflow.api_fastapi.execution_api.routes.variables", attach)


class _ServedToTasks:
    """Stands for the model in the routes that tasks call. The UI, the REST API and other keys are not affected."""

    def __init__(self, model: Any, key: str, description: str, merge: Merge) -> None:
        self._model = model
        self._key = key
        self._description = description
        self._merge = merge

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def get(self, key: str, *args: Any, **kwargs: Any) -> Any:
        if key == self._key:
            return _read_from_database(key)
        return self._model.get(key, *args, **kwargs)

    def set(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == self._key:
            return _merge_in_database(key, str(value), self._description, self._merge)
        return self._model.set(key, value, *args, **kwargs)


def _read_from_database(key: str) -> str:
    with _session() as session:
        variable = session.query(_model()).filter_by(key=key).first()
        if variable is None:
            return ""
        if variable.val is None:
            raise ValueError("the Variable cannot be decrypted")
        return str(variable.val)


def _merge_in_database(key: str, value: str, description: str, merge: Merge) -> None:
    from sqlalchemy.exc import IntegrityError

    try:
        _merge_once(key, value, description, merge)
    except IntegrityError:  # another was first to add the row
        _merge_once(key, value, description, merge)


def _merge_once(key: str, value: str, description: str, merge: Merge) -> None:
    with _session() as session, session.begin():
        row = session.query(_model()).filter_by(key=key)
        is_locked = row.update({"description": description}, synchronize_session=False)  # works on SQLite too
        if is_locked:
            variable = row.one()
        else:
            variable = _model()(key=key, val="", description=description)
            session.add(variable)
        # Not encrypted, since machines that share a database need not share a Fernet key.
        variable._val = merge(variable.val or "", value)
        variable.is_encrypted = False
        variable.team_name = None


def _session() -> Any:
    """One of our own, so that no transaction of Airflow's or of the task's is touched."""
    from sqlalchemy.orm import Session

    return Session(importlib.import_module("airflow.settings").engine)


def _model() -> Any:
    return importlib.import_module("airflow.models.variable").Variable
