"""What Kafka's clients share: the names of topics, and when one counts as read or written."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from contrail.capture import callers, recorder, reports
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, wrap
from contrail.capture.recording import Recording
from contrail.model.lineage import DatasetId, Step
from contrail.model.names import standard_namespace

ANY_TOPIC = ("kafka://",)


def namespace_of(servers: str | Iterable[str]) -> str:
    """
    >>> namespace_of("SASL_SSL://b:9093, a")
    'kafka://a:9092'
    """
    if isinstance(servers, str):
        servers = servers.replace(",", " ").split()
    addresses = [server.strip().rpartition("://")[2] for server in servers]
    return standard_namespace(f"kafka://{','.join(addresses) or 'localhost'}")


class Topics:
    """Those that one client has used during one recording.

    Messages are many, so each method reports only what changes a topic's state.
    """

    def __init__(self, namespace: str, recording: Recording) -> None:
        self._namespace = namespace
        self.recording = recording
        self._read: set[str] = set()
        self._not_failed: Counter[str] = Counter()
        """How many messages were sent to each topic, and are not known to have failed."""
        self.settled: set[str] = set()
        """Further messages to these tell nothing new."""
        self._in_transaction: set[str] | None = None
        self._committing: set[str] = set()

    def received(self, topic: str) -> None:
        if topic not in self._read:
            self._read.add(topic)
            self.recording.add(reports.Work(Step(reads={DatasetId(self._namespace, topic)})))

    def sent(self, topic: str) -> None:
        if topic in self.settled:
            return
        if topic not in self._not_failed and callers.unexplained(sys._getframe()) is None:
            self.settled.add(topic)  # it carries logs or lineage events
        elif self._in_transaction is not None:
            self._in_transaction.add(topic)
            self._not_failed.setdefault(topic, 0)
        else:
            self._count(topic, 1)

    def failed(self, topic: str) -> None:
        # In a transaction, a failed message leaves the producer no choice but to abort.
        if self._in_transaction is None and self._not_failed.get(topic) and topic not in self.settled:
            self._count(topic, -1)

    def delivered(self, topic: str) -> None:
        if self._in_transaction is None and self._not_failed.get(topic):
            self.settled.add(topic)

    def begin(self) -> None:
        self._in_transaction = set()

    def before_commit(self) -> None:
        """A commit that raises may still take effect."""
        for topic in (self._in_transaction or set()) - self._committing:
            self._committing.add(topic)
            self._count(topic, 1)

    def committed(self) -> None:
        self.settled |= self._committing
        self._committing = set()

    def aborted(self) -> None:
        for topic in self._committing:
            self._count(topic, -1)
        self._committing = set()
        self._in_transaction = set()

    def _count(self, topic: str, change: int) -> None:
        before = self._not_failed[topic]
        self._not_failed[topic] += change
        if 0 in (before, before + change):
            self.recording.add(reports.Sent(DatasetId(self._namespace, topic), change))


class Client:
    """A producer or a consumer, which may outlive a recording."""

    def __init__(self, servers: str | Iterable[str]) -> None:
        self._namespace = namespace_of(servers)
        self._topics: Topics | None = None

    def topics(self, recording: Recording) -> Topics:
        if self._topics is None or self._topics.recording is not recording:
            self._topics = Topics(self._namespace, recording)
        return self._topics

    def report_delivery(self, topic: str, *, has_failed: bool) -> None:
        topics = self._topics
        if topics and topics.recording is recorder.current and topic not in topics.settled:
            with recorder.guarded("watching a Kafka message"):
                if has_failed:
                    topics.failed(topic)
                else:
                    topics.delivered(topic)


Finder = Callable[[Any, Recording], Topics | None]
"""Gives the topics of one library's producer."""
Event = Callable[[Topics], None]


def tell(find: Finder, producer: Any, event: Event) -> None:
    if recording := recorder.active():
        with recorder.guarded("watching a Kafka producer"):
            if topics := find(producer, recording):
                event(topics)


def transaction_hooks(producer_class: str, find: Finder) -> Iterator[Hook]:
    """Both libraries give these methods the same names."""

    def telling(method: Function, *, before: Event | None = None, after: Event) -> Function:
        def watched(producer: Any, *args: Any, **kwargs: Any) -> Any:
            if before:
                tell(find, producer, before)
            result = method(producer, *args, **kwargs)
            tell(find, producer, after)
            return result

        return watched

    committing = partial(telling, before=Topics.before_commit, after=Topics.committed)
    # kafka-python has had transactions only since version 2.2.
    yield wrap(f"{producer_class}.begin_transaction", partial(telling, after=Topics.begin), optional=True)
    yield wrap(f"{producer_class}.commit_transaction", committing, optional=True)
    yield wrap(f"{producer_class}.abort_transaction", partial(telling, after=Topics.aborted), optional=True)


def report_deletion(library: str, recording: Recording, call: Call) -> None:
    recording.gap("deleted Kafka topics or their messages", "library", library, ANY_TOPIC)
