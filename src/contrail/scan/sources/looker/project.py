"""The files of a LookML project: what each holds, and which others it includes."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from contrail.scan.sources.bi.templates import UNKNOWN
from contrail.scan.sources.looker.parsing import parse
from contrail.support.errors import ContrailError
from contrail.support.folders import files_below
from contrail.support.text_files import read_text
from contrail.support.yaml_text import load_yaml

Block = dict[str, Any]
"""As `lkml` gives it. A parameter that may be repeated is a list, under its plural."""

MANIFEST = "manifest.lkml"
MODEL_ENDING = ".model.lkml"

_MOST_BYTES = 20_000_000
_SUFFIXES = (".lkml", ".lookml")
_DASHBOARD_ENDINGS = (".dashboard.lookml", ".dashboard.lkml")
_IMPORTED = "imported_projects"
_DEFINED = re.compile(r"\b(?:view|explore)\s*:\s*\+?(\w+)")
_CONSTANT_DEPTH = 5


@dataclass
class File:
    name: str
    """Its path in the project."""
    content: Block = field(default_factory=dict)
    dashboards: list[Block] = field(default_factory=list)
    problem: str | None = None
    may_define: frozenset[str] | None = None
    """With a problem: the views and explores that its text names, if it has a text."""

    @property
    def is_imported(self) -> bool:
        return self.name.startswith(f"{_IMPORTED}/")


class Project:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise ContrailError(f"{folder} is not a folder: name the one that holds the LookML project")
        paths = (path for path in files_below(folder) if path.suffix.lower() in _SUFFIXES)
        self.paths = {path.relative_to(folder).as_posix(): path for path in paths}
        self.unmatched: set[str] = set()
        """The patterns of `include` that fit no file."""
        self._names = {name.lower(): name for name in self.paths}
        self._files: dict[str, File] = {}
        self._matches: dict[str, list[str]] = {}

        manifest = self.file(self._names[MANIFEST]) if MANIFEST in self._names else File(MANIFEST)
        if manifest.problem:
            raise ContrailError(manifest.problem)
        self.name = str(manifest.content.get("project_name") or folder.resolve().name)
        self._constants = self._constants_of(manifest.content)

    def file(self, name: str) -> File:
        if name not in self._files:
            self._files[name] = _read(name, self.paths[name])
        return self._files[name]

    def files_of(self, model: File) -> list[File]:
        """Each file follows those that it includes, which is the order in which refinements apply."""
        ordered = []
        met = {model.name}
        stack = [(model, self._includes(model))]
        while stack:
            name = next((name for name in stack[-1][1] if name not in met), None)
            if name is None:
                ordered.append(stack.pop()[0])
            else:
                met.add(name)
                stack.append((self.file(name), self._includes(self.file(name))))
        return ordered

    def with_constants(self, text: object) -> str:
        filled = str(text)
        for _ in range(_CONSTANT_DEPTH):
            if "@{" not in filled or len(filled) > _MOST_BYTES:
                break
            filled = re.sub(r"@\{\s*(\w+)\s*\}", lambda match: self._constants.get(match[1], UNKNOWN), filled)
        return filled

    def _constants_of(self, manifest: Block) -> dict[str, str]:
        """An imported project's own come first, so that this project's replace them."""
        imported = (self.file(name).content for name in self._matching(f"{_IMPORTED}/*/{MANIFEST}"))
        constants = [constant for each in imported for constant in blocks(each, "constants")]
        for dependency in (*blocks(manifest, "local_dependencies"), *blocks(manifest, "remote_dependencies")):
            constants += blocks(dependency, "override_constants")
        constants += blocks(manifest, "constants")
        return {str(each.get("name")): str(each.get("value", UNKNOWN)).replace('\\"', '"') for each in constants}

    def _includes(self, file: File) -> Iterator[str]:
        for written in map(self.with_constants, file.content.get("includes", ())):
            if written.startswith("//"):
                pattern = f"{_IMPORTED}/{written[2:]}"
            elif written.startswith("/"):
                root = file.name.split("/")[:2] if file.is_imported else []
                pattern = posixpath.join(*root, written[1:])
            else:
                pattern = posixpath.join(posixpath.dirname(file.name), written)
            found = self._matching(posixpath.normpath(pattern))
            if not found and ("*" not in written or written.startswith("//")):
                self.unmatched.add(written)
            yield from found

    def _matching(self, pattern: str) -> list[str]:
        """The last suffix of a file's name may be left out."""
        if pattern not in self._matches:
            spellings = [pattern.lower() + suffix for suffix in ("", *_SUFFIXES)]
            if "*" in pattern:
                found = [name for name in self._names if any(_fits(name, each) for each in spellings)]
            else:
                found = [name for name in spellings if name in self._names]
            self._matches[pattern] = [self._names[name] for name in sorted(found)]
        return self._matches[pattern]


def is_dashboard(name: str) -> bool:
    return name.lower().endswith(_DASHBOARD_ENDINGS)


def blocks(block: Block, key: str) -> list[Block]:
    return [each for each in _members(block.get(key)) if isinstance(each, dict)]


def texts(block: Block, key: str) -> list[str]:
    return [each for each in _members(block.get(key)) if isinstance(each, str)]


def _members(value: object) -> Iterator[object]:
    """A parameter may have one value, a list of them, or several lists."""
    for member in value if isinstance(value, list) else [value]:
        yield from member if isinstance(member, list) else [member]


def _fits(name: str, pattern: str) -> bool:
    """`*` stays within a folder, and `**` stands for any folders."""
    parts = name.split("/")
    positions = {0}
    for wanted in re.sub(r"\*\*(?=[^/])", "**/*", pattern).split("/"):
        if wanted == "**":
            positions = set(range(min(positions, default=len(parts) + 1), len(parts) + 1))
        else:
            literal = wanted.replace("[", "[[]")
            positions = {at + 1 for at in positions if at < len(parts) and fnmatchcase(parts[at], literal)}
    return len(parts) in positions


def _read(name: str, path: Path) -> File:
    text = None
    try:
        text = read_text(path, _MOST_BYTES)
        if is_dashboard(name):
            return File(name, dashboards=_dashboards(text, name))
        return File(name, parse(text, name))
    except ContrailError as error:
        return File(name, problem=str(error), may_define=None if text is None else frozenset(_DEFINED.findall(text)))


def _dashboards(text: str, name: str) -> list[Block]:
    content = load_yaml(text.replace("\xa0", " "), name)
    found = [each for each in blocks({"all": content}, "all") if "dashboard" in each]
    if content and not found:
        raise ContrailError(f"{name} holds no list of dashboards, which begins with `- dashboard: NAME`")
    return found
