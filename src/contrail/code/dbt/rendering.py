"""Turn a node's Jinja into SQL as dbt would, with no database to ask.

A text has one `Rendering` for each way through its branches. An incremental model has one for its first run, and
one for the later ones.
"""

import datetime
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, Final, NoReturn

from contrail.code.dbt.project import DbtProject, Node, listed, mapping
from contrail.code.dbt.sandbox import Sandbox, Unrenderable
from contrail.code.dbt.values import Relation, RelationColumn, Unknown, node_of
from contrail.code.unknowns import has_unknown

MOST_RENDERINGS: Final = 32
_INCREMENTAL: Final = "is_incremental()"
_NO_DEFAULT: Final = object()
_RELATED_ADAPTERS: Final = {"redshift": "postgres", "databricks": "spark", "sqlserver": "fabric", "synapse": "fabric"}
_BACKTICKS: Final = ("bigquery", "databricks", "spark", "mysql", "mariadb", "clickhouse")
_TYPES: Final = SimpleNamespace(
    translate_type=str, numeric_type=lambda name, *_: name, string_type=lambda *_: "varchar"
)
"""A type bears on no lineage, so it need not be spelt as the adapter would."""
_JINJA: Final = re.compile(r"\{[{%#]")


@dataclass(slots=True)
class Rendering:
    sql: str = ""
    parents: dict[str, Node] = field(default_factory=dict)
    """The nodes that it refers to, by their ids."""
    config: dict[str, Any] = field(default_factory=dict)
    """What it passes to `config()`."""
    decisions: dict[str, bool] = field(default_factory=dict)
    """The way that it took at each branch on something unknown."""
    arguments: list[str] = field(default_factory=list)
    """What it passes to macros that are not known."""

    @property
    def is_certain(self) -> bool:
        """Whether dbt is sure to run this SQL at some time."""
        return self.decisions.keys() <= {_INCREMENTAL}


def _no_columns(node: Node) -> Sequence[str] | None:
    return None


def _no_node(source_name: str | None, name: str, version: str | None) -> Node | None:
    return None


@dataclass
class Renderer:
    project: DbtProject
    name_of: Callable[[Node], str | None]
    """What `ref()` and `source()` give for a node."""
    environment: Mapping[str, str] | None = None
    """None where the variables that dbt will have are not known."""
    columns_of: Callable[[Node], Sequence[str] | None] = _no_columns
    missing: Callable[[str | None, str, str | None], Node | None] = _no_node
    """Stands in for a source's table, or a model's version, that the project lacks."""
    sandbox: Sandbox = field(default_factory=Sandbox)

    def render(self, node: Node, text: str, **more: object) -> list[Rendering]:
        """It raises `Unrenderable`. `more` are further names that the text may use."""
        if not _JINJA.search(text):
            return [Rendering(text)]
        renderings: list[Rendering] = []
        waiting: list[dict[str, bool]] = [{}]
        while waiting:
            if len(renderings) + len(waiting) > MOST_RENDERINGS:
                raise Unrenderable(f"has more than {MOST_RENDERINGS} ways through its branches")
            given = waiting.pop()
            rendering = Rendering(decisions=dict(given))
            rendering.sql = self.sandbox.run(text, _Run(self, node, rendering, more).names(node.package))
            renderings.append(rendering)
            taken = list(rendering.decisions.items())
            waiting += (dict([*taken[:at], (taken[at][0], True)]) for at in range(len(given), len(taken)))
        return renderings


class _Returned(Exception):
    """dbt's `return` ends a macro from anywhere inside it."""

    def __init__(self, value: object) -> None:
        self.value = value


def _return(value: object) -> NoReturn:
    raise _Returned(value)


def _nothing(*args: object, **kwargs: object) -> str:
    return ""


def _fail(*args: object, **kwargs: object) -> NoReturn:
    raise Unrenderable("has Jinja that raises an error without dbt")


class _Lookup(Mapping[str, Any]):
    """Finds each name when it is asked for."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = find

    def __getitem__(self, name: str) -> Any:
        return self._find(name)

    def __contains__(self, name: object) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __bool__(self) -> bool:
        return True


class _Config:
    def __init__(self, node: Node, rendering: Rendering) -> None:
        self._node = node
        self._set = rendering.config

    def __call__(self, *settings: dict[str, Any], **more: Any) -> str:
        self._set.update(*settings, **more)
        return ""

    def get(self, name: str, default: object = None, **_: object) -> Any:
        value = self._set.get(name, self._node.config.get(name))
        return default if value is None else value

    require = get


class _Run:
    """One way through one text."""

    def __init__(self, renderer: Renderer, node: Node, rendering: Rendering, more: Mapping[str, object]) -> None:
        self._renderer = renderer
        self._project = renderer.project
        self._node = node
        self._rendering = rendering
        self._config = _Config(node, rendering)
        self._adapter_type = self._project.target.get("type")
        self._own = self._context() | dict(more)

    def _context(self) -> dict[str, Any]:
        node = self._node
        adapter: dict[str, Any] = {
            "dispatch": self._dispatch,
            "quote": self._quote,
            "get_columns_in_relation": self._columns,
        }
        if self._adapter_type:
            adapter["type"] = partial(str, self._adapter_type)
        about = {"name": node.name, "alias": node.identifier, "unique_id": node.id, "resource_type": node.kind}
        dates = {"date": datetime.date, "timedelta": datetime.timedelta}  # The time of a run is not known.
        builtins = {"ref": self._ref, "source": self._source, "config": self._config, "var": self._var}
        return {
            **self._renderer.sandbox.globals,
            **builtins,
            "builtins": builtins,
            "this": Relation.of(node, self._renderer.name_of(node)),
            "env_var": self._env_var,
            "is_incremental": self._is_incremental,
            "execute": True,
            "return": _return,
            "project_name": self._project.name,
            "target": self._partly_known("target", self._project.target),
            "model": self._partly_known("model", about),
            "adapter": self._partly_known("adapter", adapter),
            "api": self._partly_known("api", {"Relation": SimpleNamespace(create=Relation.create), "Column": _TYPES}),
            "modules": self._partly_known(
                "modules",
                {
                    "re": SimpleNamespace(sub=re.sub, match=re.match, search=re.search, findall=re.findall),
                    "itertools": SimpleNamespace(chain=itertools.chain),
                    "datetime": self._partly_known("datetime", dates),
                },
            ),
            "exceptions": SimpleNamespace(warn=_nothing, raise_compiler_error=_fail),
            "log": _nothing,
            "print": _nothing,
            "tojson": json.dumps,
            "fromjson": json.loads,
            "zip": zip,
            "set": set,
            # These ask the database. dbt's own macros of these names would too.
            **dict.fromkeys(("run_query", "statement"), self._query),
            **{name: self._unknown(name) for name in ("load_result", "load_relation", "should_full_refresh")},
        }

    def names(self, package: str) -> Mapping[str, Any]:
        """As a text of this package sees them."""
        return _Lookup(partial(self._find, package))

    def _find(self, package: str, name: str) -> Any:
        for users in (self._node.package, self._project.name):
            macro = self._macro(users, name)
            if macro:
                return macro
        if name in self._own:
            return self._own[name]
        if name in self._project.macros or name == self._project.name:
            return _Lookup(partial(self._member, name))
        return self._macro(package, name) or self._built_in(name) or self._unknown_macro(name)

    def _member(self, package: str, name: str) -> Any:
        found = self._built_in(name) if package == "dbt" else self._macro(package, name)
        return found or self._unknown_macro(f"{package}.{name}")

    def _adapters(self) -> list[str]:
        return list(filter(None, [self._adapter_type, _RELATED_ADAPTERS.get(self._adapter_type or "")]))

    def _built_in(self, name: str) -> Callable[..., Any] | None:
        packages = [*(f"dbt_{adapter}" for adapter in self._adapters()), "dbt"]
        return next(filter(None, (self._macro(package, name) for package in packages)), None)

    def _macro(self, package: str, name: str) -> Callable[..., Any] | None:
        text = self._project.macros.get(package, {}).get(name)
        if text is None:
            return None

        def call(*args: object, **kwargs: object) -> Any:
            module = self._renderer.sandbox.module(text, self.names(package))
            try:
                return vars(module)[name](*args, **kwargs)
            except _Returned as returned:
                return returned.value

        return call

    def _dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Any:
        packages = [self._project.name, macro_namespace or self._node.package]
        for rule in map(mapping, listed(self._project.settings.get("dispatch"))):
            if macro_namespace and rule.get("macro_namespace") == macro_namespace:
                packages = listed(rule.get("search_order"))
        names = [f"{prefix}__{macro_name}" for prefix in (*self._adapters(), "default")]
        found = [self._macro(package, name) for package in packages if package != "dbt" for name in names]
        return next(filter(None, [*found, *map(self._built_in, names)]), None) or self._unknown_macro(macro_name)

    def _decide(self, label: str) -> bool:
        return self._rendering.decisions.setdefault(label, False)

    def _unknown(self, label: str) -> Unknown:
        return Unknown(label, self._decide)

    def _unknown_macro(self, label: str) -> Unknown:
        return Unknown(label, self._decide, self._rendering.arguments)

    def _partly_known(self, label: str, known: Mapping[str, Any]) -> Mapping[str, Any]:
        return _Lookup(lambda name: known[name] if name in known else self._unknown(f"{label}.{name}"))

    def _query(self, *args: object, caller: Callable[[], str] | None = None, **_: object) -> object:
        self._rendering.arguments.append(caller() if caller else str(args))
        return "" if caller else self._unknown("the result of a query")

    def _is_incremental(self) -> bool:
        return self._config.get("materialized", "incremental") == "incremental" and self._decide(_INCREMENTAL)

    def _ref(self, *names: str, version: object = None, v: object = None) -> Relation:
        *package, name = map(_known_name, names)
        wanted = str(version or v or "") or None
        found = self._project.ref(self._node, "".join(package) or None, name, wanted)
        return self._relation(found or self._renderer.missing(None, name, wanted), name)

    def _source(self, source_name: str, table_name: str) -> Relation:
        source_name, name = _known_name(source_name), _known_name(table_name)
        found = self._project.source(self._node, source_name, name)
        return self._relation(found or self._renderer.missing(source_name, name, None), name)

    def _relation(self, node: Node | None, name: str) -> Relation:
        if node is None:
            raise Unrenderable(f"refers to {name}, which the project does not have")
        self._rendering.parents[node.id] = node
        return Relation.of(node, self._renderer.name_of(node))

    def _var(self, name: str, default: object = _NO_DEFAULT) -> object:
        value = self._project.variables(self._node.package).get(name, default)
        if value is _NO_DEFAULT:
            return self._unknown(f"var({name})")
        if isinstance(value, str) and _JINJA.search(value):
            return str(self._renderer.sandbox.module(value, self.names(self._node.package)))
        return value

    def _env_var(self, name: str, default: object = None) -> object:
        environment = self._renderer.environment
        value = None
        if environment is not None and not name.startswith("DBT_ENV_SECRET"):
            value = environment.get(name, default)
        return self._unknown(f"env_var({name})") if value is None else value

    def _quote(self, name: object) -> str:
        mark = "`" if self._adapter_type in _BACKTICKS else '"'
        return f"{mark}{name}{mark}"

    def _columns(self, relation: object) -> object:
        node = node_of(relation)
        names = self._renderer.columns_of(node) if node else None
        if not names:
            return self._unknown("the columns of a table")
        return [RelationColumn(name, self._quote(name), self._unknown("a column")) for name in names]


def _known_name(name: object) -> str:
    if not isinstance(name, str) or has_unknown(name):
        raise Unrenderable("refers to a model or a source whose name only dbt can work out")
    return name
