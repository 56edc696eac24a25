"""What Metabase's cards need, whether they were made in the query builder or written in SQL."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from contrail.scan.sources.bi.api import Api
from contrail.scan.sources.bi.connections import Connection
from contrail.scan.sources.bi.queries import KNOWN, Query
from contrail.scan.sources.bi.uses import NO_USE, Rows, Unfollowed, Use, merged
from contrail.scan.sources.metabase import client, native
from contrail.scan.sources.metabase.client import Card, Json
from contrail.scan.sources.metabase.stages import Stage, parts_of, stages_of, stages_of_join
from contrail.scan.sources.metabase.tables import GONE, Tables, column_of

_NOT_UNDERSTOOD = "has a query in a form that is not understood"
_OWN_DATABASE = 13371337
"""Of Metabase's usage analytics."""
_WITHOUT_SQL = ("mongodb", "druid", "googleanalytics")


@dataclass
class Result:
    """The rows that go into a stage, or come out of it."""

    rows: Rows
    fields: Sequence[client.Field] = ()
    """Those of the table that it passes on."""
    joins: "dict[str, Result]" = field(default_factory=dict)
    """The joins whose columns it passes on too, by their aliases."""
    inputs: "Sequence[Result]" = ()
    """What went into each stage of its query."""

    def column(self, name: str) -> Use:
        for alias, join in self.joins.items():
            if name.startswith(f"{alias}__"):
                return join.column(name.removeprefix(f"{alias}__"))
        if name.lower() in self.rows.named:
            return NO_USE
        own = next((each for each in self.fields if each.name.lower() == name.lower()), None)
        if own:
            return self.rows.column(column_of(own))
        # Metabase numbers a name that a join brings a second time.
        uses = [join.column(re.sub(r"_\d+$", "", name)) | join.column(name) for join in self.joins.values()]
        if not self.fields:
            uses.append(self.rows.column(name))
        return merged(uses)

    def flat(self) -> Rows:
        joined = [join.flat() for join in self.joins.values()]
        return self.rows._replace(passed=self.rows.passed.union(*(rows.passed for rows in joined)))


class Cards:
    def __init__(self, api: Api, tables: Tables, listed: Iterable[Card]) -> None:
        self._api = api
        self._tables = tables
        self._listed = {card.id: card for card in listed}
        self._results: dict[tuple[str, int], Result] = {}

    def card(self, key: int) -> Card | None:
        """One that is archived is in no list, and the cards that are built on it still run."""
        return self._listed.get(key) or self._api.item(f"/api/card/{key}", Card)

    def shown(self, key: int) -> Use:
        """What a card needs to show its result."""
        result = self._saved("card", key)
        labels = (self._tables.shown(each.id) for each in result.fields)
        card = self.card(key)
        return result.flat().every_column().union(*labels, self.of_parameters(card.parameters if card else None))

    def of_parameters(self, parameters: Sequence[client.Parameter] | None) -> Use:
        """A filter may list the values of a card's column."""
        uses = []
        for parameter in parameters or ():
            source = parameter.values_source_config
            if parameter.values_source_type == "card" and source and source.card_id:
                result = self._saved("card", source.card_id)
                uses += [result.rows.use, *self._clause(source.value_field, result)]
        return merged(uses)

    def of_filter(self, key: int, target: Any) -> Use:
        """What a dashboard's filter adds to a card."""
        result = self._saved("card", key)
        stage = parts_of(target)[1].get("stage-number", -1) if isinstance(target, list) else -1
        inputs = [each for number, each in enumerate(result.inputs) if stage in (number, number - len(result.inputs))]
        return merged(use for rows in (result, *inputs) for use in self._clause(target, rows))

    def _saved(self, kind: str, key: int) -> Result:
        if (kind, key) not in self._results:
            self._results[kind, key] = Result(Rows())  # for one that is built on itself
            try:
                query = self._query_of(kind, key)
                result = Result(Rows.unknown(GONE)) if query is None else self._query(query)
            finally:
                del self._results[kind, key]
            self._results[kind, key] = result
        return self._results[kind, key]

    def _query_of(self, kind: str, key: int) -> Json | None:
        card = self.card(key) if kind in ("card", "metric") else None
        if card and kind in ("card", card.type):
            return card.dataset_query or {}
        for path in {"card": [], "metric": ["legacy-metric", "metric"]}.get(kind, [kind]):
            defined = self._api.item(f"/api/{path}/{key}", client.Defined)
            if defined:
                return defined.definition or {}
        return None

    def _query(self, query: Json) -> Result:
        database = query.get("database")
        if database == _OWN_DATABASE:
            return Result(Rows())
        connection = self._tables.connection(database) if isinstance(database, int) and database > 0 else None
        try:
            result = self._stages(stages_of(query), connection)
        except msgspec.ValidationError:
            return Result(Rows.unknown(_NOT_UNDERSTOOD, connection))
        if Unfollowed(GONE) in result.rows.use:  # whatever is gone was in this query's database
            use = result.rows.use - {Unfollowed(GONE)} | {Unfollowed(GONE, connection)}
            result.rows = result.rows._replace(use=use)
        return result

    def _stages(self, stages: Sequence[Stage], connection: Connection | None) -> Result:
        result = self._source(stages[0] if stages else Stage(), connection)
        inputs = []
        for stage in stages:
            joins = {
                str(join.get("alias")): self._stages(stages_of_join(join), connection) for join in stage.joins or ()
            }
            inputs.append(Result(result.rows, result.fields, result.joins | joins))
            result = self._stage(stage, result, inputs[-1])
        result.inputs = inputs
        return result

    def _source(self, stage: Stage, connection: Connection | None) -> Result:
        if stage.native is not None:
            return Result(self._native(stage, connection))
        if isinstance(stage.source_table, int):
            return Result(self._tables.rows(stage.source_table), self._tables.fields(stage.source_table))
        card = stage.source_card or (stage.source_table or "").removeprefix("card__")
        if re.fullmatch("[0-9]{1,18}", str(card)):
            source = self._saved("card", int(card))
            return Result(source.rows, source.fields, source.joins)
        return Result(Rows.unknown(_NOT_UNDERSTOOD, connection))

    def _stage(self, stage: Stage, source: Result, joined: Result) -> Result:
        joins = stage.joins or ()
        shown = [stage.fields, stage.breakout, *(join.get("fields") for join in joins)]
        others = [stage.aggregation, stage.expressions, stage.filter, stage.filters, stage.order_by]
        others += ([join.get("condition"), join.get("conditions")] for join in joins)
        uses = [source.rows.use, *(join.rows.use for join in joined.joins.values())]
        uses += self._clause(shown, joined, is_shown=True)
        uses += self._clause(others, joined)
        if stage.aggregation or stage.breakout:
            return Result(Rows(merged(uses)))

        whole = [str(join.get("alias")) for join in joins if join.get("fields") == "all"]
        passed_joins = {alias: joined.joins[alias] for alias in whole}
        if stage.fields:
            return Result(Rows(merged(uses)), (), passed_joins)
        named = source.rows.named | {name.lower() for name in _expression_names(stage)}
        return Result(Rows(merged(uses), named, source.rows.passed), source.fields, source.joins | passed_joins)

    def _clause(self, clause: Any, rows: Result, *, is_shown: bool = False) -> Iterator[Use]:
        """It walks all that is inside, so that it needs no list of Metabase's functions."""
        if isinstance(clause, dict):
            clause = [None, *clause.values()]
        if not isinstance(clause, list) or not clause:
            return
        subject, options = parts_of(clause)
        if clause[0] in ("field", "field-id", "field-literal") and isinstance(subject, int):
            yield self._tables.field(subject)
            if is_shown:
                yield self._tables.shown(subject)
        elif clause[0] in ("field", "field-literal") and isinstance(subject, str):
            yield rows.joins.get(str(options.get("join-alias")), rows).column(subject)
        elif clause[0] in ("segment", "metric", "measure") and isinstance(subject, int):
            yield self._saved(clause[0], subject).rows.use
        else:
            for each in clause:
                yield from self._clause(each, rows, is_shown=is_shown)
        if clause[0] == "field" and isinstance(options.get("source-field"), int):
            yield self._tables.join_through(options["source-field"])

    def _native(self, stage: Stage, connection: Connection | None) -> Rows:
        if connection is None:
            return Rows.unknown(GONE)
        if connection.scheme in _WITHOUT_SQL or not isinstance(stage.native, str):
            rows = Rows.of_table(connection, stage.collection) if stage.collection else Rows()
            return Rows(rows.any_column() | Rows.unknown("has a native query that is not SQL", connection).use)
        query = Query(connection)
        uses: list[Use] = []

        def spell(tag: Json) -> str | None:
            if isinstance(tag.get("card-id"), int):
                return f"(SELECT * FROM {query.placeholder(self._saved('card', tag['card-id']).flat())})"
            if isinstance(tag.get("table-id"), int):
                return query.placeholder(self._tables.rows(tag["table-id"]))
            if tag.get("type") in ("dimension", "temporal-unit"):
                uses.extend(self._clause(tag.get("dimension"), Result(Rows())))
                return KNOWN
            return None

        rows = query.rows(native.variants(stage.native, stage.template_tags, self._snippet, spell))
        return rows._replace(use=rows.use.union(*uses))

    def _snippet(self, tag: Json) -> client.Snippet | None:
        if isinstance(tag.get("snippet-id"), int):
            return self._api.item(f"/api/native-query-snippet/{tag['snippet-id']}", client.Snippet)
        return self._snippets.get(str(tag.get("snippet-name")))

    @functools.cached_property
    def _snippets(self) -> dict[str, client.Snippet]:
        return {each.name: each for each in self._api.item("/api/native-query-snippet", list[client.Snippet]) or ()}


def _expression_names(stage: Stage) -> Iterator[str]:
    if isinstance(stage.expressions, dict):
        return iter(stage.expressions)
    clauses = (each for each in stage.expressions or () if isinstance(each, list))
    return (str(parts_of(clause)[1].get("lib/expression-name")) for clause in clauses)
