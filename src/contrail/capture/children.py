"""The environment that makes a child Python join the recording, through `boot/sitecustomize.py`."""

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from contrail.capture.recording import Recording

VARIABLE = "CONTRAIL_RECORDING"
SELF_REPORTING = "CONTRAIL_SELF_REPORTING"
"""In a child's environment, names a program that sends its own lineage. It is not watched, and is no gap."""
SPARK_DRIVER = "CONTRAIL_SPARK_DRIVER"
"""In a child's environment, says that its Spark has a listener that reports to the task."""
BOOT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")


def invite(recording: Recording) -> None:
    """Invite every child that inherits this process's environment. `os.environ` stays as the task knows it."""
    for name, value in _additions(recording, os.environ.get("PYTHONPATH")).items():
        os.putenv(name, value)


def withdraw() -> None:
    for name in (VARIABLE, "PYTHONPATH"):
        if name in os.environ:
            os.putenv(name, os.environ[name])
        else:
            os.unsetenv(name)


def invited(recording: Recording, environment: Mapping[Any, Any]) -> dict[str, str]:
    """An environment that the task chose for a child, with the invitation added."""
    decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    return decoded | _additions(recording, decoded.get("PYTHONPATH"))


def _additions(recording: Recording, python_path: str | None) -> dict[str, str]:
    if recording.folder is None:
        return {}
    ignored = list(dict.fromkeys(recording.ignored_paths))
    invitation = json.dumps({"folder": recording.folder, "ignored": ignored, "libraries": _library_folders()})
    return {VARIABLE: invitation, "PYTHONPATH": os.pathsep.join(filter(None, [BOOT_FOLDER, python_path]))}


def _library_folders() -> list[str]:
    """Where a child that lacks them finds Contrail and sqlglot."""
    package_parent = BOOT_FOLDER.rsplit(os.sep, 3)[0]
    lent = [folder for finder in sys.meta_path for folder in getattr(finder, "lent_folders", ())]
    return [package_parent, *(lent or [folder for folder in sys.path if folder.endswith("-packages")])]
