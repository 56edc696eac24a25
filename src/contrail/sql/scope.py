"""The names that an expression can see, and which field each one means."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Final

from contrail.sql import limits
from contrail.sql.dialect import words
from contrail.sql.reading import Reading
from contrail.sql.relations import NOTHING, TRANSFORMATION, Field, Item, Lineage, Relation, Star, derive
from contrail.sql.types import Problem, Unreadable

_PSEUDO_COLUMNS: Final = words(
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
    may_have_bare_names: bool = False
    """They are looked into all the same, since the query uses this array's elements in no other way."""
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
        if source.hidden:
            return
        if source.qualified_only:
            self.items += source.relation.fields
        else:
            self.items += source.relation.items

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def cte(self, name: str) -> Relation | None:
        key = name.lower()
        for scope in self.chain():
            if key in scope.ctes:
                return scope.ctes[key]
        return None

    def window(self, name: str) -> Lineage:
        """The columns that partition and order a window of the WINDOW clause."""
        key = name.lower()
        for scope in self.chain():
            if key in scope.windows:
                return scope.windows[key]
        return NOTHING

    def source(self, qualifier: Sequence[str]) -> Source | None:
        """The FROM item that a qualifier means. It may be less or more qualified than the item is."""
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
        """The field that a dotted name means: an optional qualifier, a column, and a path into it.

        `a.b.c` may be column c of table a.b, member c of column b of table a, or a path into column a.
        """
        if len(parts) == 1:
            return self._unqualified(parts[0], use_aliases) or self._missing(parts)
        for length in range(min(len(parts) - 1, 3), 0, -1):
            source = self.source(parts[:length])
            if source:
                return self._qualified(source, parts, length)
        if parts[-1].lower() in ("nextval", "currval"):
            return Field(parts[-1])
        if self.reading.dialect.has_struct_paths:
            column = self._unqualified(parts[0], use_aliases) or self._missing(parts)
            return self.descend(column, parts[1:])
        # What is left is a record's field, or a package's constant.
        variable = self.reading.variable(parts[0])
        if variable:
            return self.descend(variable.value, parts[1:])
        return self._missing(parts)

    def _qualified(self, source: Source, parts: Sequence[str], length: int) -> Field:
        """A name whose first `length` parts mean this source."""
        column = self.member(source.relation, parts[length])
        if column is None and length == 1:
            # The source may have a struct of its own name.
            struct = source.relation.named(parts[0])
            if struct:
                return self.descend(struct, parts[1:])
        return self.descend(column or self._missing(parts[: length + 1]), parts[length + 1 :])

    def member(self, relation: Relation, name: str) -> Field | None:
        found = relation.named(name)
        if found:
            return found
        if self._is_pseudo(name):
            return Field(name)
        stars = relation.stars_with(name)
        if not stars:
            return None
        return Field(name, self.reading.from_stars(stars, name))

    def descend(self, value: Field, path: Sequence[str]) -> Field:
        for name in path:
            member = self.member(value.members, name) if value.members else None
            value = member or Field(name, derive(value.lineage, TRANSFORMATION))
        return value

    def row(self, source: Source) -> Field:
        """A whole row as one value."""
        if self.reading.names.uses:
            self.reading.names.uses.add_whole(source.relation)
        return Field(source.name[-1], derive(source.relation.lineage(), TRANSFORMATION), source.relation)

    def _unqualified(self, name: str, use_aliases: bool) -> Field | None:
        """Look in each query from the innermost outwards: first at known names, and then into unknown columns."""
        key = name.lower()
        variable, hides_columns = self._variable(name)
        row = self._row_named(name)
        uses = self.reading.names.uses
        last_resort: list[Star] = []
        for scope in self.chain():
            alias = None
            if use_aliases or scope is not self:
                alias = scope.aliases.get(key)
            if alias and scope.prefers_aliases:
                return alias
            if alias and uses:
                uses.add_alias(name, Relation(scope.items).stars_with(name))
            found = scope.joined.get(key) or scope._known(name) or alias or row
            if found:
                return found
            if hides_columns:
                continue
            sources = scope._sources_that_may_have(key)
            stars = [star for source in sources for star in source.relation.stars if key not in star.excluded]
            if not stars:
                continue
            if all(source.qualified_only and scope._uses(source) for source in sources):
                # This query reaches these by their alias, so a bare name is more likely the outer query's.
                last_resort = last_resort or stars
            else:
                return self._outer_constant(key) or Field(name, self.reading.from_stars(stars, name))
        if last_resort:
            return Field(name, self.reading.from_stars(last_resort, name))
        return variable

    def _variable(self, name: str) -> tuple[Field | None, bool]:
        """The variable or pseudo-column of this name, and whether it comes before a column that only may exist."""
        if self._is_pseudo(name):
            return Field(name), True
        variable = self.reading.variable(name)
        if variable is None:
            return None, False
        # A function's body names its parameters with no mark in every dialect.
        needs_mark = self.reading.dialect.marks_variables and not self.reading.inlined
        return variable.value, not needs_mark

    def _outer_constant(self, key: str) -> Field | None:
        """A lambda's parameter or a WITH constant, which is surer than a column that only may exist."""
        for scope in self.chain():
            if not scope.sources and key in scope.aliases:
                return scope.aliases[key]
        return None

    def _row_named(self, name: str) -> Field | None:
        if not self.reading.dialect.has_row_values:
            return None
        source = self.source([name])
        if not source or source.relation.named(name) or (source.relation.stars and not source.aliased):
            return None
        return self.row(source)

    def _uses(self, source: Source) -> bool:
        return any(source.name[-1:] in ((qualifier,), (name,)) for qualifier, name in self.mentions())

    def _known(self, name: str) -> Field | None:
        """The column of this name, among those that this query's sources are known to have."""
        found = []
        for source in self.sources:
            column = source.relation.named(name)
            if column and not source.hidden:
                found.append(column)
        if not found:
            return None
        if len(found) == 1:
            return found[0]
        exact = [column for column in found if column.name == name] or found
        if len({column.lineage for column in exact}) > 1 and not self.reading.dialect.first_table_wins:
            self.reading.note(Problem.AMBIGUOUS_COLUMN, f"column {name} is ambiguous: more than one table has it")
            return Field(name)
        return exact[0]

    def _sources_that_may_have(self, key: str) -> list[Source]:
        """The sources whose unknown columns may include this one."""
        sources = []
        for source in self.sources:
            if source.hidden:
                continue
            for star in source.relation.stars:
                if key not in star.excluded:
                    sources.append(source)
                    break
        sources = [source for source in sources if source.may_have_bare_names or not source.qualified_only] or sources
        if len(sources) < 2:
            return sources
        # A table that is seen to have the column is the one: if two had it, the database would refuse the name.
        mentions = self.mentions()
        return [source for source in sources if source.name and (source.name[-1], key) in mentions] or sources

    def _is_pseudo(self, name: str) -> bool:
        key = name.lower()
        return key in _PSEUDO_COLUMNS or key in self.reading.dialect.pseudo_columns or key.startswith("metadata$")

    def _missing(self, parts: Sequence[str]) -> Field:
        reading = self.reading
        reading.statement.unknown_names.add(parts[-1].lower())
        what = f"column {'.'.join(parts)}"
        if reading.dialect.quoted_names_may_be_strings:
            what = "a column"  # A reason must not repeat a string.
        # In procedural code, it may be a variable from elsewhere, such as a package's.
        looks_like_column = len(parts) == 1 and any(scope.sources for scope in self.chain())
        if looks_like_column or not reading.statement.nested:
            reading.note(Problem.UNKNOWN_COLUMN, f"{what} is in none of the tables that the statement reads")
        return Field(parts[-1])
