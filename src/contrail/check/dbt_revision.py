"""The dbt projects of a repository in one revision."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from contrail.check.dbt_models import Model, Models
from contrail.check.dbt_properties import Property, properties_of
from contrail.code.dbt.files import ProjectFiles
from contrail.code.dbt.project import PROJECT_FILE, listed, mapping
from contrail.code.dbt.sandbox import Sandbox
from contrail.code.project import Project, Reader


class AllColumns(NamedTuple):
    """With those that come through stars."""

    names: frozenset[str] = frozenset()
    is_whole: bool = False


class DbtRevision:
    def __init__(
        self,
        paths: Collection[Path],
        read: Reader,
        is_wanted: Callable[[Path], bool],
        dialect: str | None,
        earlier: "DbtRevision | None" = None,
    ) -> None:
        """`paths` are all the files of the revision."""
        self._paths = sorted(map(str, paths))
        self._dialect = dialect
        self._earlier = earlier
        self._sandbox: Sandbox = earlier._sandbox if earlier else Sandbox()
        markers = sorted(path for path in paths if path.name == PROJECT_FILE and is_wanted(path))
        roots = [path.parent for path in markers if "dbt_packages" not in path.parts]
        self.files = {root: ProjectFiles(root, Project(read), self._below) for root in roots}
        self._columns: dict[str, AllColumns] = {}

    def _below(self, folder: Path) -> list[Path]:
        prefix = f"{folder}{os.sep}"
        following = islice(self._paths, bisect_left(self._paths, prefix), None)
        found = list(map(Path, takewhile(lambda path: path.startswith(prefix), following)))
        # Installed packages are seldom in git.
        if not found and "dbt_packages" in folder.parts:
            return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
        return found

    def owns(self, path: Path) -> bool:
        return any(files.owns(path) for files in self.files.values())

    @cached_property
    def projects(self) -> dict[Path, Models]:
        """Their Jinja is run only once a change may bear on them."""
        earlier = self._earlier.projects if self._earlier else {}
        return {
            root: Models(files, self._dialect, self._sandbox, earlier.get(root)) for root, files in self.files.items()
        }

    @cached_property
    def models(self) -> dict[str, Model]:
        return {key: model for models in self.projects.values() for key, model in models.by_key.items()}

    @cached_property
    def by_table_name(self) -> dict[str, list[Model]]:
        """By the last part of the name."""
        found = defaultdict(list)
        for model in self.models.values():
            if model.table:
                found[model.table.rpartition(".")[2]].append(model)
        return found

    @cached_property
    def properties(self) -> dict[str, list[Property]]:
        """By the key of what they read."""
        found = defaultdict(list)
        for models in self.projects.values():
            for each in properties_of(models):
                found[each.key].append(each)
        return found

    def children(self, key: str) -> list[Model]:
        return [child for models in self.projects.values() for child in models.children.get(key, ())]

    def unreadable(self) -> Iterator[tuple[Path, str]]:
        return (item for files in self.files.values() for item in files.unreadable.items())

    def columns(self, key: str) -> AllColumns:
        """A loop, since a chain of stars may be longer than Python's stack is deep."""
        waiting, opened = [key], set()
        while waiting:
            current = waiting.pop()
            if current in self._columns:
                continue
            if current not in self.models:
                self._columns[current] = AllColumns()
            elif current in opened:
                self._columns[current] = self._with_stars(self.models[current])
            else:
                opened.add(current)
                waiting += [current, *(source for source, _ in self.models[current].columns.stars)]
        return self._columns[key]

    def _with_stars(self, model: Model) -> AllColumns:
        names, is_whole = set(model.columns.named), not model.columns.has_others
        for source, left_out in model.columns.stars:
            of_source = self._columns.get(source, AllColumns())
            names |= of_source.names - left_out
            is_whole &= of_source.is_whole
        return AllColumns(frozenset(names), is_whole)

    def asked_of(self, key: str) -> set[str]:
        """The columns that a model must have had, since others take them from it, directly or through stars."""
        names: set[str] = set()
        waiting, seen = [(key, frozenset[str]())], {key}
        while waiting:
            current, from_elsewhere = waiting.pop()
            asked = {name for child in self.children(current) for name in child.needs.named_of(current)}
            described = self.models[current].node.properties.get("columns")
            asked |= {str(mapping(each).get("name")).lower() for each in listed(described)}
            names |= asked - from_elsewhere
            for child in self.children(current):
                stars = child.columns.stars
                if child.key not in seen and [source for source, _ in stars] == [current]:
                    seen.add(child.key)
                    waiting.append((child.key, from_elsewhere | set(child.columns.named)))
        return names
