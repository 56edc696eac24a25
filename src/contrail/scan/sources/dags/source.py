"""The jobs of a folder of DAGs."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from contrail.answers.changes.scans import end_scan, list_scans
from contrail.client.typed import ask, change
from contrail.code.dags.archives import Archive
from contrail.code.dags.building import Builder
from contrail.code.dags.files import find_files, may_hold_dags
from contrail.code.dags.operations import Load, Operation, Server, Unseen, XCom, gap
from contrail.code.dags.structure import Dag, Task, is_id
from contrail.code.dags.work import Works
from contrail.code.module import UnreadableFileError
from contrail.code.project import Project
from contrail.code.unknowns import has_unknown
from contrail.code.walk.frames import TooMuchCode
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.model.lineage import DatasetId
from contrail.model.names import uri
from contrail.scan.facts import Fact, Job, LookedFor, Note, Problem
from contrail.scan.scanning import Context, Source
from contrail.scan.sources.dags.lineage import Lineage, TaskLineage, xcom_dataset
from contrail.scan.sources.dags.naming import ANY_SYSTEM, Connections, Schemas
from contrail.support import settings
from contrail.support.errors import ContrailError

_LOOKED_FOR = "the tasks of the DAGs in "
_BUT = ", but for some in "
_MOST_NAMED = 10


def source(path: Path, namespace: str, connections: Connections, name: str | None = None) -> Source:
    path = Path(os.path.abspath(path))
    if not path.exists():
        raise ContrailError(f"{path} does not exist.")
    if not path.is_dir() and path.suffix != ".py":
        raise ContrailError(f"{path} is neither a folder nor a Python file.")
    own_name = f"{namespace}/{name or path.name}"

    def read(context: Context) -> list[Fact]:
        facts = list(_Scan(path, namespace, connections, context).facts())
        if name is None:
            _refuse_another_folder(f"dags:{own_name}", path, facts, context)
        return facts

    return Source("dags", own_name, read)


def _refuse_another_folder(origin: str, path: Path, facts: list[Fact], context: Context) -> None:
    """Many folders are called `dags`, and the scan of one must not withdraw what another holds."""
    scans = (each for each in ask(context.backend, list_scans)["scans"] if each["origin"] == origin)
    places = [text.partition(_BUT)[0] for each in scans for text in each["looked_for"]]
    if not places or f"{_LOOKED_FOR}{path}" in places:
        return
    known = change(context.backend, end_scan, origin=origin, found=[], looked_for=[], problems=[], dry_run=True)
    names = {uri(fact.namespace, fact.name) for fact in facts if isinstance(fact, Job)}
    if known["withdrawn"] and names.isdisjoint(known["withdrawn"]):
        raise ContrailError(
            f"{origin} was last scanned in another folder, which had none of these DAGs. "
            f"Give this folder a --name of its own, or --name {path.name} to replace the other."
        )


@dataclass
class _FoundTask:
    operations: list[Operation] = field(default_factory=list)
    owners: set[str] = field(default_factory=set)
    downstream: set[str] = field(default_factory=set)
    operator: str = ""
    lineage: Lineage = field(default_factory=Lineage)


@dataclass
class _FoundDag:
    """Or a file, for what it holds outside any DAG that could be named."""

    file: Path
    is_file: bool = False
    description: str | None = None
    tags: list[str] = field(default_factory=list)
    tasks: dict[str, _FoundTask] = field(default_factory=lambda: defaultdict(_FoundTask))
    unnamed: _FoundTask = field(default_factory=_FoundTask)
    gaps: set[Gap] = field(default_factory=set)
    is_order_known: bool = True
    may_use_anything: bool = False
    """Code that is not at hand may have given it any task."""


class _Scan:
    def __init__(self, path: Path, namespace: str, connections: Connections, context: Context) -> None:
        self._path = path
        self._namespace = namespace
        self._connections = connections
        self._context = context
        self._project = Project()
        self._dags: dict[str, _FoundDag] = {}
        self._messages: list[Note | Problem] = []
        deployed = settings.setting("dags_folder", "core") or str(settings.airflow_home() / "dags")
        self._deployed = Path(os.path.abspath(os.path.expanduser(deployed)))
        self._is_deployed = path.resolve().is_relative_to(self._deployed.resolve())
        self._top = path if path.is_dir() else path.parent
        if path.is_relative_to(self._deployed):
            self._top = self._deployed

    def facts(self) -> Iterator[Fact]:
        files = list(find_files(self._top, self._path, _ignore_file_syntax()))
        for file in self._context.track(files, "Reading DAG files"):
            if file.suffix == ".zip":
                self._read_archive(file)
            else:
                self._read_file(file, self._project)
        self._work_out_lineage()
        unread = [name for name, dag in self._dags.items() if dag.is_file]
        but = f"{_BUT}{_listed(unread)}" if unread else ""
        yield LookedFor(f"{_LOOKED_FOR}{self._path}{but}")
        yield from self._messages
        if self._connections.problems:  # Their tasks would replace what is known of them with gaps.
            yield from map(Problem, self._connections.problems)
            return
        jobs = [job for dag_id, dag in self._dags.items() for job in self._jobs_of(dag_id, dag)]
        yield from jobs
        if self._connections.missing:
            yield Note(f"Airflow does not have these connections here: {_listed(self._connections.missing)}.")
        partly_read = [job.name for job in jobs if job.gaps]
        if partly_read:
            yield Note(f"These were only partly read, and have gaps until they run: {_listed(partly_read)}.")

    def _read_archive(self, file: Path) -> None:
        try:
            with zipfile.ZipFile(file) as opened:
                archive = Archive(file, opened)
                project = Project(archive.read)
                for module in archive.modules():
                    self._read_file(module, project)
                if archive.has_compiled_modules():
                    self._of_file(file).gaps.add(gap("has compiled modules, which a scan does not read", "limit"))
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            self._messages.append(Problem(f"{file.relative_to(self._top).as_posix()} cannot be read: {error}"))

    def _read_file(self, file: Path, project: Project) -> None:
        shown = file.relative_to(self._top).as_posix()
        try:
            content = project.content(file)
            if content is None or (_is_safe_mode() and not may_hold_dags(content.replace(b"\0", b""))):
                return
            self._read_module(file, project)
        except UnreadableFileError as error:
            self._messages.append(Problem(f"{shown}, line {error.line}, cannot be read: {error}"))
        except ContrailError as error:
            self._messages.append(Problem(f"{shown} cannot be read: {error}"))
        except (TooMuchCode, RecursionError):
            self._messages.append(Problem(f"{shown} cannot be read: it has more code than a scan follows"))

    def _read_module(self, file: Path, project: Project) -> None:
        module = project.module(file)
        assert module
        project.unreadable_imports.clear()
        builder = Builder(module, project, self._top.parent)
        builder.build()
        works = Works(builder, self._connections)
        operations = {task: works.operations_of(task) for dag in builder.dags for task in dag.tasks}
        for name, error in project.unreadable_imports.items():
            raise ContrailError(f"it imports {name}, where line {error.line} cannot be read: {error}")
        if builder.gaps:
            self._of_file(file).gaps.update(builder.gaps)
        for dag in builder.dags:
            self._add_dag(dag, file, operations)

    def _of_file(self, file: Path) -> _FoundDag:
        return self._dags.setdefault(file.relative_to(self._top).as_posix(), _FoundDag(file, is_file=True))

    def _add_dag(self, dag: Dag, file: Path, operations: dict[Task, list[Operation]]) -> None:
        if not is_id(dag.dag_id):
            found = self._of_file(file)
            found.gaps.add(gap("makes a DAG whose id only Airflow can work out", "limit"))
        elif dag.dag_id not in self._dags:
            found = self._dags[dag.dag_id] = _FoundDag(dag.file.path)
            found.description = next(_known_texts([dag.attributes.get("description")]), None)
            found.tags = list(_known_texts(dag.attributes.get("tags")))
        else:  # A file may import another's DAG, and two may have one id.
            found = self._dags[dag.dag_id]
        found.gaps.update(dag.gaps)
        found.may_use_anything |= bool(dag.gaps and not dag.conn_ids)
        if dag.conn_ids:
            found.unnamed.operations.append(Unseen(dag.gaps[0], [Server(conn_id=each) for each in dag.conn_ids]))
        found.is_order_known &= dag.is_order_known
        for task in dag.tasks:
            if found.is_file or not is_id(task.task_id):
                found.unnamed.operations += operations[task]
                if not found.is_file:
                    found.gaps.add(gap("has tasks whose ids only Airflow can work out", "limit"))
                continue
            entry = found.tasks[task.task_id]
            entry.operations += operations[task]
            entry.operator = task.kind
            entry.downstream.update(each.task_id for each in task.downstream if is_id(each.task_id))
            owners = (
                name.strip() for owner in _known_texts([task.attributes.get("owner")]) for name in owner.split(",")
            )
            entry.owners.update(name for name in owners if name not in ("", "airflow"))

    def _work_out_lineage(self) -> None:
        """A first pass tells which tables to ask the store for. Only the tasks of known ones need a second."""
        tasks = [task for dag in self._dags.values() for task in (*dag.tasks.values(), dag.unnamed)]
        schemas = Schemas()
        asked = []
        for task in self._context.track(tasks, "Reading SQL"):
            schemas.asked = set()
            task.lineage = TaskLineage(self._namespace, self._connections, schemas).of(task.operations)
            asked.append(schemas.asked)
        schemas.asked = set()
        schemas.load(self._context.backend, set[DatasetId]().union(*asked))
        again = [task for task, names in zip(tasks, asked, strict=True) if schemas.knows_any(names)]
        for task in self._context.track(again, "Adding columns"):
            task.lineage = TaskLineage(self._namespace, self._connections, schemas).of(task.operations)

        # An XCom that no task pulls would only be a dead end.
        loaded = (each.place for task in tasks for each in task.operations if isinstance(each, Load))
        pulled = {place for place in loaded if isinstance(place, XCom)}
        for xcom in sorted(pulled):
            producer = self._dags[xcom.dag_id].tasks.get(xcom.task_id) if xcom.dag_id in self._dags else None
            if producer:
                producer.lineage.add_output(xcom_dataset(self._namespace, xcom), producer.lineage.loaded)

    def _jobs_of(self, dag_id: str, dag: _FoundDag) -> Iterator[Job]:
        for task_id, task in dag.tasks.items():
            lineage = task.lineage
            yield Job(
                *(self._namespace, f"{dag_id}.{task_id}", "AIRFLOW", "TASK", lineage.steps),
                unknown=lineage.unknown,
                gaps=[*lineage.gaps, *self._gaps_of_place(lineage)],
                dag=dag_id,
                task=task_id,
                sql=lineage.sql,
                owners=sorted(task.owners),
            )
        gaps = _gaps_of_dag(dag)
        if dag.is_file:
            yield Job(self._namespace, dag_id, "AIRFLOW", "DAG_FILE", gaps=gaps)
            return
        yield Job(
            *(self._namespace, dag_id, "AIRFLOW", "DAG"),
            gaps=gaps,
            dag=dag_id,
            description=dag.description,
            tags=dag.tags,
            owners=sorted({owner for task in dag.tasks.values() for owner in task.owners}),
            facets={} if gaps or not dag.is_order_known else _order_facet(dag),
        )

    def _gaps_of_place(self, lineage: Lineage) -> Iterator[Gap]:
        """A path that was made from `__file__` is this machine's."""
        project = f"{self._top.parent}/"
        places = (f"{each.namespace}{each.name}" for each in lineage.datasets())
        if not self._is_deployed and project != "//" and any(project in place for place in places):
            reason = "names files by where its DAG lies, which may be another place on a worker"
            yield gap(reason, "limit", None, [LOCAL_FILES, "sqlite://", "duckdb://"])


def _gaps_of_dag(dag: _FoundDag) -> list[Gap]:
    """An open gap reaches a task's neighbours. Where those are not known, it names all that the DAG uses."""
    gaps = set(dag.gaps)
    tasks = [*dag.tasks.values(), dag.unnamed]
    if not dag.is_order_known and any(each.is_open for task in tasks for each in task.lineage.gaps):
        gaps.add(gap("has tasks that were only partly read, in an order that is not known", "limit"))
    used = {each.namespace for task in tasks for each in task.lineage.datasets()}
    used |= {entry for each in dag.unnamed.lineage.gaps for entry in each.systems}
    if dag.may_use_anything or dag.is_file:
        used.update(ANY_SYSTEM)
    return [each._replace(systems=tuple(sorted({ANYWHERE, *used}))) for each in gaps]


def _order_facet(dag: _FoundDag) -> dict[str, Any]:
    """As Airflow's OpenLineage provider sends it."""
    tasks = {
        task_id: {"operator": task.operator, "downstream_task_ids": sorted(task.downstream)}
        for task_id, task in sorted(dag.tasks.items())
    }
    return {"airflow": {"tasks": tasks}}


def _known_texts(values: Any) -> Iterator[str]:
    for value in values if isinstance(values, list) else ():
        if isinstance(value, str) and not has_unknown(value):
            yield value


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - _MOST_NAMED:,} more" if len(ordered) > _MOST_NAMED else ""
    return ", ".join(ordered[:_MOST_NAMED]) + more


def _is_safe_mode() -> bool:
    return (settings.setting("dag_discovery_safe_mode", "core") or "true").lower() in ("true", "t", "1")


def _ignore_file_syntax() -> str:
    try:
        default = "regexp" if metadata.version("apache-airflow").startswith("2.") else "glob"
    except metadata.PackageNotFoundError:
        default = "glob"
    return settings.setting("dag_ignore_file_syntax", "core") or default
