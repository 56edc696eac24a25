"""Choose the files in which Airflow looks for DAGs."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final

from pathspec import GitIgnoreSpec

from contrail.support.errors import ContrailError
from contrail.support.text_files import read_text

IGNORE_FILE: Final = ".airflowignore"
_MOST_IGNORE_BYTES: Final = 1_000_000

Rule = Callable[[Path], bool | None]
"""Whether a path is ignored, or None where the rule does not speak of it."""


def may_hold_dags(content: bytes) -> bool:
    """Airflow's test in its `dag_discovery_safe_mode`."""
    content = content.lower()
    return b"airflow" in content and (b"dag" in content or b"asset" in content)


def find_files(top: Path, wanted: Path, syntax: str) -> Iterator[Path]:
    """The Python and zip files at or below `wanted`, which is in the DAG folder `top`."""
    if syntax not in ("glob", "regexp"):
        raise ContrailError(f"[core] dag_ignore_file_syntax is {syntax!r}, and must be glob or regexp")

    def refuse(error: OSError) -> None:
        raise ContrailError(f"{error.filename} cannot be read: {error.strerror}")

    def is_wanted(path: Path, rules: list[Rule]) -> bool:
        if not (path.is_relative_to(wanted) or wanted.is_relative_to(path)):
            return False
        verdicts = (rule(path) for rule in reversed(rules))
        return not next((verdict for verdict in verdicts if verdict is not None), False)

    visited = set()
    inherited: dict[Path, list[Rule]] = {top: []}
    for name, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        folder = Path(name)
        real = os.path.realpath(folder)
        is_virtualenv = "pyvenv.cfg" in files and folder != top
        if real in visited or is_virtualenv:
            folders.clear()
            continue
        visited.add(real)
        rules = inherited.pop(folder)
        if IGNORE_FILE in files:
            rules = [*rules, *_rules_in(folder, top, syntax)]
        folders[:] = sorted(each for each in folders if each != ".git" and is_wanted(folder / each, rules))
        inherited |= {folder / each: rules for each in folders}
        paths = (folder / each for each in sorted(files) if each.endswith((".py", ".zip")))
        yield from (path for path in paths if is_wanted(path, rules))


def _rules_in(folder: Path, top: Path, syntax: str) -> Iterator[Rule]:
    for line in read_text(folder / IGNORE_FILE, _MOST_IGNORE_BYTES).split("\n"):
        pattern = line.partition("#")[0].rstrip() if "#" in line else line
        if not pattern.strip() or pattern.strip() == "/":
            continue
        try:
            yield _glob_rule(pattern, folder) if syntax == "glob" else _regexp_rule(pattern, top)
        except (re.error, ValueError):
            continue  # Airflow passes over it too.


def _regexp_rule(pattern: str, top: Path) -> Rule:
    expression = re.compile(pattern)
    return lambda path: True if expression.search(str(path.relative_to(top))) else None


def _glob_rule(pattern: str, folder: Path) -> Rule:
    ignores = not pattern.startswith("!")
    spec = GitIgnoreSpec.from_lines([pattern.removeprefix("!")])
    is_anchored = "/" in pattern.rstrip().rstrip("/")
    is_for_folders = pattern.rstrip().endswith("/")

    def rule(path: Path) -> bool | None:
        name = path.relative_to(folder).as_posix() if is_anchored else path.name
        if path.is_dir():
            name += "/"
        elif is_for_folders:
            return None
        return ignores if spec.match_file(name) else None

    return rule
