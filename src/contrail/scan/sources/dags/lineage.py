"""Turn a task's operations into its steps, its gaps and its SQL."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from contrail.capture.databases.effects import Effect
from contrail.capture.http import purposes
from contrail.capture.origins import marks, take_marks
from contrail.code.builtins import as_list
from contrail.code.dags import operations as op
from contrail.code.unknowns import has_unknown, unknown
from contrail.code.walk.objects import options_of
from contrail.model.endpoints import is_endpoint
from contrail.model.flow import Flow
from contrail.model.gaps import ANYWHERE, Gap
from contrail.model.lineage import DatasetId, Step
from contrail.model.names import canonical
from contrail.scan.sources.dags.naming import IN_MEMORY, Connections, Schemas, Unnamed, asset_at, database_of, file_at
from contrail.scan.sources.dags.queries import PROGRAM, Queries
from contrail.sql.types import Statement


@dataclass
class Lineage:
    steps: list[Step[DatasetId]] = field(default_factory=list)
    unknown: dict[DatasetId, set[str | None]] = field(default_factory=lambda: defaultdict(set))
    gaps: set[Gap] = field(default_factory=set)
    sql: list[tuple[str, str]] = field(default_factory=list)
    loaded: set[DatasetId] = field(default_factory=set)
    """What the task's own code has got, and may so have returned."""

    def datasets(self) -> set[DatasetId]:
        return {name for step in self.steps for name in (*step.reads, *step.writes)}

    def add_output(self, output: DatasetId, sources: Iterable[DatasetId]) -> None:
        """One whose columns were not traced."""
        self.steps.append(Step(set(sources) - {output}, {output}))
        if self.steps[-1].reads:
            self.unknown[output].add("*")


def xcom_dataset(namespace: str, xcom: op.XCom) -> DatasetId:
    return DatasetId(f"xcom://{namespace}", ".".join(xcom))


class TaskLineage:
    def __init__(self, namespace: str, connections: Connections, schemas: Schemas) -> None:
        self._namespace = namespace
        self._connections = connections
        self._schemas = schemas
        self._lineage = Lineage()
        self._flow: Flow[DatasetId] = Flow()
        self._sessions: dict[op.Server, Queries] = {}
        self._declared: dict[str, set[DatasetId]] = {"inputs": set(), "outputs": set()}
        self._instances = 0

    @property
    def _program(self) -> DatasetId:
        """All that a mapped instance loads passes through this temporary node to all that it saves."""
        return DatasetId(PROGRAM.namespace, f"{PROGRAM.name} {self._instances}")

    def of(self, operations: Iterable[op.Operation]) -> Lineage:
        for operation in operations:
            try:
                self._add(operation)
            except Unnamed as error:
                self._lineage.gaps.add(error.gap)
        return self._result()

    def _add(self, operation: op.Operation) -> None:
        match operation:
            case Gap():
                self._lineage.gaps.add(operation)
            case op.NextInstance():
                self._instances += 1
            case op.Load(place):
                self._move(self._name(place), None)
            case op.Save(place):
                self._move(None, self._name(place))
            case op.Copy(source, target):
                self._move(self._name_or_gap(source), self._name_or_gap(target))
            case op.Remove(place):
                self._remove(place)
            case op.Query():
                self._query(operation)
            case op.Request():
                self._request(operation)
            case op.Declared(side, place):
                self._declared[side].update(filter(None, [self._name(place)]))
            case op.Unseen(gap, servers):
                scope = [*gap.systems, *(entry for server in servers for entry in self._scope_of(server, gap))]
                self._lineage.gaps.add(gap._replace(systems=tuple(dict.fromkeys(scope))))

    def _move(self, source: DatasetId | None, target: DatasetId | None) -> None:
        """None stands for the task's own code."""
        if source is None and target is None:
            return
        step = Step({source or self._program}, {target or self._program}, temporary={self._program})
        if target:
            step.columns = marks(target, ["*"], "untraced" if source else "program")
            if target.namespace == "file" and not self._flow.is_new(target):
                step.lifecycle[target] = "CREATE"  # so that it is passed through if the task removes it
        self._flow.add(step)

    def _name_or_gap(self, place: op.Place) -> DatasetId | None:
        try:
            return self._name(place)
        except Unnamed as error:
            self._lineage.gaps.add(error.gap)
            return None

    def _remove(self, place: op.File) -> None:
        try:
            file = self._name(place)
        except Unnamed:
            return
        if file and self._flow.is_new(file):
            self._flow.add(Step(lifecycle={file: "DROP"}))

    def _query(self, query: op.Query) -> None:
        file = query.into and self._name_or_gap(query.into)
        is_exported = False
        try:
            session = self._session(query.server)
            for text in _texts_in(query.sql):
                for statement, effect in session.effects_of(text, query.variables):
                    self._statement(statement, effect)
                    if file and statement.result and not statement.unresolved and not session.gaps:
                        self._flow.add(session.export(statement, effect, file))
                        is_exported = True
        finally:
            if file and not is_exported:
                self._move(None, file)

    def _statement(self, statement: Statement, effect: Effect) -> None:
        step = effect.step
        is_data = statement.kind == "data"
        has_no_source = is_data and not statement.step.reads and not step.lifecycle
        takes_from_program = PROGRAM in step.reads or effect.from_memory or statement.takes_values or has_no_source
        gives_to_program = PROGRAM in step.writes or (is_data and (statement.result or not step.writes))

        step.columns = {edge for edge in step.columns if PROGRAM not in (edge.source, edge.target)}
        step.reads.discard(PROGRAM)
        step.writes.discard(PROGRAM)
        step.lifecycle.pop(PROGRAM, None)
        step.temporary.add(self._program)
        if gives_to_program:
            self._flow.add(Step(set(step.reads), {self._program}, temporary=step.temporary))
        if takes_from_program:
            step.reads.add(self._program)
        if takes_from_program and not statement.takes_values:  # which has marked its own columns
            for written in step.writes:
                step.columns |= marks(written, effect.from_memory.get(written) or ["*"], "program")
        self._flow.add(step)
        for renamed in effect.renamed_columns:
            self._flow.rename_column(*renamed)

    def _request(self, request: op.Request) -> None:
        if not isinstance(request.url, str) or has_unknown(request.method):
            raise Unnamed("makes a request that its code does not name", [ANYWHERE])
        url, _, query = request.url.partition("?")
        try:
            endpoint = file_at(url) if "://" in url else None
        except Unnamed as error:
            raise Unnamed("makes a request whose address is made at run time", error.gap.systems) from None
        if endpoint is None:
            raise Unnamed("makes a request that its code does not name", [ANYWHERE])
        method = str(request.method).upper()
        line = f"{method} {endpoint.namespace.partition('://')[2]}{endpoint.name}"
        if is_endpoint(endpoint) and (method in ("HEAD", "OPTIONS") or purposes.moves_no_data(line, "")):
            return
        service = purposes.service_behind(line, query)
        if service:
            raise Unnamed(f"calls {service.name} over HTTP", service.scope)
        action = "read" if method == "GET" else "write"
        if method == "POST":
            has_data = request.sends_data or query
            action = purposes.action_of_post(line, "", has_long_reply=False) if has_data else "read"
        if action != "read":
            self._move(None, endpoint)
        if action != "write":
            self._move(endpoint, None)

    def _session(self, server: op.Server) -> Queries:
        if any(isinstance(each, list | dict) for each in server):
            server = op.Server(server.kind)
        if server not in self._sessions:
            self._sessions[server] = Queries(database_of(server, self._connections), self._schemas)
        return self._sessions[server]

    def _scope_of(self, server: op.Server, gap: Gap) -> Iterable[str]:
        try:
            return self._session(server).gap("").systems
        except Unnamed as error:
            return () if gap.is_open else error.gap.systems  # An operator's connection need not be a database's.

    def _name(self, place: op.Place) -> DatasetId | None:
        match place:
            case op.File(path):
                return file_at(path)
            case op.XCom():
                return xcom_dataset(self._namespace, place)
            case op.Asset(uri):
                return asset_at(uri)
            case op.Named(namespace, name) if _is_known(namespace) and _is_known(name):
                return canonical(namespace, name).dataset
            case op.Table(server, name, is_exact):
                return self._table(self._session(server), name, is_exact=is_exact)
        raise Unnamed("has an inlet or an outlet that only a run can name", [ANYWHERE])

    def _table(self, session: Queries, name: Any, *, is_exact: bool) -> DatasetId | None:
        if not _is_known(name):
            raise Unnamed("uses a table whose name is made at run time", session.gap("").systems)
        found = session.table_named(name, is_exact=is_exact)
        return None if found is None or found.namespace.endswith(IN_MEMORY) else found

    def _result(self) -> Lineage:
        lineage = self._lineage
        for session in self._sessions.values():
            lineage.gaps |= session.gaps
            lineage.sql += dict.fromkeys(session.texts)
        for number in range(self._instances + 1):
            self._instances = number
            lineage.loaded |= self._flow.sources(self._program)
        net = self._flow.result()
        origins = take_marks(net, has_loaded=bool(lineage.loaded or lineage.gaps))
        inputs = net.reads | self._declared["inputs"]
        lineage.loaded |= self._declared["inputs"]
        lineage.steps.append(Step(reads=inputs))
        edges = defaultdict(set)
        for edge in net.columns:
            edges[edge.target].add(edge)
        for output in net.writes:
            lineage.steps.append(Step(self._flow.sources(output) & net.reads, {output}, edges[output]))
            lineage.unknown[output] |= origins[output].unknown if output in origins else set()
        if net.writes and self._declared["inputs"] - net.reads:
            lineage.steps.append(Step(self._declared["inputs"] - net.reads, set(net.writes)))
        for output in self._declared["outputs"] - net.writes:
            lineage.add_output(output, inputs)
        return lineage


def _texts_in(sql: Any) -> Iterator[str]:
    """What is no text stands for SQL that is not known."""
    for option in options_of(sql):
        for item in as_list(option):
            yield from (text if isinstance(text, str) else unknown("sql", per_run=True) for text in options_of(item))


def _is_known(name: Any) -> bool:
    return isinstance(name, str) and bool(name) and not has_unknown(name)
