"""Join a child Python to the recording of the task that started it, then hand over to its own sitecustomize.

This file runs in any Python 3, so it uses no newer syntax. A child that cannot join runs as if Contrail were absent,
and its parent reports it as unobserved.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_READ_FROM_THEIR_ARGUMENTS = ("aws", "bq", "duckdb", "gsutil")
"""These programs are written in Python, and `shell/programs.py` accounts for them."""


class Lender:
    """Finds the packages that capture needs among the parent's."""

    def __init__(self, package: str, folders: "list[str]") -> None:
        self.package = package
        self.lent_folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        return PathFinder.find_spec(name, self.lent_folders) if name == self.package else None


def _leave_the_path() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if folder != here]
    others = [folder for folder in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if folder != here]
    if any(others):
        os.environ["PYTHONPATH"] = os.pathsep.join(others)


def _join(invitation: str) -> None:
    import json

    if os.path.basename(sys.argv[0]) == os.environ.get("CONTRAIL_SELF_REPORTING"):
        return
    if os.path.basename(sys.argv[0]) in _READ_FROM_THEIR_ARGUMENTS or "/google-cloud-sdk/" in sys.argv[0]:
        return
    terms = json.loads(invitation)
    # Journals must be written by the parent's own Contrail, whereas a child's own sqlglot is the one its code expects.
    sys.meta_path.insert(0, Lender("contrail", terms["libraries"]))
    sys.meta_path.append(Lender("sqlglot", terms["libraries"]))
    from contrail.capture import joining

    joining.join(terms["folder"], terms["ignored"])


def _run_the_shadowed_one() -> None:
    ours = sys.modules.pop("sitecustomize")
    if PathFinder.find_spec("sitecustomize"):
        __import__("sitecustomize")
    else:
        sys.modules["sitecustomize"] = ours


if __name__ == "sitecustomize":
    _leave_the_path()
    try:  # noqa: SIM105
        _join(os.environ.pop("CONTRAIL_RECORDING"))
    except Exception:
        pass
    _run_the_shadowed_one()
