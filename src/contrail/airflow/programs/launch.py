"""A program that a task is about to start, and what the task has to offer it."""

import os
from dataclasses import dataclass
from typing import Any, Protocol

from contrail.model.facets import Json
from contrail.model.gaps import Gap


class Task(Protocol):
    def parent(self) -> Json:
        """The task's run and the root of its family, as in OpenLineage's parent facet."""

    def new_inbox(self) -> str:
        """The path of a file whose lines the task passes on as events."""


@dataclass(frozen=True)
class Launch:
    words: list[str]
    environment: dict[str, str]
    folder: str
    inbox: str | None = None
    is_watched: bool = True
    """Whether capture sees the start, and follows the Pythons that come of it."""
    has_python_driver: bool = False
    """Whether Spark runs a Python on this machine, which is watched although the start is not."""
    gap: Gap | None = None
    """What the program's own events leave out."""

    @classmethod
    def of_popen(cls, arguments: dict[str, Any]) -> "Launch | None":
        words = arguments.get("args")
        if isinstance(words, str | bytes | os.PathLike):
            words = [words]
        if not words or not isinstance(words, list | tuple):  # an iterator could be read only once
            return None
        if arguments.get("shell"):
            words = ["sh", "-c", *words]
        environment = arguments.get("env")
        if environment is None:
            environment = os.environ
        return cls(
            [os.fsdecode(word) for word in words],
            {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()},
            os.fsdecode(arguments.get("cwd") or "."),
        )

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0])

    def sets(self, *prefixes: str) -> bool:
        """Whether the environment has a variable whose name starts with one of these."""
        return any(value and name.startswith(prefixes) for name, value in self.environment.items())

    def has_own_transport(self) -> bool:
        """Whether an OpenLineage client would find a transport by itself, in any language."""
        home = self.environment.get("HOME") or os.path.expanduser("~")
        files = [
            os.path.join(folder, "openlineage.yml") for folder in (self.folder, os.path.join(home, ".openlineage"))
        ]
        files.append(os.path.join(self.folder, self.environment.get("OPENLINEAGE_CONFIG", "")))
        return self.sets("OPENLINEAGE__TRANSPORT") or any(map(_names_a_transport, filter(os.path.isfile, files)))


def _names_a_transport(path: str) -> bool:
    import yaml

    with open(path, "rb") as file:
        return "transport" in (yaml.safe_load(file) or {})
