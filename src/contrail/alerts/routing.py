"""Who is told of an incident: those who asked for one of its owners or datasets, or for everything."""

import fnmatch
from collections.abc import Iterator, Sequence

from contrail.answers.nodes import Nodes
from contrail.answers.questions.incidents.answer import Incident, describe
from contrail.store.read import alerts
from contrail.store.read import datasets as read_datasets
from contrail.store.read.alerts import Message, Receiver
from contrail.store.read.incidents import Record


def openings(nodes: Nodes, records: Sequence[Record], at: int) -> Iterator[Message]:
    receivers = alerts.receivers(nodes.db) if records else []
    if not receivers:
        return
    dataset_ids = {receiver: read_datasets.ids_of_names(nodes.db, receiver.datasets) for receiver in receivers}
    for record, incident in zip(records, describe(nodes, records, at, most=None), strict=True):
        interested = {each.id for each in receivers if _wants(each, dataset_ids[each], record, incident)}
        yield from (Message(record.id, key, "opened") for key in sorted(interested))


def _wants(receiver: Receiver, dataset_ids: set[int], record: Record, incident: Incident) -> bool:
    # While nothing is heard, nobody can be told of their own troubles.
    if incident["kind"] == "silence" or not (receiver.owners or receiver.datasets or receiver.patterns):
        return True
    if set(map(str.casefold, receiver.owners)).intersection(map(str.casefold, incident["owners"])):
        return True
    if not dataset_ids.isdisjoint(record.reach.datasets):
        return True
    return any(_fits(dataset["uri"], pattern) for dataset in incident["datasets"] for pattern in receiver.patterns)


def _fits(uri: str, pattern: str) -> bool:
    """As with any name, an ending will do. Only `*` is special.

    >>> _fits("postgres://db:5432/shop.mart.revenue", "MART.*"), _fits("postgres://db:5432/shop.smart.x", "mart.*")
    (True, False)
    """
    escaped = pattern.casefold().replace("[", "[[]").replace("?", "[?]")
    return any(fnmatch.fnmatchcase(uri.casefold(), start + escaped) for start in ("", "*[./]"))
