"""What a query of an explore needs. It has the explore's first view, and only the joins that its fields call for."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from contrail.scan.sources.bi.queries import KNOWN, Query
from contrail.scan.sources.bi.templates import Variant
from contrail.scan.sources.bi.uses import NO_USE, Rows, Use, merged
from contrail.scan.sources.looker.fields import Field, View, fields_in, filtered_fields, sql_variants
from contrail.scan.sources.looker.project import Block, blocks, texts
from contrail.scan.sources.looker.views import TABLE_NAME, Views

_OWN = "contrail_own_view"


class _Part(NamedTuple):
    """A field of an explore, or without one, the join that brings a view in."""

    alias: str
    field: str | None = None


class _Needs(NamedTuple):
    use: Use = NO_USE
    parts: Sequence[_Part] = ()
    """What a query then has too."""
    is_measure: bool = False


class Explore:
    def __init__(self, views: Views, block: Block) -> None:
        self.block = block
        self._views = views
        self._first = str(block.get("view_name") or block["name"])
        self._joins = {str(join.get("name")): join for join in blocks(block, "joins")}
        self._view_names = {alias: str(join.get("from", alias)) for alias, join in self._joins.items()}
        self._view_names[self._first] = str(block.get("from", self._first))
        self._needs: dict[_Part, _Needs] = {}
        self._joined_rows: dict[str, Rows] = {}

    def tables(self) -> Use:
        return merged(self._rows(alias).use for alias in self._view_names)

    def whole(self) -> Use:
        """All that someone who opens the explore can choose."""
        offered = []
        for alias in self._view_names:
            view = self._view(alias)
            parts = [_Part(alias, name) for name in view.names] if view else [_Part(alias)]
            offered += self._chosen(parts, self._joins.get(alias, {}), alias)
        trigger = self._views.trigger(self.block.get("persist_with", self._views.default_datagroup))
        return self._closure(self._chosen(offered, self.block, self._first)) | trigger

    def query(self, fields: Iterable[str]) -> Use:
        return self._closure(self._part(name, self._first) for name in fields)

    def has(self, name: str) -> bool:
        return self._field(self._part(name, self._first)) is not None

    def _closure(self, wanted: Iterable[_Part]) -> Use:
        met: dict[_Part, _Needs] = {}

        def follow(pending: list[_Part]) -> None:
            while pending:
                part = pending.pop()
                if part not in met:
                    met[part] = self._needs_of(part)
                    pending += met[part].parts

        follow([_Part(self._first), *wanted])
        # Across a join, Looker counts and sums each row once by its primary key.
        if len({part.alias for part in met}) > 1:
            for alias in {part.alias for part, needs in met.items() if needs.is_measure}:
                view = self._view(alias)
                follow([_Part(alias, key) for key in (view.keys if view else ())])
        return merged(needs.use for needs in met.values())

    def _needs_of(self, part: _Part) -> _Needs:
        if part not in self._needs:
            if part.alias not in self._view_names:
                self._needs[part] = _Needs(self._views.missing.use)
            elif part.field:
                self._needs[part] = self._of_field(part)
            else:
                self._needs[part] = self._of_first_view() if part.alias == self._first else self._of_join(part.alias)
        return self._needs[part]

    def _of_field(self, part: _Part) -> _Needs:
        field, rows = self._field(part), self._rows(part.alias)
        parts = [_Part(part.alias)]
        if field is None:
            return _Needs(rows.any_column(), parts)
        uses = [self._value(sql, part.alias, parts) for sql in field.sql()]
        column = field.implied_column()
        if column:
            uses.append(rows.column(column))
        parts += filter(self._field, (self._part(name, part.alias) for name in field.other_fields()))
        return _Needs(merged(uses), parts, field.kind == "measures")

    def _of_first_view(self) -> _Needs:
        block = self.block
        filters = (*blocks(block, "always_filter"), *blocks(block, "conditionally_filter"))
        names = [name for each in filters for name in filtered_fields(each)]
        names += (name for each in blocks(block, "access_filters") for name in texts(each, "field"))
        parts = [self._part(name, self._first) for name in names]
        parts += map(_Part, texts(block, "always_join"))
        conditions = (*texts(block, "sql_always_where"), *texts(block, "sql_always_having"))
        uses = [self._value(sql, self._first, parts) for sql in conditions]
        if block.get("is_partial"):
            uses.append(self._views.missing.use)
        return _Needs(self._rows(self._first).use.union(*uses), parts)

    def _of_join(self, alias: str) -> _Needs:
        join, view = self._joins[alias], self._view(alias)
        parts = list(map(_Part, texts(join, "required_joins")))
        for name in texts(join, "foreign_key"):
            parts += [self._part(name, self._first), *(_Part(alias, key) for key in (view.keys if view else ()))]
        for sql in texts(join, "sql"):
            parts += (self._part(name, alias) for name in fields_in(sql) if not name.endswith(TABLE_NAME))
            parts += map(_Part, self._aliases_in(sql))
        conditions = (sql for key in ("sql_on", "sql_where", "sql_foreign_key") for sql in texts(join, key))
        uses = [self._value(sql, alias, parts, self._first) for sql in conditions]
        return _Needs(self._rows(alias).use.union(*uses), parts)

    def _value(self, sql: str, alias: str, parts: list[_Part], *more_aliases: str) -> Use:
        """The fields and views that the SQL refers to are added to `parts`."""
        text = self._views.project.with_constants(sql)
        query = Query(self._views.connection)
        others = [*more_aliases, *self._aliases_in(text)]
        parts += map(_Part, others)
        sources = {_OWN: self._rows(alias)} | {each: self._rows(each) for each in others}
        return query.value(self._variants(text, alias, query, parts, _OWN), sources)

    def _variants(self, text: str, alias: str, query: Query, parts: list[_Part], own_table: str) -> list[Variant]:
        def refer(reference: str) -> str:
            view_name, _, name = reference.rpartition(".")
            if reference == "TABLE":
                return query.alias(own_table)
            if name == TABLE_NAME:
                return query.placeholder(self._views.rows(self._view_names.get(view_name or alias, view_name)))
            parts.append(self._part(reference, alias))
            return KNOWN

        return sql_variants(text, refer, lambda reference: self._field(self._part(reference, alias)))

    def _rows(self, alias: str) -> Rows:
        """A join with `sql` of its own, such as one to an UNNEST, does not use its view's table."""
        if "sql" not in self._joins.get(alias, {}) or alias == self._first:
            return self._views.rows(self._view_names[alias])
        if alias not in self._joined_rows:
            self._joined_rows[alias] = Rows()
            try:
                rows = self._joined(alias, self._views.project.with_constants(self._joins[alias]["sql"]))
            finally:
                del self._joined_rows[alias]
            self._joined_rows[alias] = rows
        return self._joined_rows[alias]

    def _joined(self, alias: str, sql: str) -> Rows:
        if not sql.strip():
            return Rows()
        query = Query(self._views.connection)
        before = dict.fromkeys([self._first, *(each for each in self._aliases_in(sql) if each != alias)])
        listed = " CROSS JOIN ".join(f"{query.placeholder(self._rows(each))} {query.alias(each)}" for each in before)
        text = f"SELECT {query.alias(alias)}.* FROM {listed}\n{sql}"
        return query.rows(self._variants(text, alias, query, [], alias))

    def _aliases_in(self, sql: str) -> list[str]:
        """The views that SQL names as it would name a table, and not through `${ }`."""
        plain = re.sub(r"\$\{[^{}]*\}|\{%[^%]*%\}|\{\{[^{}]*\}\}", "", sql)
        return sorted(self._view_names.keys() & re.findall(r"""(?<![\w.])(\w+)["`\]]?\.""", plain))

    def _chosen(self, offered: list[_Part], block: Block, alias: str) -> list[_Part]:
        """Those that the `fields` of a join or of the explore leave. A set that is not known may hold any."""
        if "fields" not in block:
            return offered
        chosen: set[_Part] = set()
        left_out: set[_Part] = set()
        pending = [(entry, alias) for entry in texts(block, "fields")]
        met = set(pending)
        while pending:
            entry, within = pending.pop()
            is_left_out = entry.startswith("-")
            part = self._part(entry.strip("-*"), within)
            view, field = self._view(part.alias), self._field(part)
            if entry.endswith("*") and view and part.field in view.sets:
                members = {("-" * is_left_out + name, part.alias) for name in view.sets[part.field]}
                pending += (member for member in members - met if not member[0].startswith("--"))
                met |= members
            elif entry.endswith("*") and not is_left_out:
                chosen.update(offered)
            elif field and not is_left_out:
                chosen.add(_Part(part.alias, field.name))
            elif field and field.kind != "dimension_groups":  # a group has further members
                left_out.add(part)
        return [part for part in offered if not part.field or (part in chosen and part not in left_out)]

    def _part(self, reference: str, alias: str) -> _Part:
        view_name, _, name = reference.rpartition(".")
        if view_name and view_name not in self._view_names and self._view_names.get(alias) == view_name:
            return _Part(alias, name)  # a view's own name, where the explore calls it otherwise
        return _Part(view_name or alias, name)

    def _field(self, part: _Part) -> Field | None:
        view = self._view(part.alias)
        return view.field(part.field) if view and part.field else None

    def _view(self, alias: str) -> View | None:
        return self._views.get(self._view_names[alias]) if alias in self._view_names else None
