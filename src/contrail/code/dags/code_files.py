"""The files of SQL and of settings that a DAG's code reads, and the folders of them that it lists."""

import os
from pathlib import Path
from typing import Any, Final

from contrail.code import checkout
from contrail.code.module import Module
from contrail.code.unknowns import UNKNOWN_PART, has_unknown
from contrail.code.walk.objects import DATA, Foreign
from contrail.code.walk.statements import Walker

OPENERS: Final = frozenset({"open()", "io.open()", "codecs.open()", "gzip.open()", "bz2.open()", "lzma.open()"})
PARSERS: Final = frozenset({"json.load()", "yaml.load()", "yaml.safe_load()", "yaml.full_load()"})
_LISTERS: Final = frozenset({"os.listdir()", "glob.glob()", ".glob()", ".rglob()", ".iterdir()"})


def _is_method(call: Foreign, name: str) -> bool:
    """Of a path, which may be one that a setting gave."""
    return call.last_name == name and (call.package == DATA or call.name.startswith(("os.environ", "os.getenv")))


def opened_path(value: Any) -> Any:
    """The path of an open file, or None."""
    if isinstance(value, Foreign) and value.name in OPENERS:
        return value.argument(0, "file", "filename")
    if isinstance(value, Foreign) and _is_method(value, "open()"):
        return value.owner.owner
    return None


def path_being_read(call: Foreign) -> Any:
    """The file whose whole text a call takes, or None."""
    if call.name in PARSERS:
        return opened_path(call.argument(0))
    if call.last_name == "read_text()":
        return call.owner.owner
    return opened_path(call.owner.owner) if call.last_name == "read()" else None


def in_checkout(dag_file: Module, path: Any) -> list[Path]:
    """Where a file may be. Only the start of its path may be unknown, as a folder from a setting is."""
    if not isinstance(path, str) or "\0" in path or "://" in path:
        return []
    known = path
    if has_unknown(path):
        start = UNKNOWN_PART.match(path)
        known = path[start.end() :].lstrip("/") if start and path[start.end() :].startswith("/") else ""
    if not known or has_unknown(known):
        return []
    return [Path(os.path.normpath(each)) for each in checkout.candidates(dag_file, Path(known))]


def content_for(walker: Walker, dag_file: Module, call: Foreign, path: Any) -> Any:
    """The result of a call that reads a file of the checkout, or else the call."""
    for candidate in in_checkout(dag_file, path):
        text = walker.project.text_if_readable(candidate)
        if text is not None:
            walker.spend(len(text) // 1000)
            return walker.call(call.owner, [text], {}) if call.name in PARSERS else text
    return call


def listing_for(dag_file: Module, call: Foreign, top: Path) -> list[str] | None:
    """The result of a call that lists a folder of the project at `top`, or else None."""
    if call.name not in _LISTERS or has_unknown(call.args):
        return None
    folder, pattern = call.owner.owner, call.argument(0, default="*")
    if call.name == "os.listdir()":
        folder, pattern = pattern, "*"
    elif call.name == "glob.glob()" and isinstance(pattern, str):
        folder, pattern = os.path.split(pattern)
    for candidate in in_checkout(dag_file, folder):
        if candidate.is_relative_to(top) and os.path.isdir(candidate):
            try:
                found = sorted(candidate.rglob(pattern) if call.name == ".rglob()" else candidate.glob(pattern))
            except (ValueError, TypeError, NotImplementedError):
                return None
            return [path.name if call.name == "os.listdir()" else str(path) for path in found]
    return None
