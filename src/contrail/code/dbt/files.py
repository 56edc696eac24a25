"""Find a project's nodes in its own files, as `dbt parse` would. Their Jinja is not run here."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

from contrail.code.dbt.common_macros import COMMON_MACROS
from contrail.code.dbt.project import PROJECT_FILE, DbtProject, Node, listed, mapping
from contrail.code.dbt.settings import filled, parse_yaml
from contrail.code.module import UnreadableFileError
from contrail.code.project import Project
from contrail.support.errors import ContrailError

_FOLDERS: Final = {
    "model": ("model-paths", "models"),
    "seed": ("seed-paths", "seeds"),
    "snapshot": ("snapshot-paths", "snapshots"),
    "test": ("test-paths", "tests"),
    "macro": ("macro-paths", "macros"),
    "analysis": ("analysis-paths", "analyses"),
}
_PACKAGE_LISTS: Final = ("packages.yml", "dependencies.yml", "package-lock.yml")
_YAML: Final = (".yml", ".yaml")
_COMMENT: Final = re.compile(r"\{#.*?(?:#\}|\Z)", re.DOTALL)
_BLOCK_TAG: Final = re.compile(r"\{%[-+]?\s*(end)?(macro|snapshot|test|data_test)\b\s*(\w*)")
_DESCRIBED: Final = {"models": "model", "seeds": "seed", "snapshots": "snapshot"}


class ProjectFiles:
    """One project in one state of the files, with the packages that are installed in it or lie beside it."""

    def __init__(self, root: Path, files: Project, below: Callable[[Path], list[Path]]) -> None:
        """`below` lists the files in a folder, at any depth."""
        self.root = root
        self.unreadable: dict[Path, str] = {}
        self.paths: dict[str, Path] = {}
        """Of each node, by its id."""
        self.properties: list[tuple[Path, str, dict[str, Any]]] = []
        """The YAML files among the models, each with its package."""
        self._files = files
        self._below = below
        self._nodes: dict[str, Node] = {}
        self._macros: dict[str, dict[str, str]] = defaultdict(dict)
        self._settings = self._yaml(root / PROJECT_FILE)
        self._name = str(self._settings.get("name") or root.name)
        self._installed = root / _plain(self._settings.get("packages-install-path"), "dbt_packages")
        self.package_lists = {root / name for name in _PACKAGE_LISTS}
        self._own = {root / PROJECT_FILE, root / "profiles.yml", self._installed, *self.package_lists}
        self._own.add(root / _plain(self._settings.get("target-path"), "target"))
        self._packages: dict[str, dict[str, Any]] = {}
        for folder in dict.fromkeys([root, *self._package_folders()]):
            self._add_package(folder)
        self._apply_properties()
        macros = COMMON_MACROS | {name: found for name, found in self._macros.items() if name not in COMMON_MACROS}
        self.project = DbtProject(self._name, self._nodes, macros, self._settings, self._target())

    def owns(self, path: Path) -> bool:
        """Whether it is dbt's. A repository's DAGs may lie in the project's folder too."""
        return not self._own.isdisjoint([path, *path.parents])

    def text(self, path: Path) -> str | None:
        try:
            return self._files.text(path)
        except UnreadableFileError as error:
            self.unreadable[path] = str(error)
            return None

    def _yaml(self, path: Path) -> dict[str, Any]:
        try:
            return parse_yaml(self.text(path) or "", "it")
        except ContrailError as error:
            self.unreadable[path] = str(error)
            return {}

    def _target(self) -> dict[str, str]:
        """Only the kind of warehouse is the same wherever the project runs."""
        with contextlib.suppress(ContrailError):
            profiles = parse_yaml(self._files.text_if_readable(self.root / "profiles.yml") or "", "it")
            outputs = mapping(mapping(profiles.get(str(self._settings.get("profile")))).get("outputs"))
            kinds = {str(mapping(output).get("type")) for output in outputs.values()}
            if len(kinds) == 1:
                return {"type": kinds.pop()}
        return {}

    def _package_folders(self) -> Iterator[Path]:
        for path in sorted(self.package_lists):
            for package in map(mapping, listed(self._yaml(path).get("packages"))):
                if package.get("local"):
                    yield Path(os.path.normpath(self.root / str(package["local"])))
        for path in self._below(self._installed):
            if path.name == PROJECT_FILE and path.parent.parent == self._installed:
                yield path.parent

    def _add_package(self, folder: Path) -> None:
        settings = self._yaml(folder / PROJECT_FILE)
        package = self._name if folder == self.root else str(settings.get("name") or folder.name)
        if package in self._packages:
            return
        self._packages[package] = settings
        for kind, (key, default) in _FOLDERS.items():
            for name in listed(settings.get(key, default)):
                top = Path(os.path.normpath(folder / str(name)))
                self._own.add(top)
                for path in self._below(top) if kind != "analysis" else ():
                    self._add_file(kind, package, path, top)

    def _add_file(self, kind: str, package: str, path: Path, top: Path) -> None:
        suffix = path.suffix.lower()
        if suffix in _YAML:
            self.properties.append((path, package, self._yaml(path)))
            return
        if (kind, suffix) not in (("seed", ".csv"), ("model", ".py")) and (suffix != ".sql" or kind == "seed"):
            return
        text = self.text(path) or ""
        place = path.relative_to(top).with_suffix("").parts
        if kind == "macro" or (kind == "test" and place[0] == "generic"):
            for tag, name, _, block in _blocks(text):
                self._macros[package][name if tag == "macro" else f"test_{name}"] = block
        elif kind == "snapshot":
            for _, name, line, block in _blocks(text):
                self._add(path, kind, package, (*place, name), code=block, line=line)
        elif kind == "seed":
            self._add(path, kind, package, place, code=text.lstrip("\n").partition("\n")[0], language="csv")
        else:
            self._add(path, kind, package, place, code=text, language="sql" if suffix == ".sql" else "python")

    def _add(self, path: Path, kind: str, package: str, place: tuple[str, ...], **fields: Any) -> None:
        """`place` is the node's folders and its name."""
        config: dict[str, Any] = {}
        for settings in (self._packages[package], self._settings):
            config |= _inherited(mapping(settings.get(f"{kind}s")), (package, *place))
        key = f"{kind}.{package}.{place[-1]}"
        # Of two with one name, dbt requires that one is disabled.
        if key not in self._nodes or is_enabled(config):
            self._nodes[key] = Node(id=key, kind=kind, name=place[-1], package=package, config=config, **fields)
            self.paths[key] = path

    def _apply_properties(self) -> None:
        for path, package, content in self.properties:
            for source in map(mapping, listed(content.get("sources"))):
                self._add_sources(path, package, source)
            for section, kind in _DESCRIBED.items():
                for entry in map(mapping, listed(content.get(section))):
                    self._describe(path, kind, package, entry)

    def _add_sources(self, path: Path, package: str, source: dict[str, Any]) -> None:
        source_name = _plain(source.get("name"))
        for table in map(mapping, listed(source.get("tables"))):
            name = _plain(table.get("name"))
            key = f"source.{package}.{source_name}.{name}"
            self.paths[key] = path
            self._nodes[key] = Node(
                id=key,
                kind="source",
                name=name,
                package=package,
                schema=_plain(source.get("schema", source_name)) or None,
                identifier=_plain(table.get("identifier"), name),
                source_name=source_name,
                config=mapping(source.get("config")) | mapping(table.get("config")),
                properties=table,
            )

    def _describe(self, path: Path, kind: str, package: str, entry: dict[str, Any]) -> None:
        name = str(entry.get("name"))
        key = f"{kind}.{package}.{name}"
        if kind == "snapshot" and entry.get("relation"):
            self._add(path, kind, package, (name,), code=f"select * from {{{{ {entry['relation']} }}}}")
        if entry.get("versions"):
            self._add_versions(package, entry)
        elif key in self._nodes:
            self._nodes[key].config |= mapping(entry.get("config"))
            self._nodes[key].properties = entry

    def _add_versions(self, package: str, entry: dict[str, Any]) -> None:
        name = str(entry.get("name"))
        versions = {str(each.get("v")): each for each in map(mapping, listed(entry["versions"]))}
        latest = str(entry.get("latest_version") or max(versions, key=lambda each: (len(each), each)))
        for version, own in versions.items():
            stems = [own.get("defined_in"), f"{name}_v{version}", name if version == latest else None]
            old = next((key for stem in stems if (key := f"model.{package}.{stem}") in self._nodes), None)
            if old is None:
                continue
            node = self._nodes.pop(old)
            key = f"model.{package}.{name}.v{version}"
            config = node.config | mapping(entry.get("config")) | mapping(own.get("config"))
            properties = entry | own | {"columns": _columns_of_version(entry, own)}
            self._nodes[key] = replace(
                node, id=key, name=name, version=version, latest_version=latest, config=config, properties=properties
            )
            self.paths[key] = self.paths.pop(old)


def is_enabled(config: Mapping[str, Any]) -> bool:
    """What only a run could tell counts as enabled."""
    value = config.get("enabled", True)
    return not (isinstance(value, bool | str) and _plain(str(value)).lower() == "false")


def _plain(value: object, default: str = "") -> str:
    """A setting as it is with no variable set."""
    try:
        return default if value is None else str(filled(value, {}, "it"))
    except ContrailError:
        return default


def _inherited(section: dict[str, Any], place: tuple[str, ...]) -> dict[str, Any]:
    """The settings that dbt_project.yml gives a node, where those of deeper folders count for more."""
    config = {}
    for part in (*place, None):
        for key, value in section.items():
            if str(key).startswith("+") or not isinstance(value, dict):
                config[str(key).removeprefix("+")] = value
        section = mapping(section.get(part))  # type: ignore[arg-type]
    return config


def _columns_of_version(entry: dict[str, Any], version: dict[str, Any]) -> list[dict[str, Any]]:
    own = list(map(mapping, listed(version.get("columns"))))
    rule = next((each for each in own if "name" not in each), {})
    included, excluded = rule.get("include", "all"), listed(rule.get("exclude"))
    shared = [each for each in map(mapping, listed(entry.get("columns"))) if each.get("name") not in excluded]
    if included not in ("all", "*"):
        shared = [each for each in shared if each.get("name") in listed(included)]
    return [*shared, *(each for each in own if "name" in each)]


def _blocks(text: str) -> Iterator[tuple[str, str, int, str]]:
    """The tag, name, first line and text of each macro, generic test or snapshot."""
    text = _COMMENT.sub(lambda comment: "{#" + "\n" * comment[0].count("\n") + "#}", text)
    opened: list[re.Match[str]] = []
    for tag in _BLOCK_TAG.finditer(text):
        if not tag[1]:
            opened.append(tag)
        elif opened:
            start = opened.pop()
            if not opened:
                block = f"{text[start.start() : tag.start()]}{tag[0].rstrip()} %}}"
                yield start[2], start[3], text.count("\n", 0, start.start()) + 1, block
