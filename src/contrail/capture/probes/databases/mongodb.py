"""MongoDB, through a command listener on each client of pymongo's. Motor and Airflow's hook make such clients."""

import functools
import sys
import time
from collections.abc import Iterable, Mapping
from typing import Any

from contrail.capture import callers, recorder, reports
from contrail.capture.databases import mongodb_commands as commands
from contrail.capture.patching import Call, Function, ignore
from contrail.capture.probe import Probe, observe, wrap
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import DatasetId, Step
from contrail.model.names import standard_namespace
from contrail.support.time_limit import within

SECONDS_TO_ASK = 8

_listeners: WeakMap["Listener"] = WeakMap()

Views = dict[DatasetId, set[DatasetId]]
"""The collections and views that each view reads."""


def namespace_of(hosts: str | Iterable[str] | None, port: int | None) -> str:
    """
    >>> namespace_of("mongodb://me:secret@b,a/shop?replicaSet=rs", None)
    'mongodb://a:27017'
    """
    if hosts is None or isinstance(hosts, str):
        hosts = [hosts or "localhost"]
    servers = []
    for host in hosts:
        authority = host.split("://", 1)[-1].partition("/")[0]
        servers += authority.rpartition("@")[2].partition("?")[0].split(",")
    if port:
        servers = [server if ":" in server.rpartition("]")[2] else f"{server}:{port}" for server in servers]
    return standard_namespace(f"mongodb://{','.join(servers)}")


class Listener:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """With the arguments of its client."""
        given = Call(args, kwargs, None)
        self._namespace = namespace_of(given.argument(0, "host"), given.argument(1, "port"))
        self._address = args[:2]
        self._options = kwargs
        self._running: dict[object, tuple[commands.Effect, object]] = {}
        """The effect of each command that awaits its reply, with its transaction."""
        self._uncommitted: dict[object, list[Step[DatasetId]]] = {}

    def started(self, event: Any) -> None:
        if recorder.active():
            with recorder.guarded("watching a MongoDB command"):
                effect = commands.effect_of(event.command, self._namespace, event.database_name)
                self._running[event.request_id, event.connection_id] = (effect, _transaction_of(event.command))

    def succeeded(self, event: Any) -> None:
        running = self._running.pop((event.request_id, event.connection_id), None)
        recording = recorder.active()
        if running is None or recording is None:
            return
        effect, transaction = running
        with recorder.guarded("watching a MongoDB command"):
            self._report(recording, event, effect, transaction)
        if effect.reads:
            # Not a guard, under which the task's time-out would wait for the server.
            with recorder.contained("asking MongoDB for its views"):
                self._report_views(recording, effect.reads)

    def failed(self, event: Any) -> None:
        running = self._running.pop((event.request_id, event.connection_id), None)
        if running is None:
            return
        effect, transaction = running
        has_no_reply = "errtype" in event.failure
        is_lasting = event.command_name == "commitTransaction" or (effect.step and transaction is None)
        if has_no_reply and is_lasting:
            recorder.gap("a MongoDB write was cut off, and may have taken effect", "statement", "pymongo", self._scope)

    @property
    def _scope(self) -> list[str]:
        return [self._namespace]

    def _report(self, recording: Recording, event: Any, effect: commands.Effect, transaction: object) -> None:
        if effect.unfollowed:
            recording.gap(f"ran {effect.unfollowed} on MongoDB", "statement", "pymongo", self._scope)
        if effect.reads:
            goes_to_task = effect.step is None or not effect.step.reads
            recording.add(reports.Work(Step(reads=effect.reads)) if goes_to_task else reports.Consulted(effect.reads))
        if effect.step and not commands.has_done_nothing(event.command_name, effect, event.reply):
            if transaction is None:
                recording.add(reports.Work(effect.step))
            elif effect.step not in self._uncommitted.setdefault(transaction, []):
                self._uncommitted[transaction].append(effect.step)
        if event.command_name == "abortTransaction":
            self._uncommitted.pop(transaction, None)
        if event.command_name == "commitTransaction":
            for step in self._uncommitted.pop(transaction, ()):
                recording.add(reports.Work(step))

    def _report_views(self, recording: Recording, reads: set[DatasetId]) -> None:
        waiting = list(reads)
        while waiting:
            dataset = waiting.pop()
            if dataset in recording.followed_tables:
                continue
            recording.followed_tables.add(dataset)
            sources = self._views_in(recording, dataset.name.partition(".")[0]).get(dataset)
            if sources:
                recording.add(reports.Described(dataset, (), kind="VIEW"))
                recording.add(reports.Defined(dataset, "VIEW", Step(sources, {dataset}), time.time(), is_traced=False))
                waiting += sources

    def _views_in(self, recording: Recording, database: str) -> Views:
        key = f"{self._namespace}/{database}"
        if key not in recording.catalog_answers:
            recording.catalog_answers[key] = {}
            try:
                recording.catalog_answers[key] = within(SECONDS_TO_ASK, lambda: self._ask_for_views(database))
            except (TimeoutError, sys.modules["pymongo.errors"].PyMongoError):
                recording.gap("MongoDB did not tell its views", "statement", "pymongo", self._scope)
        views: Views = recording.catalog_answers[key]
        return views

    def _ask_for_views(self, database: str) -> Views:
        """On a client of our own, as the task's is in the midst of a command."""
        left_out = ("event_listeners", "auto_encryption_opts", "document_class", "minpoolsize")
        options = {key: value for key, value in self._options.items() if key.lower() not in left_out}
        views: Views = {}
        with sys.modules["pymongo"].MongoClient(*self._address, **options) as client:
            for view in client[database].list_collections(filter={"type": "view"}):
                definition = {"aggregate": view["options"]["viewOn"], "pipeline": view["options"].get("pipeline", [])}
                name = DatasetId(self._namespace, f"{database}.{view['name']}")
                views[name] = commands.effect_of(definition, self._namespace, database).reads
        return views


def _transaction_of(command: Mapping[str, Any]) -> object:
    if command.get("autocommit") is not False:
        return None
    return command["lsid"]["id"], command["txnNumber"]


@functools.cache
def _listener_class() -> type[Listener]:
    """pymongo takes only a subclass of its own."""
    return type("ContrailListener", (Listener, sys.modules["pymongo.monitoring"].CommandListener), {})


def _listening(initialise: Function) -> Function:
    """A listener for all clients would hear only which member of a replica set has answered, and that changes."""

    def initialise_with_listener(client: Any, *args: Any, **kwargs: Any) -> None:
        with recorder.guarded("watching a MongoDB client"):
            others = [each for each in kwargs.get("event_listeners") or () if not isinstance(each, Listener)]
            listener = _listeners[client] = _listener_class()(args, kwargs)
            kwargs = kwargs | {"event_listeners": [*others, listener]}
        initialise(client, *args, **kwargs)

    return initialise_with_listener


def _used(recording: Recording, call: Call) -> None:
    if _listeners.get(call.args[0]) is None:
        reason = "used a MongoDB client that was made before it could be watched"
        recording.gap(reason, "library", "pymongo", ["mongodb://"])


PROBE = Probe(
    hooks=[
        wrap("pymongo:MongoClient", _listening),
        wrap("pymongo:AsyncMongoClient", _listening, optional=True),
        observe("pymongo:MongoClient._get_topology", _used),
        observe("pymongo:AsyncMongoClient._get_topology", _used, optional=True),
        # This connects in a task of asyncio's, where no frame is pymongo's.
        observe("pymongo.pool_shared:_async_create_connection", ignore, within=callers.understood, optional=True),
    ],
    connections=["pymongo"],
    native_packages=["pymongo", "bson"],
)
