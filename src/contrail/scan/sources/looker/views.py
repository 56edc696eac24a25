"""The rows of a model's views: their tables, and their derived tables."""

from collections.abc import Callable, Sequence

from contrail.scan.sources.bi.connections import Connection
from contrail.scan.sources.bi.queries import Query
from contrail.scan.sources.bi.uses import Rows, Use, merged
from contrail.scan.sources.looker.definitions import Definitions
from contrail.scan.sources.looker.fields import Field, View, fields_in, filtered_fields, sql_variants
from contrail.scan.sources.looker.project import Block, File, Project, blocks, texts

MISSING = "uses a view, an explore or a dashboard that the folder does not define"
TABLE_NAME = "SQL_TABLE_NAME"

AskExplore = Callable[[str, Sequence[str]], Use]
"""What a query of some fields needs, given its explore's name."""


class Views:
    def __init__(self, project: Project, files: Sequence[File], connection: Connection, ask: AskExplore) -> None:
        self.project = project
        self.connection = connection
        self.missing = Rows.unknown(MISSING, connection)
        self.default_datagroup = files[-1].content.get("persist_with")
        self._datagroups = {each.get("name"): each for file in files for each in blocks(file.content, "datagroups")}
        self._view_blocks = Definitions(files, "views")
        self._views: dict[str, View] = {}
        self._ask = ask
        self._rows: dict[str, Rows] = {}

    def get(self, name: str) -> View | None:
        if name not in self._views and (block := self._view_blocks.get(name)):
            self._views[name] = View(block)
        return self._views.get(name)

    def rows(self, name: str) -> Rows:
        if name not in self._rows:
            self._rows[name] = Rows()  # for a view that is made of itself
            try:
                rows = self._rows_of(self.get(name))
            finally:
                del self._rows[name]
            self._rows[name] = rows
        return self._rows[name]

    def trigger(self, datagroup: object) -> Use:
        """The query by which Looker learns that a cache or a derived table is out of date."""
        queries = texts(self._datagroups.get(str(datagroup), {}), "sql_trigger")
        return merged(self._query(sql, None).every_column() for sql in queries)

    def parameter(self, reference: str, own: View | None) -> Field | None:
        view_name, _, name = reference.rpartition(".")
        view = self.get(view_name) if view_name else own
        return view.fields.get(name) if view else None

    def _rows_of(self, view: View | None) -> Rows:
        if view is None:
            return self.missing
        block = view.block
        derived = next(iter(blocks(block, "derived_table")), None)
        if derived is not None:
            rows = self._derived(derived, view)
        elif "sql_table_name" in block or not block.get("is_partial"):
            rows = self._query(f"SELECT * FROM {block.get('sql_table_name', block['name'])}", view)
        else:
            rows = self.missing
        return rows._replace(use=rows.use | self.missing.use) if block.get("is_partial") else rows

    def _derived(self, derived: Block, view: View) -> Rows:
        steps = [sql for process in blocks(derived, "create_process") for sql in texts(process, "sql_steps")]
        others = (*steps, *texts(derived, "sql_create"), *texts(derived, "sql_trigger_value"))
        uses = [self._query(sql, view).every_column() for sql in others]
        uses += (self._native(source) for source in blocks(derived, "explore_source"))
        uses.append(self.trigger(derived.get("datagroup_trigger")))
        rows = self._query(str(derived["sql"]), view) if "sql" in derived else Rows()
        return rows._replace(use=rows.use.union(*uses))

    def _native(self, source: Block) -> Use:
        """A derived table that is a query of an explore."""
        fields = [str(column.get("field", column.get("name"))) for column in blocks(source, "columns")]
        fields += filtered_fields(source)
        fields += (name for bound in blocks(source, "bind_filters__all") for name in texts(bound, "to_field"))
        fields += fields_in(str(source.get("expression_custom_filter")))
        return self._ask(str(source.get("name")), fields)

    def _query(self, sql: str, view: View | None) -> Rows:
        query = Query(self.connection)

        def refer(reference: str) -> str:
            name, _, last = reference.rpartition(".")
            if last == TABLE_NAME:
                return query.placeholder(self.rows(name) if name else Rows())
            return query.placeholder(self.missing)

        text = self.project.with_constants(sql)
        return query.rows(sql_variants(text, refer, lambda reference: self.parameter(reference, view)))
