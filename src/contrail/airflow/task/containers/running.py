"""An operator's time with its container. Unless that container is accounted for by the end, the run has a gap."""

import secrets
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from contrail.airflow.task import code
from contrail.capture import recorder, reports
from contrail.capture.patching import Function
from contrail.capture.recording import Recording
from contrail.containers import reading
from contrail.containers.terms import FOLDER, Mount, Terms
from contrail.delivery.scrub import leaves
from contrail.privacy.decisions import Decisions
from contrail.support import settings
from contrail.support.errors import ContrailError

_NOT_FOLLOWED = reading.unseen("ran a container that was not followed to its end")
_WRITTEN_FIELDS = ("command", "cmds", "arguments", "op_args", "op_kwargs")


@dataclass
class Running:
    operator: Any
    recording: Recording
    is_accounted_for: bool = False
    key: str | None = None

    def leave_unwatched(self, reason: str) -> None:
        self.recording.add(reading.unseen(reason))
        self.is_accounted_for = True

    def take(self, log: Iterable[bytes], key: str) -> None:
        reading.take(self.recording, log, key)
        self.is_accounted_for = True

    def terms(
        self,
        command: list[str] | None,
        folder: str | None,
        mounts: list[Mount],
        variables: Iterable[str],
        *,
        uses_log: bool,
    ) -> Terms:
        written = code.written_templates(self.recording.task) if self.recording.task is self.operator else {}
        return Terms(
            key=secrets.token_hex(32),
            uses_log=uses_log,
            command=command,
            folder=folder,
            mounts=mounts,
            given_variables=list(variables),
            written=list(leaves([written.get(name) for name in _WRITTEN_FIELDS])),
            decisions=Decisions().for_another_machine(),
        )


_current: ContextVar[Running | None] = ContextVar("contrail_container", default=None)


def current() -> Running | None:
    """None outside such an operator, where containers are not watched, and for Contrail's own requests."""
    return _current.get() if recorder.active() else None


def is_switched_on() -> bool:
    try:
        return settings.switch("containers")
    except ContrailError:  # `contrail doctor` names it
        return False


def python_path(others: str | None) -> str:
    return f"{FOLDER}:{others}" if others else FOLDER


def around(own_modules: Iterable[str]) -> Callable[[Function], Function]:
    """For an operator's method. What its `own_modules` send over the network only steers the container."""

    def make_wrapper(method: Function) -> Function:
        def run(operator: Any, *args: Any, **kwargs: Any) -> Any:
            recording = recorder.active()
            if recording is None or _current.get():
                return method(operator, *args, **kwargs)
            running = _begin(operator, recording, own_modules)
            token = _current.set(running)
            try:
                return method(operator, *args, **kwargs)
            except BaseException as error:
                if running and type(error).__name__ == "TaskDeferred":  # the process that resumes will hear of it
                    running.is_accounted_for = True
                raise
            finally:
                _current.reset(token)
                if running and not running.is_accounted_for:
                    with recorder.guarded("marking a container"):
                        recording.add(_NOT_FOLLOWED)

        return run

    return make_wrapper


def _begin(operator: Any, recording: Recording, own_modules: Iterable[str]) -> Running | None:
    with recorder.guarded("meeting a container"):
        for module in own_modules:
            recording.add(reports.Explained(module))
        if is_switched_on():
            return Running(operator, recording)
        recording.add(reading.SWITCHED_OFF)
    return None
