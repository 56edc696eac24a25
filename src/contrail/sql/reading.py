"""The record of one statement, filled in while it is read."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache

from contrail.model.lineage import ColumnEdge, Lifecycle
from contrail.model.slots import Layout
from contrail.sql.constants import constant_text
from contrail.sql.namespace import Body, Namespace, Parts, Variable, variable_key
from contrail.sql.placing import Placement, layout_of
from contrail.sql.relations import (
    NOTHING,
    Field,
    ImpliedName,
    Item,
    Lineage,
    Origin,
    Relation,
    Star,
    Table,
    either,
    without,
)
from contrail.sql.servers import Server
from contrail.sql.text.cursor import UNKNOWN_NAME, Cursor, is_templated
from contrail.sql.text.lexer import Tokens, tokenize, unquote
from contrail.sql.types import FileRef, Problem, RemoteTable, SqlNode, Statement, TableName, Unreadable, Unresolved

NO_DATASET = TableName((UNKNOWN_NAME,))
"""Stands for every table that is not a dataset, until `Reading.finish` leaves it out."""


class Reading:
    def __init__(self, names: Namespace, line: int, in_block: bool = False) -> None:
        self.names = names
        self.dialect = names.dialect
        self.in_block = in_block
        self.statement = Statement(line)
        self.in_branch = False
        self.selects = 0
        self.bodies: list[Body] = []
        """The code that this statement runs, to be read after it."""
        self.defined: list[Body] = []
        self.called_functions: dict[Parts, list[Field]] = {}
        """With what the statement's calls pass as each argument."""
        self.looked_up: dict[Parts, Body | None] = {}
        self.inlined: list[Parts] = []
        """The functions whose bodies are being read as a part of this statement."""
        self.tables: dict[SqlNode, Table] = {}
        self.placements: list[Placement] = []
        self.text_depth = 0
        """Of SQL that is given to functions as strings, one inside another."""
        self._written_through: dict[SqlNode, Relation] = {}
        self._remote: dict[RemoteTable, None] = {}
        self._reads: Counter[SqlNode] = Counter()
        self._ambiguous: set[str] = set()
        self._noted: set[str] = set()

    def note(self, kind: Problem, reason: str, procedure: str = "") -> None:
        """Report a gap in the statement's lineage, once."""
        if reason not in self._noted and UNKNOWN_NAME not in reason.lower():
            self._noted.add(reason)
            self.statement.unresolved.append(Unresolved(self.statement.line, reason, kind, procedure))

    def note_unknown_tables(self, reason: str) -> None:
        self.note(Problem.UNKNOWN_TABLES, reason)
        if self.names.server:
            self.statement.other_systems.add(self.names.server.system)

    def inside_text(self, server: Server | None) -> "Reading":
        """For SQL in a string, which this server or another runs. What it finds goes into the same statement."""
        inner = copy(self)
        inner.text_depth += 1
        if server:
            inner.names = self.names.on_server(server)
            inner.dialect = inner.names.dialect
            inner.called_functions = {}  # The local routines of those names are others.
            inner.looked_up = {}
        return inner

    def fold(self, written: Iterable[tuple[str, bool]]) -> Parts:
        """A table's name as the database has it, from its parts as written, each with whether it was quoted."""
        if self.dialect.table_decorators:
            written = [(piece, quoted) for part, quoted in written for piece in part.partition("$")[0].split(":")]
        folded = []
        for part, quoted in written:
            if UNKNOWN_NAME in part.lower():
                folded.append(UNKNOWN_NAME)
            else:
                folded.append(self.dialect.table(part, quoted))
        return tuple(folded)

    def name(self, cursor: Cursor) -> Parts:
        """The table name at the cursor, which may be given as `IDENTIFIER('name')`."""
        if not cursor.at("IDENTIFIER", "("):
            return self.fold(cursor.name())
        cursor.next()
        argument = cursor.fork(cursor.group())
        self.statement.has_names_in_strings = True
        return self.name_in(constant_text(argument.tokens, self))

    def name_in(self, text: str | None) -> Parts:
        """The table name that a string holds."""
        cursor = Cursor(tokenize(text or "", self.dialect), self.dialect)
        try:
            parts = self.fold(cursor.name())
        except Unreadable:
            return NO_DATASET.parts
        if cursor:
            return NO_DATASET.parts  # The string holds more than a name.
        return parts

    def table_at(self, cursor: Cursor) -> Table:
        """The table whose name is at the cursor."""
        return self.table(self.name(cursor))

    def table_or_path_at(self, cursor: Cursor) -> Table:
        location = self.path_table(cursor)
        if location:
            return self.file(location)
        return self.table_at(cursor)

    def path_table(self, cursor: Cursor) -> str | None:
        """Take a path that stands as a table, such as Spark's delta.`/lake/orders`, if one is at the cursor."""
        path = cursor.peek(2)
        if not self.dialect.path_formats or cursor.peek(1).key != "." or "/" not in path.text:
            return None
        cursor.position += 3
        return unquote(path, self.dialect)

    def run(self, tokens: Tokens, is_block: bool = False) -> None:
        self.bodies.append(Body(tokens, is_block=is_block))

    def defines(self, table: Table) -> None:
        if isinstance(table.node, TableName):
            self.statement.defines.add(table.node)

    def unwritten_columns(self) -> Star:
        """Columns that may exist, and that come from no table."""
        return Star("the new row", lambda _: NOTHING)

    def variable(self, name: str) -> Variable | None:
        variables = self.names.variables
        if not any(variables.maps):
            return None  # Most scripts have none, and this is asked for every column.
        return variables.get(variable_key(name))

    def text_of(self, name: str) -> str | None:
        """The constant string that a variable holds."""
        variable = self.variable(name)
        return variable.text if variable else None

    def assign(self, name: str, value: Field, text: str | None = None) -> None:
        known = self.variable(name)
        if known and self.in_branch:
            # The branch may not be taken, so the variable may still hold what it held.
            value = either(value, known.value)
            if known.text not in (None, "", text):
                text = None
        self.names.variables[variable_key(name)] = Variable(value._replace(name=ImpliedName(name.lstrip("@$:"))), text)

    def table(self, parts: Parts) -> Table:
        if self.names.triggered_by and parts in (("inserted",), ("deleted",)):
            parts = self.names.triggered_by
        if self._is_no_dataset(parts):
            return Table(NO_DATASET, complete=parts[-1].lower() == "dual")
        table = self.names.find(parts)
        if isinstance(table.node, TableName) and table.node.parts != parts and self.names.is_system(table.node.parts):
            return Table(NO_DATASET)
        return self._resolved(table)

    def create(self, parts: Parts, temporary: bool = False) -> Table:
        if self._is_no_dataset(parts):
            return Table(NO_DATASET)
        cleared = self.names.guarded_drops.pop(parts, None)
        if cleared and temporary:
            # That DROP only cleared away the temporary table of the script's last run.
            step, node = cleared
            step.temporary.add(node)
        return self._resolved(self.names.create(parts, temporary))

    def drop(self, parts: Parts) -> Table:
        if self._is_no_dataset(parts):
            return Table(NO_DATASET)
        return self._resolved(self.names.drop(parts))

    def file(self, location: str | None) -> Table:
        if location is None or is_templated(location):
            self.note(Problem.DYNAMIC_FILE, "a file's location is only known when the SQL runs")
            return Table(NO_DATASET)
        if self.names.server and "://" not in location:
            self.note_unknown_tables("a file is on another server")
            return Table(NO_DATASET)
        return self.names.file(location)

    def read(self, table: Table) -> Relation:
        node = table.node
        discover = table.discover
        self._reads[node] += 1
        self.tables[node] = table

        def resolve(name: str) -> Lineage:
            if discover:
                discover(name)
            return frozenset([Origin(node, name)])

        items: list[Item] = [Field(name, frozenset([Origin(node, name)])) for name in table.columns]
        if not table.complete:
            items.insert(table.leading, _star_of(table, resolve))
        return Relation(items, table=table)

    def unread(self, table: Table) -> None:
        """Take back one read: naming the target of an UPDATE does not make it a source."""
        self._reads[table.node] -= 1

    def write(self, table: Table, lifecycle: Lifecycle | None = None, rows: Lineage = NOTHING) -> None:
        self.statement.step.writes.add(table.node)
        table.copied_star = None
        if table.behind and lifecycle not in ("DROP", "ALTER", "RENAME"):
            self._written_through[table.node] = table.behind
        if lifecycle:
            self.statement.step.lifecycle[table.node] = lifecycle
        self._add_edges(rows, table.node, None)

    def write_column(self, table: Table, name: str, lineage: Lineage = NOTHING) -> None:
        name = table.spelling(name)
        self.statement.written_columns.setdefault(table.node, []).append(name)
        self._add_edges(lineage, table.node, name)

    def write_by_name(self, table: Table, relation: Relation) -> None:
        self.write(table, rows=relation.rows)
        for item in relation.fields:
            if item.name:
                self.write_column(table, item.name, item.lineage)
        if not relation.stars:
            return
        if table.complete:
            for name in table.columns:
                if not relation.named(name):
                    self.write_column(table, name, self.from_stars(relation.stars_with(name), name))
            return

        # The star's columns are not known yet. Each one that a later statement names gets its edge then.
        @cache
        def discover(name: str) -> None:
            if not relation.named(name):
                self._add_edges(self.from_stars(relation.stars_with(name), name), table.node, name)
                self._leave_out_non_datasets()

        table.discover = discover
        stars = Relation(without(relation.stars, (item.name for item in relation.fields if item.name))).stars
        self._place(table, [*stars], layout_of([*stars])._replace(by_name=True))
        has_every_name = all(item.name for item in relation.fields)
        if len(stars) == 1 and stars[0].tables and has_every_name and table.node in self.statement.defines:
            table.copied_star = stars[0]
        if not table.temporary:
            self.note_star(relation.stars[0])

    def write_by_position(
        self, table: Table, names: Sequence[str], relation: Relation, skipped: Sequence[str] = ()
    ) -> None:
        """Fill the named columns in order. With no names, those are the table's unknown columns, less `skipped`."""
        self.write(table, rows=relation.rows)
        if names:
            if relation.stars:
                layout = layout_of(relation.items)._replace(columns=tuple(map(table.spelling, names)))
                self._place(table, relation.items, layout)
            for item in self.rename(relation, names).fields[: len(names)]:
                self.write_column(table, item.name, item.lineage)
        elif relation.stars or relation.lineage():
            may_stop_early = self.dialect.inserts_may_stop_early
            layout = layout_of(relation.items)._replace(skipped=tuple(skipped), may_stop_early=may_stop_early)
            self._place(table, relation.items, layout)
            label = _label(table, "the file")
            reason = f"the columns of {label} are not known, so values cannot be matched to them by position"
            self.note(Problem.UNKNOWN_POSITIONS, reason)

    def _place(self, table: Table, items: list[Item], layout: Layout) -> None:
        is_traced = not self.statement.unresolved and not self.called_functions
        self.placements.append(Placement(table.node, items, layout._replace(is_traced=is_traced)))

    def rename(self, relation: Relation, names: Sequence[str]) -> Relation:
        """Give new names to the first fields. Where a star hides positions, the lineage of those fields is unknown."""
        items = relation.items
        stars = [index for index, item in enumerate(items) if isinstance(item, Star)]
        if not stars or stars[0] >= len(names):
            renamed = [item._replace(name=name) for item, name in zip(relation.fields, names, strict=False)]
            return relation.with_items([*renamed, *items[len(names) :]])
        self.note_star(relation.stars[0])
        known = relation.fields[: stars[0]]
        placed = [*known, *[Field("")] * (len(names) - len(known))]
        return relation.with_items([item._replace(name=name) for item, name in zip(placed, names, strict=True)])

    def from_stars(self, stars: Sequence[Star], name: str) -> Lineage:
        """The lineage of a column that must be among these unknown ones."""
        if self.names.uses:
            self.names.uses.add_name(name, stars)
        if len(stars) == 1:
            return stars[0].resolve(name)
        if stars and name not in self._ambiguous:
            self._ambiguous.add(name)
            labels = sorted({star.label for star in stars})
            self.note(
                Problem.AMBIGUOUS_COLUMN,
                f"column {name} is ambiguous without a schema: it may be in {' or '.join(labels[:5])}",
            )
        return NOTHING

    def note_stars(self, relation: Relation) -> None:
        """Report it if some of a relation's columns are not known."""
        if relation.stars:
            self.note_star(relation.stars[0])

    def note_star(self, star: Star) -> None:
        self.note(Problem.UNEXPANDED_STAR, f"* cannot be expanded without the columns of {star.label}")

    def finish(self) -> Statement:
        statement = self.statement
        step = statement.step
        for node, behind in self._written_through.items():
            self._write_behind(node, behind)
        step.reads |= {node for node, count in self._reads.items() if count > 0}
        for edge in step.columns:
            # `UPDATE t SET a = b` reads t, but `UPDATE t SET a = 0 WHERE b > 0` only picks its rows.
            if edge.source != edge.target or (edge.target_column is not None and edge.subtype != "FILTER"):
                step.reads.add(edge.source)
        for node, names in statement.written_columns.items():
            statement.written_columns[node] = list(dict.fromkeys(names))
        self._leave_out_non_datasets()
        if step.writes:
            self._leave_out_unknown_columns()
        step.temporary &= {*step.reads, *step.writes, *step.renames}
        if self._remote or self.names.server:
            self._note_unknown_servers()
        return statement

    def _write_behind(self, node: SqlNode, behind: Relation) -> None:
        """What is written to a foreign table lands in the table that it stands for."""
        step = self.statement.step
        if behind.table is None or behind.table.node == NO_DATASET:
            self.note(Problem.UNKNOWN_TABLES, f"where the rows of {node} go is not known")
            return
        target = behind.table.node
        step.writes.add(self._resolved(behind.table).node)
        for edge in [edge for edge in step.columns if edge.target == node and edge.source != node]:
            column = edge.target_column
            found = behind.named(column) if column else None
            if found and len(found.lineage) == 1:
                column = next(iter(found.lineage)).column
            step.columns.add(replace(edge, target=target, target_column=column))

    def _note_unknown_servers(self) -> None:
        for node in self._remote:
            if node.server.dataset(node.parts) is None:
                self.statement.other_systems.add(node.server.system)
                self.note(Problem.UNKNOWN_SERVER, f"{node} is on another server, whose address is not known")
        if self.names.server and not all(gap.columns_only for gap in self.statement.unresolved):
            self.statement.other_systems.add(self.names.server.system)

    def add_unplaced(self) -> None:
        """Once the statement is finished, and knows whether it takes values."""
        statement = self.statement
        for placement in self.placements:
            for edge in placement.edges(takes_values=statement.takes_values):
                if NO_DATASET not in (edge.source, edge.target):
                    statement.unplaced.add(edge)

    def _leave_out_non_datasets(self) -> None:
        step = self.statement.step
        step.reads.discard(NO_DATASET)
        step.writes.discard(NO_DATASET)
        step.lifecycle.pop(NO_DATASET, None)
        self.statement.defines.discard(NO_DATASET)
        self.statement.written_columns.pop(NO_DATASET, None)
        step.columns = {edge for edge in step.columns if edge.source in step.reads and edge.target in step.writes}

    def _leave_out_unknown_columns(self) -> None:
        """Those of `SELECT o.{{ measure }} AS {{ name }}`."""
        statement = self.statement
        edges = statement.step.columns
        names = {edge.source_column for edge in edges}.union(*statement.written_columns.values())
        if UNKNOWN_NAME not in "".join(names).lower():
            return
        unknown = {name for name in names if UNKNOWN_NAME in name.lower()}
        self.note(Problem.UNKNOWN_COLUMN, "a column's name is only known when the SQL runs")
        edges -= {edge for edge in edges if edge.source_column in unknown or edge.target_column in unknown}
        for columns in statement.written_columns.values():
            columns[:] = [name for name in columns if name not in unknown]

    def _add_edges(self, lineage: Lineage, target: SqlNode, column: str | None) -> None:
        self.statement.step.columns.update(
            ColumnEdge(node, source, target, column, how.type, *how) for node, source, how in lineage
        )

    def _resolved(self, table: Table) -> Table:
        """After `USE {{ database }}`, a name is no better known than that database."""
        if not isinstance(table.node, FileRef) and UNKNOWN_NAME in table.node.parts:
            self.note(Problem.DYNAMIC_TABLE, "a table's database or schema is only known when the SQL runs")
            return Table(NO_DATASET)
        if isinstance(table.node, RemoteTable):
            self._remote[table.node] = None
        if table.temporary:
            self.statement.step.temporary.add(table.node)
        return table

    def _is_no_dataset(self, parts: Parts) -> bool:
        if UNKNOWN_NAME in parts:
            self.note(Problem.DYNAMIC_TABLE, "a table's name is only known when the SQL runs")
            remote = self.names.remote(parts)
            if remote and isinstance(remote.node, RemoteTable):
                self.statement.other_systems.add(remote.node.server.system)
            return True
        return self.names.is_system(parts)


def _star_of(table: Table, resolve: Callable[[str], Lineage]) -> Star:
    """The columns that a table has beside those that are known."""
    star = Star(_label(table, "a file"), resolve)
    if not isinstance(table.node, TableName) or table.node == NO_DATASET:
        return star
    known = frozenset(name.lower() for name in table.columns)
    tables = frozenset([table.node])
    if table.copied_star:
        return table.copied_star._replace(
            label=star.label, resolve=resolve, excluded=table.copied_star.excluded | known, tables=tables
        )
    if table.discover:
        return star
    return star._replace(excluded=known, tables=tables, is_in_order=not known)


def _label(table: Table, for_file: str) -> str:
    """A path is a literal, which a reason must not quote."""
    return for_file if isinstance(table.node, FileRef) else str(table.node)
