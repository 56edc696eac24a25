"""On whose behalf something happens: the user's own code, or a library that a probe accounts for."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any

from contrail.capture import recorder
from contrail.capture.probe import attached, is_within
from contrail.privacy.user_code import is_library

# Credentials, logs, metrics, name look-ups, debuggers and notifications are not data.
_CARRIES_NO_DATA = re.compile(
    r"""
    (?: .*\.secrets | google\.oauth2 | google\.auth\.(?!transport)\w+ | azure\.identity
      | logging | google\.cloud\.logging_v2\.handlers | statsd | datadog | ddtrace | opentelemetry\.exporter
      | sentry_sdk\.transport | openlineage | dns | debugpy | _pydevd_bundle
      | multiprocessing\.(?:connection|forkserver) | airflow\.(?:sdk\.api|utils\.email) | hvac | prometheus_client
      | smtplib | aiosmtplib | apprise | pymsteams | discord_webhook | slack_sdk\.webhook
      | airflow\.providers\.(?:smtp|slack|apprise|dingding|discord|opsgenie|pagerduty|sendgrid|telegram)
      | airflow\.providers\.amazon\.aws\.hooks\.chime
    )(?:\.|$)
    """,
    re.VERBOSE,
)
_CALLED_BY = {
    "emit": "logging",
    **dict.fromkeys(("get_connection", "get_conn_value", "get_variable", "get_config"), "airflow"),
}
_STARTS_A_CONTEXT = ("contrail", "asyncio.events", "asyncio.runners", "uvloop")

_understood = ContextVar("contrail_understood", default=False)


class understood:
    """Around a call that a probe reports. An asynchronous client connects far from any frame that tells whose it is."""

    __slots__ = ("_token",)

    def __enter__(self) -> None:
        self._token = _understood.set(True)

    def __exit__(self, *error: object) -> None:
        try:
            _understood.reset(self._token)
        except ValueError:  # an abandoned coroutine is closed in another context
            return


def is_understood() -> bool:
    return _understood.get()


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def is_users(namespace: dict[str, Any]) -> bool:
    """Whether a module is the user's own. That depends on where it lies, since it may have any name."""
    name, file = namespace.get("__name__"), namespace.get("__file__")
    if not isinstance(name, str) or not isinstance(file, str):
        return name == "__main__"
    return not is_installed(name, file)


@functools.lru_cache(maxsize=1 << 14)
def is_installed(module: str, file: str) -> bool:
    if is_library(file) or is_within(module, ["airflow"]):
        return True
    folder = os.path.dirname(file.removesuffix(f"{os.sep}__init__.py"))
    for _ in range(module.count(".")):
        folder = os.path.dirname(folder)
    package = module.partition(".")[0]
    return package in _installed_in(folder)


@functools.cache
def _installed_in(folder: str) -> frozenset[str]:
    """The packages that `pip install --target` has put into a folder."""
    packages = set()
    with recorder.paused(), suppress(OSError):
        for entry in os.listdir(folder):
            if entry.endswith(".dist-info"):
                with open(os.path.join(folder, entry, "RECORD"), errors="replace") as record:
                    packages.update(re.findall(r"(?m)^\w+", record.read()))
    return frozenset(packages)


def unexplained(frame: FrameType | None) -> list[str] | None:
    """The calling modules, out to the first that is the user's. None where one of them accounts for the work.

    What lies beyond the user's code explains nothing: a function that `logging` calls may do any work.
    """
    modules: list[str] = []
    for caller in frames_from(frame):
        module = module_of(caller)
        if modules and module == modules[-1]:
            continue
        modules.append(module)
        if is_users(caller.f_globals):
            return None if _serves_airflow_or_logging(caller) else modules
        if _explains(module):
            return None
    return None if _understood.get() else modules


def _serves_airflow_or_logging(frame: FrameType) -> bool:
    """Whether the user's code runs as a log handler or a secrets backend, and so carries no data."""
    outermost = frame
    while outermost.f_back and is_users(outermost.f_back.f_globals):
        outermost = outermost.f_back
    calling_package = _CALLED_BY.get(outermost.f_code.co_name)
    return bool(calling_package and outermost.f_back and is_within(module_of(outermost.f_back), [calling_package]))


def _explains(module: str) -> bool:
    if _understood.get() and is_within(module, _STARTS_A_CONTEXT):
        return True
    return _is_accounted_for(module, len(attached))


@functools.lru_cache(maxsize=1 << 12)
def _is_accounted_for(module: str, attached_probes: int) -> bool:
    """The answer may change with each probe that attaches."""
    return bool(_CARRIES_NO_DATA.match(module)) or any(is_within(module, probe.connections) for probe in attached)
