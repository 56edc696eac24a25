"""The facts about each node of a project."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final

from contrail.capture import locations
from contrail.code.dbt.project import DbtProject, Node
from contrail.model.lineage import ColumnEdge, DatasetId, Step, TableKind
from contrail.scan.facts import Column, Dataset, Fact, Job, LookedFor, Note, Reader
from contrail.scan.scanning import Context
from contrail.scan.sources.dbt.artifacts import CatalogTable, Entry, Manifest
from contrail.scan.sources.dbt.job_names import JobNames
from contrail.scan.sources.dbt.labels import Labels, columns_of, labels_of
from contrail.scan.sources.dbt.tracing import Traced, Tracer
from contrail.scan.sources.dbt.warehouse import Warehouse
from contrail.support.errors import ContrailError
from contrail.support.text_files import read_text

_INTEGRATION: Final = "DBT"
_KINDS: Final[dict[str, TableKind]] = {
    "view": "VIEW",
    "materialized_view": "MATERIALIZED_VIEW",
    **dict.fromkeys(("table", "incremental", "snapshot", "seed"), "TABLE"),
}
_MOST_NAMED: Final = 5
_LARGEST_SEED: Final = 500_000_000


class ProjectFacts:
    def __init__(
        self,
        folder: Path,
        project: DbtProject,
        manifest: Manifest,
        catalog: Mapping[str, CatalogTable],
        warehouse: Warehouse,
        job_names: JobNames,
    ) -> None:
        self._folder = folder
        self._project = project
        self._entries = manifest.entries()
        self._groups = {group.name: group for group in manifest.groups.values()}
        self._catalog = {
            key: table for key, table in catalog.items() if key in project.nodes and table.describes(project.nodes[key])
        }
        self._warehouse = warehouse
        self._job_names = job_names
        compiled = {key: entry.compiled_code for key, entry in self._entries.items() if entry.compiled_code}
        self._tracer = Tracer(project, compiled, warehouse)
        self._uncompiled: list[str] = []

    def read(self, context: Context) -> Iterator[Fact]:
        nodes = self._project.in_order()
        built = {self._tracer.dataset(node.id) for node in nodes if node.kind != "source"}
        for node in context.track(nodes, "Reading models"):
            dataset = self._tracer.dataset(node.id)
            if node.kind == "source" and dataset and dataset not in built:
                yield self._dataset(node, dataset, None)
            elif node.kind == "seed" and dataset:
                yield from self._seed(node, dataset)
            elif node.kind in ("model", "snapshot") and dataset:
                yield from self._model(node, dataset)
            elif node.kind == "operation":
                yield from self._operation(node)
            elif node.kind == "exposure":
                yield self._exposure(node)
        yield from self._tests()
        if any(node.kind == "exposure" for node in nodes):
            yield LookedFor("exposures in dbt")
        yield from self._notes()

    def _labels(self, node: Node) -> Labels:
        return labels_of(self._entries[node.id], self._groups)

    def _dataset(self, node: Node, dataset: DatasetId, derived: list[str] | None) -> Dataset:
        """The catalog may be older than the code, so it gives the columns only where the code does not."""
        table = self._catalog.get(node.id)
        live = [each.name for each in sorted(table.columns.values(), key=lambda each: each.index)] if table else []
        names = derived or live
        if names:
            self._tracer.learn(node, names)
        columns = columns_of(self._entries[node.id], names, table)
        return Dataset(dataset, columns, _KINDS.get(node.config.get("materialized", "")), **self._labels(node))

    def _job(self, node: Node, job_type: str, traced: Traced) -> Job:
        return Job(
            self._job_names.namespace,
            self._job_names.of(node),
            _INTEGRATION,
            job_type,
            traced.steps,
            unknown=traced.unknown,
            gaps=traced.gaps,
            sql=[(sql, self._warehouse.dialect) for sql in traced.sql],
            **self._labels(node),
        )

    def _model(self, node: Node, dataset: DatasetId) -> Iterator[Fact]:
        traced = self._tracer.model(node, dataset)
        if traced.needs_compiling:
            self._uncompiled.append(node.name)
        yield self._dataset(node, dataset, traced.columns)
        yield self._job(node, node.kind.upper(), traced)

    def _seed(self, node: Node, dataset: DatasetId) -> Iterator[Fact]:
        """A package's seed has no source, as in a run."""
        path = self._folder / node.path
        file = locations.local_file(str(path)) if node.package == self._project.name else None
        header = _header(path, str(node.config.get("delimiter") or ",")) if file else []
        is_quoted = node.config.get("quote_columns")
        if is_quoted is None:
            is_quoted = self._warehouse.dialect != "snowflake"
        names = [self._warehouse.spelling.column(name, bool(is_quoted)) for name in header]
        yield self._dataset(node, dataset, names)

        traced = self._tracer.seed(node)
        step: Step[DatasetId] = Step(writes={dataset})
        if file:
            step.reads.add(file)
            step.columns = {ColumnEdge(file, old, dataset, new) for old, new in zip(header, names, strict=True)}
            yield Dataset(file, [Column(name) for name in header])
        traced.steps.append(step)
        yield self._job(node, "SEED", traced)

    def _operation(self, node: Node) -> Iterator[Job]:
        traced = self._tracer.operation(node)
        if traced.steps or traced.gaps:
            yield self._job(node, "OPERATION", traced)

    def _exposure(self, node: Node) -> Reader:
        entry = self._entries[node.id]
        reads: dict[DatasetId, list[str]] = {name: [] for name in self._tracer.datasets_behind(node.parents)}
        kind = (entry.type or "dashboard").upper()
        return Reader(f"dbt://{self._project.name}", node.name, reads, type=kind, url=entry.url, **self._labels(node))

    def _tests(self) -> Iterator[Job]:
        by_job: dict[str, list[Entry]] = defaultdict(list)
        for test in self._entries.values():
            if test.resource_type == "test":
                for name in self._job_names.of_test(test, self._project.nodes):
                    by_job[name].append(test)
        for name, tests in by_job.items():
            reads = self._tracer.datasets_behind([key for test in tests for key in test.depends_on.nodes])
            description = "Tests: " + ", ".join(sorted(map(_test_text, tests)))
            yield Job(self._job_names.namespace, name, _INTEGRATION, "TEST", [Step(reads)], description=description)

    def _notes(self) -> Iterator[Note]:
        if self._uncompiled:
            more = len(self._uncompiled) - _MOST_NAMED
            names = ", ".join(self._uncompiled[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
            yield Note(f"These models have gaps until `dbt compile` has run: {names}.")
        if not self._catalog:
            yield Note("There is no catalog, so the columns of sources are not known. `dbt docs generate` makes one.")


def _header(path: Path, delimiter: str) -> list[str]:
    lines = read_text(path, _LARGEST_SEED).lstrip("\n").splitlines(keepends=True)
    try:
        return next(csv.reader(lines, delimiter=delimiter), [])
    except (csv.Error, TypeError) as error:
        raise ContrailError(f"{path} cannot be read as CSV: {error}") from None


def _test_text(test: Entry) -> str:
    if not test.test_metadata:
        return test.name
    return f"{test.test_metadata.name}({test.column_name})" if test.column_name else test.test_metadata.name
