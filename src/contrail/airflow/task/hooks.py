"""What Airflow's hooks report: their assets, and the SQL of databases whose driver has no probe."""

import copy
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from contrail.airflow.compat import provider, runtime, supervisor
from contrail.airflow.task import task_run
from contrail.capture import callers, process, recorder, reports
from contrail.capture.databases import passed_rows
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.watch import Watch
from contrail.capture.observation import Observation
from contrail.capture.patching import Call, Function, observe, unseen_by_warnings, wrap
from contrail.capture.probe import attached
from contrail.capture.probes.databases import dbapi, sessions
from contrail.capture.recording import Recording
from contrail.capture.run_lineage import RunLineage
from contrail.capture.weak_map import WeakMap
from contrail.model import systems
from contrail.model.lineage import DatasetId, Side
from contrail.model.table import Table

LOOKUP_SECONDS = 5

_NAMING_SETTINGS = ("database", "catalog", "schema", "_DbApiHook__schema")
"""With these, two hooks of one connection lead to different tables."""

_wrapped: WeakMap[bool] = WeakMap()


@dataclass
class HookAsset:
    """Named only when the task has ended, since that loads every provider's converters."""

    collector: Any
    context: Any
    details: dict[str, Any]

    def dataset(self) -> Any:
        asset = runtime.hooks_asset(self.collector, self.details)
        if not asset:
            return None
        translated = provider.translate_asset(asset, self.context)
        if translated:
            return translated
        return asset.uri if "://" in asset.uri else None


def attach(lineage: Any) -> None:
    # The collector itself keeps only a hundred assets, and under `airflow dags test` keeps them from task to task.
    collector = lineage.HookLineageCollector
    observe(collector, f"add_input_{runtime.ASSET}", partial(_on_asset, "inputs"))
    observe(collector, f"add_output_{runtime.ASSET}", partial(_on_asset, "outputs"))
    observe(collector, "add_extra", _on_extra, optional=True)


def _on_asset(side: Side, recording: Recording, call: Call) -> None:
    context = call.argument(1, "context")
    if not task_run.current.policy.hook_lineage:
        return
    # A probe sees such a hook's client, where a failed call and a passing file can be told from data.
    if any(type(context).__name__ in probe.airflow_hooks for probe in attached):
        return
    details = dict(zip(runtime.ASSET_ARGUMENTS, call.args[2:], strict=False))
    details |= {name: value for name, value in call.kwargs.items() if name != "context"}
    recording.add(reports.Stated(side, HookAsset(call.args[0], context, details)))


def _on_extra(recording: Recording, call: Call) -> None:
    if not task_run.current.policy.hook_lineage or call.argument(2, "key") != "sql_job":
        return
    hook = call.argument(1, "context")
    job = call.argument(3, "value")
    if not isinstance(job.get("sql"), str):
        return
    if any(cls.__name__ in probe.airflow_hooks for cls in type(hook).__mro__ for probe in attached):
        return
    # A driver has told this SQL. If the hook sent it another way, as through a REST API, its connection stays a gap.
    if systems.of_client(getattr(hook, "conn_type", None) or "").dialect in recording.driver_dialects:
        return
    if sessions.is_installed(type(hook).__module__):  # a module of the user's may connect to anything else too
        recording.add(reports.Explained(type(hook).__module__))
    recording.add(reports.Explained("airflow.providers.common.sql.hooks.sql"))
    if any(f"; {job['sql']}".endswith(f"; {seen}") for seen in recording.latest_sql):  # a hook joins a list so
        return
    watch = _watch_of(hook, job.get("default_db"), job.get("default_schema"))
    if watch and watch.database.dialect not in recording.driver_dialects:
        with recorder.resumed():
            watch.executed(job["sql"], job.get("row_count"), False, job.get("sql_parameters"))


def _watch_of(hook: Any, database: str | None, schema: str | None) -> Watch | None:
    watches: dict[object, Watch | None] = task_run.current.hook_watches
    settings = [str(vars(hook).get(name)) for name in _NAMING_SETTINGS]
    key = (type(hook), _connection_id(hook), database, *settings)
    if key not in watches:
        watches[key] = None  # a look-up that fails is not tried again
        watches[key] = Watch(supervisor.within(LOOKUP_SECONDS, lambda: database_of(hook, database, schema)))
    return watches[key]


def watch_connections(sql_hooks: Any) -> None:
    """Watch what `get_conn` gives, in each database hook that there is or will be."""

    def made_subclass(cls: type, /, **kwargs: Any) -> None:
        super(sql_hooks.DbApiHook, cls).__init_subclass__(**kwargs)
        with recorder.guarded("attaching to a hook"):
            _wrap_get_conn(cls)

    sql_hooks.DbApiHook.__init_subclass__ = classmethod(made_subclass)
    wrap(sql_hooks.DbApiHook, "insert_rows", _inserting_rows)
    waiting = [sql_hooks.DbApiHook]
    while waiting:
        cls = waiting.pop()
        _wrap_get_conn(cls)
        waiting += cls.__subclasses__()


def _inserting_rows(insert_rows: Function) -> Function:
    def insert_rows_watched(hook: Any, *args: Any, **kwargs: Any) -> Any:
        with passed_rows.giving(Call(args, kwargs, None).argument(1, "rows")):
            return insert_rows(hook, *args, **kwargs)

    return unseen_by_warnings(insert_rows_watched)


def _wrap_get_conn(cls: type) -> None:
    method = inspect.getattr_static(cls, "get_conn")
    if inspect.isfunction(method) and not _wrapped.get(method):
        wrap(cls, "get_conn", _handing_out)
        _wrapped[vars(cls)["get_conn"]] = True


def _handing_out(get_conn: Function) -> Function:
    def get_conn_watched(hook: Any, *args: Any, **kwargs: Any) -> Any:
        with callers.understood():
            connection = get_conn(hook, *args, **kwargs)
        if not recorder.is_paused():
            with recorder.guarded("watching a hook's connection"):
                _watch_connection(hook, connection)
        return connection

    return get_conn_watched


def _watch_connection(hook: Any, connection: Any) -> None:
    if not sessions.is_watched(connection):
        named = _watch_of(hook, None, None)
        if named is None:
            raise LookupError("the hook's database has no name")
        dbapi.watch(connection, Watch(copy.copy(named.database)))
    sessions.note_handed_out(connection)


def _connection_id(hook: Any) -> str | None:
    return getattr(hook, getattr(hook, "conn_name_attr", ""), None)


def database_of(hook: Any, database: str | None = None, schema: str | None = None, *, ask: bool = True) -> Remote:
    """The database behind a hook, named as the provider would. To `ask` for its default schema may run a query."""
    connection = hook.get_connection(_connection_id(hook))
    describe = getattr(hook, "get_openlineage_database_info", None)
    info = describe(connection) if describe else None
    if info is None or (not info.database and systems.of_client(info.scheme).database_options):
        return database_at(connection, database, schema)
    system = systems.of_client(info.scheme)
    if not system.dialect:
        system = systems.of_client(hook.get_openlineage_database_dialect(connection))
    if system.database_options:  # then the connection's `schema` is one
        schema = schema or vars(hook).get("schema") or connection.schema or _users_schema(connection)
    if ask and not schema and "DbApiHook." not in hook.get_openlineage_default_schema.__qualname__:
        schema = hook.get_openlineage_default_schema()
    namespace = f"{info.scheme}://{info.authority}" if info.authority else info.scheme
    return Remote(system, namespace, database or info.database, schema)


def database_at(connection: Any, database: str | None, schema: str | None) -> Remote:
    """From the connection's fields alone. Airflow keeps a database's name in `schema`, and its file in `host`."""
    if systems.of_client(connection.conn_type).address == "path":
        path = connection.host or connection.schema
    else:
        path = database or connection.schema
    options = {"schema": _users_schema(connection) or ""} | connection.extra_dejson
    return Remote.at(connection.conn_type, connection.host, connection.port, path, schema, options)


def _users_schema(connection: Any) -> str | None:
    """In Oracle, a user is a schema."""
    return connection.login if connection.conn_type == "oracle" else None


def locate_table(table: Table) -> Table:
    """A table with the namespace and the full name that its connection gives it."""
    connection = runtime.connection(str(table.conn_id))
    try:
        database = database_of(connection.get_hook(), table.database, table.schema, ask=False)
    except Exception:  # the connection's provider need not be installed where the table is only named
        database = database_at(connection, table.database, table.schema)
    name = ".".join(database.complete(tuple(table.name.split("."))))
    return replace(table, namespace=database.namespace, database=None, schema=None, name=name)


def sql_operator_lineage(task: Any, lineage: RunLineage, state: str) -> Any:
    """The tables of a SQL operator, for its own methods to build on."""
    seen = lineage.observation
    if seen is None:
        return provider.operator_lineage([], [])
    if any(dialect == "snowflake" for _, dialect in seen.queries):
        # The hook would log in again, query the account's history, and make a job of each statement.
        task.get_db_hook().get_openlineage_database_specific_lineage = lambda task_instance: None
    if not seen.queries and state != "failed" and getattr(task, "sql", None):
        # The SQL went through neither a driver nor a hook here, as when a trigger or a REST API runs it.
        analysed = _analysed_sql(task) or seen
        stated = RunLineage(analysed)
        lineage.stated += [("inputs", dataset) for dataset in stated.datasets("inputs")]
        lineage.stated += [("outputs", dataset) for dataset in stated.datasets("outputs")]
        seen.queries += analysed.queries
        seen = analysed
    return provider.operator_lineage(_without_xcoms(seen.inputs), _without_xcoms(seen.outputs))


def _analysed_sql(task: Any) -> Observation | None:
    """What the operator's statements would be seen to do."""
    statements = [task.sql] if isinstance(task.sql, str) else task.sql
    watch = Watch(database_of(task.get_db_hook(), task.database))
    process.start()
    with recorder.resumed():
        for statement in statements:
            watch.executed(statement, None, False)
    analysed = process.stop()
    if analysed:
        for access in (*analysed.inputs.values(), *analysed.outputs.values()):
            access.evidence = "declared"
    return analysed


def _without_xcoms(names: Iterable[DatasetId]) -> list[DatasetId]:
    return [name for name in names if not name.namespace.startswith("xcom:")]
