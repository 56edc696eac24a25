"""The nodes of the dbt projects in one revision, with their SQL.

Where a model's table lies depends on the profile. So `ref()` and `source()` give a *key* here: a name for the node that
is the same in both revisions, and that no real table has.
"""

import contextlib
import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Final

from contrail.check.names import key_of
from contrail.check.needs import Needs, Use, names
from contrail.code.dbt.files import ProjectFiles, is_enabled
from contrail.code.dbt.project import BUILT, Node
from contrail.code.dbt.rendering import Renderer
from contrail.code.dbt.sandbox import Sandbox, Unrenderable
from contrail.code.dbt.statements import building, has_query, hooks
from contrail.code.places import Place
from contrail.code.scripts import Script, has_stand_in
from contrail.code.unknowns import has_unknown
from contrail.model import systems
from contrail.sql import Problem, Statement

_CALL: Final = re.compile(r"\b(ref|source)\s*\(((?:[^()]{0,500}\))?)")
_LITERAL_ARGUMENTS: Final = re.compile(r"""(?:\s*(?:\w+\s*=\s*)?(?:'[^']*'|"[^"]*"|\d+)\s*,?){1,4}\s*\)""")
_ALIAS: Final = re.compile(r"""\balias\s*=\s*['"](\w+)['"]""")
_NAMES_OWN_COLUMNS: Final = ("unique_key", "updated_at", "check_cols", "partition_by", "cluster_by", "event_time")
_NO_HARM_TO_NAMES: Final = (Problem.AMBIGUOUS_COLUMN, Problem.UNKNOWN_COLUMN, Problem.UNEXPANDED_STAR)


@dataclass(frozen=True)
class Columns:
    """What a model's own SQL says of its columns, in lower case."""

    named: tuple[str, ...] = ()
    sometimes: frozenset[str] = frozenset()
    """Those of `named` that only some ways through its Jinja give."""
    stars: tuple[tuple[str, frozenset[str]], ...] = ()
    """Each table whose columns it passes on, with those that it leaves out."""
    has_others: bool = False
    """Whether it may have columns beyond these."""


@dataclass(eq=False)
class Model:
    """A model, a snapshot, a seed, a source's table, or a test that is a SQL file."""

    node: Node
    key: str
    place: Place
    root: Path
    dialect: str | None
    config: dict[str, Any]
    queries: list[str] = field(default_factory=list)
    """One for each way through its Jinja."""
    hooks: list[str] = field(default_factory=list)
    parents: set[str] = field(default_factory=set)
    """Their keys."""
    failure: str | None = None
    """Why it has no SQL, where it should have."""
    unseen: str = ""
    """The code that may use columns in ways that its SQL does not show."""
    may_read_anything: bool = False

    @property
    def label(self) -> str:
        node = self.node
        version = f".v{node.version}" if node.version else ""
        return ".".join(filter(None, [node.source_name, node.name])) + version

    @property
    def table(self) -> str | None:
        """As much of its table's name as does not depend on the profile."""
        if self.node.kind == "source":
            return ".".join(filter(None, [self.node.schema, self.node.identifier])).lower()
        if self.node.kind not in BUILT or self.config.get("materialized") == "ephemeral":
            return None
        return (self.setting("alias") or self.label.replace(".", "_")).lower()

    def setting(self, name: str) -> str | None:
        value = self.config.get(name)
        return value.lower() if isinstance(value, str) and "{" not in value and not has_unknown(value) else None

    @property
    def code(self) -> object:
        """Equal in two revisions if it makes the same table there."""
        return self.queries, self.failure and self.unseen, self.node.kind == "seed" and self.node.code

    @cached_property
    def scripts(self) -> list[Script]:
        texts = [building(self.key, self.node.kind, self.config, query) for query in self.queries]
        return [Script(text, self.dialect, self.place, keeps_lines=True) for text in texts]

    @cached_property
    def needs(self) -> Needs:
        return Needs([*self.scripts, *(Script(hook, self.dialect, self.place) for hook in self.hooks)])

    @cached_property
    def _builds(self) -> list[Statement]:
        """Those of its queries that could be read."""
        return [each for each in self.needs.statements if self.key in map(key_of, each.defines) and has_query(each)]

    @cached_property
    def columns(self) -> Columns:
        if self.node.kind == "seed":
            header = next(csv.reader([self.node.code], delimiter=(self.setting("delimiter") or ",")[0]), [])
            return Columns(tuple(name.strip().lower() for name in header), has_others=bool(self.failure))
        if not self.queries:
            return Columns(has_others=True)
        builds = self._builds
        written = [[name.lower() for each in build.written_columns.values() for name in each] for build in builds]
        named = tuple(dict.fromkeys(name for each in written for name in each))
        sometimes = frozenset(name for name in named if not all(name in each for each in written))
        slots = [(source, slot) for source, target, slot in self.needs.stars() if target == self.key]
        stars = tuple({(source, frozenset(map(str.lower, slot.left_out))): None for source, slot in slots})
        problems = {problem.kind for build in builds for problem in build.unresolved}
        has_others = len(builds) < len(self.queries) or not problems.issubset(_NO_HARM_TO_NAMES)
        has_others |= any(map(has_stand_in, named)) or (Problem.UNEXPANDED_STAR in problems and not stars)
        return Columns(tuple(name for name in named if not has_stand_in(name)), sometimes, stars, has_others)

    @property
    def is_read(self) -> bool:
        return not self.failure and len(self._builds) == len(self.queries)

    def doubts(self) -> Iterator[str]:
        if self.failure:
            yield f"{self.label} {self.failure}"
        elif self.queries and self.node.kind in BUILT and self.columns.has_others:
            problems = (problem for statement in self.needs.statements for problem in statement.unresolved)
            reason = next((each.reason for each in problems if each.kind not in _NO_HARM_TO_NAMES), None)
            yield f"the columns of {self.label} are not all known" + (f": {reason}" if reason else "")

    def use(self, keys: set[str], column: str | None, has_it: Callable[[str], bool]) -> Use | None:
        everything = [(self.key, None)]
        is_referred_to = not self.parents.isdisjoint(keys)
        if column is None and is_referred_to:  # even from a comment, since dbt will not compile it
            return Use("needs", everything)
        if not self.is_read:
            return Use("maybe", everything)
        use = self.needs.use(keys, column, has_it)
        is_clear = not use or use.how == "passes"
        if column and is_clear and (names(self.unseen, column) or self.needs.has_unknown_code()):
            return Use("maybe", everything)
        return use

    def copies_of(self, key: str, column: str) -> set[str]:
        """Its columns that get a parent's column unmasked. `*` stands for any of the parent's."""
        edges = (edge for statement in self.needs.statements for edge in statement.step.columns)
        direct = (edge for edge in edges if edge.type == "DIRECT" and not edge.masking and key_of(edge.source) == key)
        copies = {str(edge.target_column).lower() for edge in direct if column in ("*", edge.source_column.lower())}
        return copies | {column for source, left_out in self.columns.stars if source == key and column not in left_out}

    def settings_naming(self, column: str) -> list[str]:
        """Those of its own settings that need one of its own columns."""
        found = [name for name in _NAMES_OWN_COLUMNS if names(str(self.config.get(name) or ""), column)]
        return found + (["hook"] if any(names(hook, column) and self.key in hook for hook in self.hooks) else [])


class Models:
    """Those of one project."""

    def __init__(self, files: ProjectFiles, dialect: str | None, sandbox: Sandbox, earlier: "Models | None") -> None:
        """A reference to a node that only the `earlier` revision has keeps that node's key."""
        self.files = files
        self._project = files.project
        self._earlier = earlier
        self._dialect = systems.of_client(self._project.target.get("type", "")).dialect or dialect
        self._renderer = Renderer(self._project, self._key, missing=self._missing, sandbox=sandbox)
        self._keys: dict[str, str] = dict(earlier._keys) if earlier else {}
        self.absent: dict[str, Node] = {}
        """What is referred to and not there, by key."""
        found = [self._model(node) for node in self._project.nodes.values()]
        self.by_key = {model.key: model for model in found if is_enabled(model.config)}
        self.children: dict[str, list[Model]] = defaultdict(list)
        for model in self.by_key.values():
            for key in model.parents:
                self.children[key].append(model)

    def _key(self, node: Node) -> str:
        """It ends in the table's own name, by which SQL may qualify a column."""
        if node.id not in self._keys:
            digest = hashlib.sha256(f"{self.files.root}/{node.id}".encode(errors="replace")).hexdigest()[:16]
            alias = _ALIAS.search(node.code)
            name = (alias and alias[1]) or node.identifier or str(node.config.get("alias") or node.name)
            self._keys[node.id] = f"dbt_{digest}." + re.sub(r"\W|^(?=\d)", "_", name.lower())
        return self._keys[node.id]

    def _missing(self, source_name: str | None, name: str, version: str | None) -> Node:
        caller = Node(id="", kind="model", name="", package=self._project.name)
        node = None
        if self._earlier and source_name:
            node = self._earlier._project.source(caller, source_name, name)
        elif self._earlier:
            node = self._earlier._project.ref(caller, None, name, version)
        if node is None or node.id in self._project.nodes:
            kind = "source" if source_name else "model"
            node = Node(id=f"{source_name}.{name}.{version}", kind=kind, name=name, package="", source_name=source_name)
        self.absent[self._key(node)] = node
        return node

    def _model(self, node: Node) -> Model:
        path = self.files.paths[node.id]
        model = Model(node, self._key(node), Place(path, node.line), self.files.root, self._dialect, dict(node.config))
        try:
            if path in self.files.unreadable:
                model.may_read_anything = True
                raise Unrenderable(f"cannot be read: {self.files.unreadable[path]}")
            if node.language == "python":
                raise Unrenderable("is in Python, which is not read")
            if node.language == "sql" and node.kind != "source":
                self._add_queries(model)
        except Unrenderable as error:
            model.failure = str(error)
            model.queries = []
            self._add_unseen(model, node.code)
        for hook in (*hooks(model.config, "pre"), *hooks(model.config, "post")):
            self._add_hook(model, hook)
        return model

    def _add_queries(self, model: Model) -> None:
        renderings = self._renderer.render(model.node, model.node.code)
        for rendering in renderings:
            model.config |= rendering.config
            model.parents.update(map(self._key, rendering.parents.values()))
            model.unseen += "\n".join(["", *rendering.arguments])
        if any(is_enabled(model.node.config | each.config) for each in renderings):
            model.config["enabled"] = True
        model.queries = list(dict.fromkeys(each.sql for each in renderings))

    def _add_hook(self, model: Model, hook: str) -> None:
        try:
            for rendering in self._renderer.render(model.node, hook):
                model.hooks += [] if has_unknown(rendering.sql) else [rendering.sql]
                model.parents.update(key for key in map(self._key, rendering.parents.values()) if key != model.key)
                model.unseen += "\n".join(
                    ["", *rendering.arguments, rendering.sql if has_unknown(rendering.sql) else ""]
                )
        except Unrenderable:
            self._add_unseen(model, hook)

    def _add_unseen(self, model: Model, code: str) -> None:
        code = self._project.with_macros(code)
        variables = self._project.variables(model.node.package)
        model.unseen += "\n".join(
            [code, *(f"{name} {value}" for name, value in variables.items() if str(name) in code)]
        )
        model.parents |= self.referred_to(model.node, code)
        model.may_read_anything |= any(not _LITERAL_ARGUMENTS.fullmatch(call[2]) for call in _CALL.finditer(code))

    def referred_to(self, caller: Node, code: str) -> set[str]:
        """The keys of the nodes that a text names in plain calls of `ref` and `source`."""
        keys: set[str] = set()
        for call in _CALL.finditer(code):
            if _LITERAL_ARGUMENTS.fullmatch(call[2]):
                with contextlib.suppress(Unrenderable):
                    keys.update(each.sql for each in self._renderer.render(caller, f"{{{{ {call[0]} }}}}"))
        return keys
