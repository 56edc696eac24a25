"""The facts about each node of a project."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Final

from contrail.answers.questions.tables import tables
from contrail.capture import locations
from contrail.client.typed import ask
from contrail.code.dbt.project import DbtProject, Node
from contrail.model.lineage import ColumnEdge, DatasetId, Step, TableKind
from contrail.model.names import respell
from contrail.scan.facts import Column, Dataset, Fact, Job, LookedFor, Note, Reader
from contrail.scan.scanning import Context
from contrail.scan.sources.dbt.artifacts import CatalogTable, Entry, Manifest
from contrail.scan.sources.dbt.job_names import JobName, JobNames, Runner
from contrail.scan.sources.dbt.labels import Labels, columns_of, labels_of
from contrail.scan.sources.dbt.tracing import Traced, Tracer
from contrail.scan.sources.dbt.warehouse import Warehouse
from contrail.support.errors import ContrailError
from contrail.support.text_files import read_text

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
        namespace: str,
        runner: Runner,
    ) -> None:
        self._folder = folder
        self._project = project
        self._entries = manifest.entries()
        self._groups = {group.name: group for group in manifest.groups.values()}
        self._catalog = {
            key: table for key, table in catalog.items() if key in project.nodes and table.describes(project.nodes[key])
        }
        self._warehouse = warehouse
        self._namespace = namespace
        self._runner = runner
        compiled = {key: entry.compiled_code for key, entry in self._entries.items() if entry.compiled_code}
        self._tracer = Tracer(project, compiled, warehouse)
        self._uncompiled: list[str] = []
        self._work: list[tuple[Node, Traced]] = []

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
                self._work.append((node, self._tracer.operation(node)))
            elif node.kind == "exposure":
                yield self._exposure(node)
        names = JobNames(self._project, self._runner, self._writers(context))
        yield from self._jobs(names)
        yield from self._tests(names)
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

    def _model(self, node: Node, dataset: DatasetId) -> Iterator[Fact]:
        traced = self._tracer.model(node, dataset)
        if traced.needs_compiling:
            self._uncompiled.append(node.name)
        yield self._dataset(node, dataset, traced.columns)
        self._work.append((node, traced))

    def _seed(self, node: Node, dataset: DatasetId) -> Iterator[Fact]:
        """A package's seed has no source, as in a run."""
        path = self._folder / node.path
        file = locations.local_file(str(path)) if node.package == self._project.name else None
        header: list[str] = []
        try:
            header = _header(path, str(node.config.get("delimiter") or ",")) if file else []
        except ContrailError as error:
            yield Note(f"The columns of the seed {node.name} are not traced: {error}.")
        is_quoted = node.config.get("quote_columns")
        if is_quoted is None:
            is_quoted = self._warehouse.dialect != "snowflake"
        names = [self._warehouse.spelling.column(name, bool(is_quoted)) for name in header]
        live = self._catalog.get(node.id)
        if names and live and {each.name for each in live.columns.values()} != set(names):
            yield Note(f"The first line of {node.path} names other columns than its table has. It was taken as it is.")
        yield self._dataset(node, dataset, names)

        traced = self._tracer.seed(node)
        step: Step[DatasetId] = Step(writes={dataset})
        if file:
            step.reads.add(file)
            step.columns = {ColumnEdge(file, old, dataset, new) for old, new in zip(header, names, strict=True)}
            yield Dataset(file, [Column(name) for name in header])
        traced.steps.append(step)
        self._work.append((node, traced))

    def _exposure(self, node: Node) -> Reader:
        entry = self._entries[node.id]
        reads: dict[DatasetId, list[str]] = {name: [] for name in self._tracer.datasets_behind(node.parents)}
        kind = (entry.type or "dashboard").upper()
        return Reader(f"dbt://{self._project.name}", node.name, reads, type=kind, url=entry.url, **self._labels(node))

    def _writers(self, context: Context) -> dict[str, list[str]]:
        """The jobs that the store knows to write each node's table."""
        datasets = {node.id: respell(*name) for node, _ in self._work if (name := self._tracer.dataset(node.id))}
        known = ask(context.backend, tables, names=sorted({dataset.name for dataset in datasets.values()}))["tables"]
        found = {(each["namespace"], each["name"]): each["writers"] for fitting in known.values() for each in fitting}
        return {key: found.get(dataset, []) for key, dataset in datasets.items()}

    def _jobs(self, names: JobNames) -> Iterator[Job]:
        by_job: dict[JobName, list[tuple[Node, Traced]]] = defaultdict(list)
        for node, traced in self._work:
            if traced.steps or traced.gaps:
                by_job[names.of(node)].append((node, traced))
        for name, work in by_job.items():
            first = work[0][0]
            job = self._job(name, first.kind.upper(), [step for _, traced in work for step in traced.steps])
            unknown: dict[DatasetId, set[str | None]] = defaultdict(set)
            for _, traced in work:
                for dataset, columns in traced.unknown.items():
                    unknown[dataset] |= columns
            gaps = [gap for _, traced in work for gap in traced.gaps]
            sql = [(text, self._warehouse.dialect) for _, traced in work for text in traced.sql]
            job = replace(job, unknown=unknown, gaps=gaps, sql=sql)
            yield replace(job, **self._labels(first)) if len(work) == 1 else job

    def _tests(self, names: JobNames) -> Iterator[Job]:
        by_job: dict[JobName, list[Entry]] = defaultdict(list)
        for test in self._entries.values():
            if test.resource_type == "test":
                for name in names.of_test(test):
                    by_job[name].append(test)
        for name, tests in by_job.items():
            reads = self._tracer.datasets_behind([key for test in tests for key in test.depends_on.nodes])
            description = "Tests: " + ", ".join(sorted(map(_test_text, tests)))
            yield replace(self._job(name, "TEST", [Step(reads)]), description=description)

    def _job(self, name: JobName, job_type: str, steps: list[Step[DatasetId]]) -> Job:
        if not name.is_task:
            return Job(self._namespace, name.name, "DBT", job_type, steps)
        dag, _, task = name.name.partition(".")
        return Job(self._namespace, name.name, "AIRFLOW", "TASK", steps, dag=dag, task=task)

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
        header = next(csv.reader(lines, delimiter=delimiter), [])
    except (csv.Error, TypeError) as error:
        raise ContrailError(f"{path} cannot be read as CSV: {error}") from None
    if not header or not all(header) or any(mark in name for name in header for mark in ";\t"):
        raise ContrailError(f"the first line of {path} is not a list of names between {delimiter!r}")
    return header


def _test_text(test: Entry) -> str:
    if not test.test_metadata:
        return test.name
    return f"{test.test_metadata.name}({test.column_name})" if test.column_name else test.test_metadata.name
