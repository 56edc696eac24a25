"""The run of one dbt node: a model, a seed, a snapshot or a test, or else the project's hooks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from contrail.capture import locations, reports
from contrail.capture.probes.tools import dbt_project
from contrail.model.lineage import Column, ColumnEdge, DatasetId, Step

_TEST_PASSED = {"pass": True, "warn": False, "fail": False}


class NodeRun:
    """What a node fetches, as with `run_query`, can reach only what that same node writes."""

    def __init__(self) -> None:
        self._node: Any = None
        self._manifest: Any = None
        self._is_seed = False
        self._file: str | None = None
        self._code = ""
        self._own_names: set[str] = set()
        # Lineage passes through this temporary dataset, which stands for all that the node has fetched.
        self._memory = DatasetId("dbt", os.urandom(8).hex())
        self._has_fetched = False
        self._went_outside_sql = False
        self._keeps_to_itself = True
        self._read: set[DatasetId] = set()
        self._written: set[DatasetId] = set()
        self._filled_columns: dict[str, str] = {}

    def begin(self, node: Any, project: Any, manifest: Any) -> None:
        self._file = dbt_project.file_of(node, project)
        self._code = dbt_project.code_hash(node, project, manifest)
        self._own_names = {node.database, node.schema, node.identifier}
        # A Python model and `dbt show` can take what they fetch anywhere.
        self._keeps_to_itself = getattr(node, "language", None) != "python" and project.args.which != "show"
        self._is_seed = node.resource_type == "seed"
        self._node, self._manifest = node, manifest

    def take(self, report: reports.Report) -> Iterator[reports.Report]:
        """The reports to make in the place of one that this node has caused."""
        match report:
            case reports.Work(step):
                yield reports.Work(self._through_memory(step))
            case reports.Loaded(source):  # what a macro does with a result is not followed
                yield reports.Work(self._through_memory(Step(reads={source})))
            case reports.Escaped() | reports.Steered():
                return
            case reports.Filled(_, names) if self._is_seed:
                self._filled_columns |= {name.casefold(): name for name in names}
            case reports.Concealed(values):  # dbt asks the catalog about its table, by a name in a string literal
                yield reports.Concealed([value for value in values if value not in self._own_names])
            case reports.Gap() | reports.Connected() | reports.Read() | reports.FrameRead():
                self._went_outside_sql = True
                yield report
            case _:
                yield report

    def last_reports(self, result: Any) -> Iterator[reports.Report]:
        node = self._node
        if node is None:
            return
        own_tables = _tables_of(node, self._written)
        if self._is_seed and self._file and str(result.status) == "success":
            yield from self._seed_reports(self._file, result.agate_table.column_names, own_tables)
        if node.resource_type == "test" and str(result.status) in _TEST_PASSED:
            yield from self._test_reports(passed=_TEST_PASSED[str(result.status)])
        is_sql_alone = self._keeps_to_itself and not self._went_outside_sql
        yield reports.RanCode(node.unique_id, self._code, self._file, own_tables, is_sql_alone)

    def _through_memory(self, step: Step[DatasetId]) -> Step[DatasetId]:
        self._read |= step.reads
        self._written |= {*step.writes, *step.renames.values()}
        if step.renames or "DROP" in step.lifecycle.values() or not self._keeps_to_itself:
            return step
        with_memory = step.temporary | {self._memory}
        if step.reads and not step.writes:
            self._has_fetched = True
            return replace(step, writes={self._memory}, temporary=with_memory)
        if step.writes and self._has_fetched:
            return replace(step, reads=step.reads | {self._memory}, temporary=with_memory)
        return step

    def _seed_reports(self, path: str, header: Sequence[str], tables: set[DatasetId]) -> Iterator[reports.Report]:
        file = locations.local_file(path)
        if file is None:
            return
        edges = set()
        for name in header:
            in_table = self._filled_columns.get(name.casefold(), name)  # the database may fold its case
            edges |= {ColumnEdge(file, name, table, in_table) for table in tables}
        yield reports.Names(path)
        yield reports.Work(Step(reads={file}, writes=tables, columns=edges))
        yield reports.Described(file, [Column(name) for name in header])

    def _test_reports(self, *, passed: bool) -> Iterator[reports.Report]:
        test = self._node
        generic = getattr(test, "test_metadata", None)
        kind = generic.name if generic else "singular"
        column = getattr(test, "column_name", None)
        for tested in dbt_project.tested_by(test, self._manifest):
            for table in _tables_of(tested, self._read):
                yield reports.Checked(table, test.name, kind, column, passed)


def _tables_of(node: Any, seen: set[DatasetId]) -> set[DatasetId]:
    """Only the driver knows a table's full name, so a node's table is looked for among those that the driver saw."""
    ending = f".{node.schema}.{node.identifier}".casefold()
    return {table for table in seen if f".{table.name}".casefold().endswith(ending)}
