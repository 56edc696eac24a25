"""The names that an expression can see, and which field each one means."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Final

from contrail.sql import limits
from contrail.sql.dialects import words
from contrail.sql.namespace import Variable
from contrail.sql.reading import Reading
from contrail.sql.relations import (
    NOTHING,
    TRANSFORMATION,
    Field,
    Item,
    Lineage,
    Relation,
    Star,
    derive,
)
from contrail.sql.types import Problem, Unreadable

_PSEUDO_COLUMNS: Final = {
    "oracle": "rownum level rowid ora_rowscn sysdate systimestamp user uid connect_by_isleaf connect_by_iscycle "
    "sqlcode sqlerrm sessiontimezone dbtimezone",
    "snowflake": "level sqlrowcount sqlcode sqlerrm sqlstate sqlid",
    "postgres": "ctid xmin xmax tableoid user current_role sqlerrm sqlstate",
    "redshift": "sysdate user current_user_id sqlerrm sqlstate",
    "sqlite": "rowid _rowid_",
    "duckdb": "rowid",
    "bigquery": "_table_suffix _partitiontime _partitiondate _file_name",
    "tsql": "system_user user",
    "mysql": "utc_timestamp utc_date utc_time",
    "hive": "input__file__name grouping__id",
    "spark": "_metadata grouping__id",
    "databricks": "_metadata",
    "generic": "rownum sysdate",
}
_PSEUDO: Final = {dialect: frozenset(names.split()) for dialect, names in _PSEUDO_COLUMNS.items()}
_EVERYWHERE: Final = words(
    "default current_date current_time current_timestamp localtime localtimestamp current_user session_user "
    "current_schema current_catalog"
)


@dataclass(slots=True)
class Source:
    """One item of a FROM clause."""

    name: tuple[str, ...]
    """Its alias, or else its full name, in lower case."""
    relation: Relation
    aliased: bool = False
    qualified_only: bool = False
    """Its unknown fields are only looked into when the name is qualified, or nothing else could have them."""
    hidden: bool = False
    """It is only seen by qualified names, as EXCLUDED is."""


@dataclass(slots=True)
class Scope:
    reading: Reading
    parent: "Scope | None" = None
    sources: list[Source] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    """What `*` means here."""
    rows: set[Lineage] = field(default_factory=set)
    ctes: dict[str, Relation] = field(default_factory=dict)
    joined: dict[str, Field] = field(default_factory=dict)
    """The columns that USING merged, or that ARRAY JOIN unrolled."""
    aliases: dict[str, Field] = field(default_factory=dict)
    windows: dict[str, Lineage] = field(default_factory=dict)
    prefers_aliases: bool = False
    mentions: Callable[[], set[tuple[str, str]]] = set
    """The qualifier and the name of each column that this query mentions, in lower case."""
    cte_depth: int = 0

    def child(self) -> "Scope":
        return Scope(self.reading, self)

    def add(self, source: Source) -> None:
        if len(self.sources) >= limits.SOURCES:
            raise Unreadable(f"a query joins more than {limits.SOURCES:,} tables", Problem.OVER_LIMIT)
        self.sources.append(source)
        self.rows.add(source.relation.rows)
        self.cte_depth = max(self.cte_depth, source.relation.cte_depth)
        if not source.hidden:
            self.items += source.relation.fields if source.qualified_only else source.relation.items

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def cte(self, name: str) -> Relation | None:
        return next((scope.ctes[name.lower()] for scope in self.chain() if name.lower() in scope.ctes), None)

    def source(self, qualifier: Sequence[str]) -> Source | None:
        wanted = tuple(part.lower() for part in qualifier)
        for scope in self.chain():
            for source in scope.sources:
                if source.name[-len(wanted) :] == wanted:
                    return source
            for source in scope.sources:
                if source.name and not source.aliased and wanted[-len(source.name) :] == source.name:
                    return source
        return None

    def resolve(self, parts: Sequence[str], use_aliases: bool = True) -> Field:
        """The field that a dotted name means: an optional qualifier, a column, and a path into it."""
        if len(parts) == 1:
            return self._unqualified(parts[0], use_aliases) or self._missing(parts)
        for length in range(min(len(parts) - 1, 3), 0, -1):
            if source := self.source(parts[:length]):
                found = self.member(source.relation, parts[length])
                if found is None and length == 1 and (struct := source.relation.named(parts[0])):
                    return self.descend(struct, parts[1:])
                return self.descend(found or self._missing(parts[: length + 1]), parts[length + 1 :])
        if parts[-1].lower() in ("nextval", "currval"):
            return Field(parts[-1])
        if self.reading.dialect.name in ("oracle", "tsql", "mysql", "sqlite", "postgres"):
            # These dialects have no dotted paths into columns, so this is a record, or a package's constant.
            variable = self.reading.variable(parts[0])
            return self.descend(variable.value, parts[1:]) if variable else self._missing(parts)
        return self.descend(self._unqualified(parts[0], use_aliases) or self._missing(parts), parts[1:])

    def member(self, relation: Relation, name: str) -> Field | None:
        if found := relation.named(name):
            return found
        if self._is_pseudo(name):
            return Field(name)
        stars = relation.stars_with(name)
        return Field(name, self.reading.from_stars(stars, name)) if stars else None

    def descend(self, value: Field, path: Sequence[str]) -> Field:
        for name in path:
            member = self.member(value.members, name) if value.members else None
            value = member or Field(name, derive(value.lineage, TRANSFORMATION))
        return value

    def row(self, source: Source) -> Field:
        """A whole row as one value."""
        return Field(source.name[-1], derive(source.relation.lineage(), TRANSFORMATION), source.relation)

    def _unqualified(self, name: str, use_aliases: bool) -> Field | None:
        key = name.lower()
        variable = self.reading.variable(name)
        # Snowflake's and DuckDB's statements mark their variables, as in `:name`, so a bare name is a column.
        is_marked = self.reading.dialect.name in ("snowflake", "duckdb") and not self.reading.inlined
        hides_columns = variable is not None and not is_marked
        if self._is_pseudo(name):
            variable, hides_columns = Variable(Field(name)), True
        last_resort: list[Star] = []
        row = self._row_named(name)
        for scope in self.chain():
            alias = scope.aliases.get(key) if use_aliases or scope is not self else None
            if alias and scope.prefers_aliases:
                return alias
            if found := scope.joined.get(key) or scope._known(name) or alias or row:
                return found
            sources = [] if hides_columns else scope._open(name)
            stars = [star for source in sources for star in source.relation.stars if key not in star.excluded]
            if sources and all(source.qualified_only and scope._uses(source) for source in sources):
                # This query reaches these by their alias, so a bare name is more likely the outer query's.
                last_resort = last_resort or stars
            elif stars:
                # An outer lambda parameter or WITH constant is surer than a column that may exist.
                outer = next((s.aliases[key] for s in self.chain() if not s.sources and key in s.aliases), None)
                return outer or Field(name, self.reading.from_stars(stars, name))
        if last_resort:
            return Field(name, self.reading.from_stars(last_resort, name))
        return variable.value if variable else None

    def _row_named(self, name: str) -> Field | None:
        source = self.source([name]) if self.reading.dialect.has_row_values else None
        if not source or source.relation.named(name) or (source.relation.stars and not source.aliased):
            return None
        return self.row(source)

    def _uses(self, source: Source) -> bool:
        return any(source.name[-1:] in ((qualifier,), (name,)) for qualifier, name in self.mentions())

    def _known(self, name: str) -> Field | None:
        found = [item for source in self.sources if not source.hidden and (item := source.relation.named(name))]
        if len(found) < 2:
            return found[0] if found else None
        exact = [item for item in found if item.name == name] or found
        if len({item.lineage for item in exact}) > 1 and self.reading.dialect.name != "clickhouse":
            self.reading.note(Problem.AMBIGUOUS_COLUMN, f"column {name} is ambiguous: more than one table has it")
            return Field(name)
        return exact[0]

    def _open(self, name: str) -> list[Source]:
        """The sources whose unknown columns may include this one."""
        key = name.lower()
        sources = []
        for source in self.sources:
            for star in () if source.hidden else source.relation.stars:
                if key not in star.excluded:
                    sources.append(source)
                    break
        sources = [source for source in sources if not source.qualified_only] or sources
        if len(sources) < 2:
            return sources
        # A table that is seen to have the column is the one: if two had it, the database would refuse the name.
        mentions = self.mentions()
        return [source for source in sources if source.name and (source.name[-1], key) in mentions] or sources

    def _is_pseudo(self, name: str) -> bool:
        key = name.lower()
        return key in _EVERYWHERE or key in _PSEUDO.get(self.reading.dialect.name, ()) or key.startswith("metadata$")

    def _missing(self, parts: Sequence[str]) -> Field:
        self.reading.statement.unknown_names.add(parts[-1].lower())
        # SQLite reads an unknown name in double quotes as a string, and a reason must not repeat a string.
        name = "a column" if self.reading.dialect.name in ("sqlite", "generic") else f"column {'.'.join(parts)}"
        # In procedural code, it is a variable from elsewhere, such as a package's.
        if not self.reading.statement.nested or (len(parts) == 1 and any(scope.sources for scope in self.chain())):
            self.reading.note(Problem.UNKNOWN_COLUMN, f"{name} is in none of the tables that the statement reads")
        return Field(parts[-1], NOTHING)
