"""The facts about one table or view: its columns, and what it is made of."""

from collections.abc import Iterator

from contrail.capture.databases import views
from contrail.capture.databases.definitions import defined
from contrail.capture.databases.unfollowed import gaps_in
from contrail.capture.databases.view_columns import named_after_literals
from contrail.capture.ledger.definitions import without_data_labels
from contrail.model.facets import WITHHELD
from contrail.model.lineage import DatasetId
from contrail.scan.facts import Column, Dataset, Definition
from contrail.scan.sources.database.listing import Listing
from contrail.scan.sources.database.server import Relation
from contrail.sql.types import TableName

UNREADABLE = "has a definition that could not be followed"


class Tables:
    def __init__(self, listing: Listing, *, names_columns_by_expression: bool) -> None:
        self._listing = listing
        self._withheld: set[tuple[DatasetId | None, str | None]] = set()
        """The columns whose names hold a literal of their view's."""
        for table in listing.listed.values():
            if names_columns_by_expression and table.view_kind:
                dataset = listing.dataset(TableName(table.parts))
                self._withheld.update((dataset, column.casefold()) for column in named_after_literals(table))

    def is_name(self, dataset: DatasetId, column: str | None) -> bool:
        return column is None or (dataset, column.casefold()) not in self._withheld

    def facts(self, relation: Relation, dataset: DatasetId) -> Iterator[Dataset | Definition]:
        table = relation.table
        columns = relation.columns
        if self._withheld:
            columns = [column for column in columns if self.is_name(dataset, column.name)]
            if len(columns) < len(relation.columns):
                columns.append(Column(WITHHELD))
        yield Dataset(dataset, columns, table.kind, description=relation.comment, is_live=True)
        if table.kind == "TABLE":
            return

        derived = views.of_relation(table, self._listing)
        step = defined(table, dataset, derived, self._listing).step
        if self._withheld:
            step.columns = {without_data_labels(edge, self.is_name) for edge in step.columns}
        gaps = [*gaps_in(table.query or "", self._listing), *derived.gaps]
        if not derived.is_complete:
            gaps.append(self._listing.gap(UNREADABLE))
        yield Definition(dataset, table.kind, step, is_traced=derived.is_traced, gaps=gaps)
