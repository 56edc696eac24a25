"""Which collections a MongoDB command reads and writes. Its documents and filters are never looked at."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from contrail.model.lineage import DatasetId, Lifecycle, Step

Document = Mapping[str, Any]

_MOVE_NO_DATA = frozenset(
    """
    aborttransaction authenticate buildinfo collstats committransaction connectionstatus createindexes currentop
    datasize dbstats dropindexes endsessions explain getlasterror getnonce getparameter hello hostinfo ismaster
    killcursors listcollections listdatabases listindexes logout ping replsetgetstatus saslcontinue saslstart
    serverstatus usersinfo validate
    """.split()  # noqa: SIM905
)


@dataclass
class Effect:
    reads: set[DatasetId] = field(default_factory=set)
    step: Step[DatasetId] | None = None
    """What it writes."""
    may_fail_halfway: bool = False
    unfollowed: str | None = None
    """The command or stage whose effect is not known."""


def effect_of(command: Document, namespace: str, database: str) -> Effect:
    """
    >>> effect_of({"aggregate": "a", "pipeline": [{"$unionWith": "b"}]}, "mongodb://db", "shop").reads == {
    ...     ("mongodb://db", "shop.a"), ("mongodb://db", "shop.b")
    ... }
    True
    """
    reader = _Reader(namespace, database)
    reader.command(command)
    return reader.effect


def has_done_nothing(name: str, effect: Effect, reply: Document) -> bool:
    """The server reports success also where it has refused every document, or found nothing to drop."""
    if name == "drop":
        return "ns" not in reply and "nIndexesWas" not in reply
    return bool(reply.get("writeErrors")) and not reply.get("n") and not effect.may_fail_halfway


class _Reader:
    def __init__(self, namespace: str, database: str) -> None:
        self._namespace = namespace
        self._database = database
        self.effect = Effect()

    def command(self, command: Document) -> None:
        name = next(iter(command))
        subject = command[name]
        match name.lower():
            case "find" | "count" | "distinct":
                self._read(subject)
            case "getmore":  # its cursor may be older than the task
                if not command["collection"].startswith("$cmd"):
                    self._read(command["collection"])
            case "aggregate":
                if not command.get("explain"):
                    self._aggregate(subject, command["pipeline"])
            case "insert":
                self._write(subject)
            case "update":
                self._write(subject)
                self.effect.may_fail_halfway = any(each.get("multi") for each in command["updates"])
            case "delete":
                is_emptied = any(not each["q"] and not each["limit"] for each in command["deletes"])
                self._write(subject, "TRUNCATE" if is_emptied else None)
            case "findandmodify":
                self._read(subject)
                self._write(subject)
            case "bulkwrite":
                self.effect.step = Step(writes={DatasetId(self._namespace, each["ns"]) for each in command["nsInfo"]})
            case "create" | "collmod":
                self._write(subject, "CREATE" if name == "create" else "ALTER")
                if "viewOn" in command:
                    self._aggregate(command["viewOn"], command.get("pipeline", []))
            case "drop":
                self._write(subject, "DROP")
            case "renamecollection":
                old, new = DatasetId(self._namespace, subject), DatasetId(self._namespace, command["to"])
                self.effect.step = Step(renames={old: new})
            case other if other not in _MOVE_NO_DATA:
                self.effect.unfollowed = name

    def _aggregate(self, collection: object, pipeline: list[Document]) -> None:
        if isinstance(collection, str):
            self._read(collection)
        elif any("$changeStream" in stage for stage in pipeline):
            self.effect.unfollowed = "a change stream of several collections"
        self._stages(pipeline)
        if self.effect.step:
            self.effect.step.reads = set(self.effect.reads)

    def _stages(self, pipeline: Iterable[Document]) -> None:
        for stage in pipeline:
            for name, given in stage.items():
                self._stage(name, given)

    def _stage(self, name: str, given: Any) -> None:
        match name:
            case "$unionWith" if isinstance(given, str):
                self._read(given)
            case "$lookup" | "$graphLookup" | "$unionWith":
                if "from" in given:
                    self._read(given["from"])
                elif "coll" in given:
                    self._read(given)
                self._stages(given.get("pipeline", ()))
            case "$facet":
                for pipeline in given.values():
                    self._stages(pipeline)
            case "$rankFusion" | "$scoreFusion":
                for pipeline in given["input"]["pipelines"].values():
                    self._stages(pipeline)
            case "$out":
                self._write(given, "OVERWRITE")
            case "$merge":
                self._write(given if isinstance(given, str) else given["into"])

    def _read(self, collection: str | Document) -> None:
        self.effect.reads.add(self._named(collection))

    def _write(self, collection: str | Document, lifecycle: Lifecycle | None = None) -> None:
        target = self._named(collection)
        self.effect.step = Step(writes={target}, lifecycle={target: lifecycle} if lifecycle else {})

    def _named(self, collection: str | Document) -> DatasetId:
        if isinstance(collection, str):
            return DatasetId(self._namespace, f"{self._database}.{collection}")
        return DatasetId(self._namespace, f"{collection.get('db', self._database)}.{collection['coll']}")
