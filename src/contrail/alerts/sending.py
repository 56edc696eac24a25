"""Hand the waiting messages to their receivers, with no transaction open meanwhile."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict

from contrail.alerts import wording
from contrail.answers.nodes import Nodes
from contrail.answers.questions.incidents.answer import describe, public_id
from contrail.model import receiver_urls, times
from contrail.model.times import DAY, MINUTE, SECOND
from contrail.store import Store, alerting
from contrail.store.read import alerts, incidents
from contrail.store.read.alerts import Message
from contrail.support.errors import ContrailError

GIVEN_UP_AFTER = 7 * DAY
"""Counted from when its incident cleared."""

_CLAIM = 3 * MINUTE
"""If its sender has died, a message is sent again after this long."""
_FIRST_PAUSE = 10 * SECOND
_LONGEST_PAUSE = 5 * MINUTE
_ATTEMPTS_PER_TURN = 3
_RECEIVERS_AT_ONCE = 8


class Failure(TypedDict):
    """`to` has no more of the receiver's URL than its scheme and host."""

    to: str
    error: str


def send_waiting(store: Store, *, unattended: bool) -> tuple[int, list[Failure]]:
    """Return how many were sent. A receiver that is down or slow holds up no other."""
    with store.read() as db:
        waiting = alerts.unsent(db)
        receivers = alerts.receivers(db) if waiting else []
    urls = {receiver.id: receiver.to for receiver in receivers}
    by_receiver = defaultdict(list)
    for message in waiting:
        by_receiver[message.receiver_id].append(message)
    queues = {key: _Queue(store, urls.get(key), messages, unattended) for key, messages in by_receiver.items()}
    with ThreadPoolExecutor(_RECEIVERS_AT_ONCE, "contrail-alerts") as pool:
        list(pool.map(_Queue.send, queues.values()))
    names = alerts.shown_names(receivers)
    failures: list[Failure] = [{"to": names[key], "error": each.error} for key, each in queues.items() if each.error]
    return sum(each.sent for each in queues.values()), failures


class _Queue:
    """The messages that wait for one receiver. Without a URL, it has left the catalog file."""

    def __init__(self, store: Store, url: str | None, messages: list[Message], unattended: bool) -> None:
        self.url = url
        self.sent = 0
        self.error: str | None = None
        self._store = store
        self._messages = messages
        self._unattended = unattended

    def send(self) -> None:
        if self.url is None:
            self._drop(self._messages)
            return
        if self._unattended and any(message.retry_at > times.now() for message in self._messages):
            return
        with self._store.read() as db:
            records = incidents.by_id(db, {message.incident_id for message in self._messages})

        attempts: Counter[int] = Counter()
        for message in self._messages:
            attempts[message.incident_id] += message.attempts

        def order(message: Message) -> tuple[int, int, int, bool]:
            """The oldest incident first. One whose text may be what the receiver refuses must not block the others."""
            key = message.incident_id
            since = records[key].since if key in records else 0
            return attempts[key] // _ATTEMPTS_PER_TURN, since, key, message.kind == "cleared"

        for message in sorted(self._messages, key=order):
            if message.not_before <= times.now() and not self._send_one(self.url, message):
                return

    def _send_one(self, url: str, message: Message) -> bool:
        """False if the receiver did not take it."""
        text = self._text(message)
        if text is None:
            self._drop([message])
            return True
        claimed = self._claim(message)
        if claimed is None:
            return True
        try:
            _notify(url, message, text)
        except ContrailError as error:
            self.error = str(error)
            pause = min(_FIRST_PAUSE * 2 ** min(claimed.attempts, 10), _LONGEST_PAUSE)
            outcome = claimed._replace(attempts=claimed.attempts + 1, retry_at=times.now() + pause, error=self.error)
        else:
            self.sent += 1
            outcome = claimed._replace(is_sent=True, error=None)
        with self._store.write() as db:
            alerting.save_messages(db, [outcome], replace=True)
        return outcome.is_sent

    def _text(self, message: Message) -> wording.Text | None:
        """None where its cause has been hidden or purged since, or it is too old to matter."""
        with self._store.read() as db:
            record = incidents.by_id(db, [message.incident_id]).get(message.incident_id)
            if record is None or record.cleared_at < times.now() - GIVEN_UP_AFTER:
                return None
            nodes = Nodes(db).load_either(record.cause.mentions)
            if not nodes.has_all(record.cause.mentions):
                return None
            (incident,) = describe(nodes, [record], times.now(), most=None)
        if message.kind == "cleared":
            return wording.cleared(incident)
        return wording.opened(incident, is_flapping=record.is_flapping)

    def _claim(self, message: Message) -> Message | None:
        """The message as it stands now, unless another process has it, or its turn has not come."""
        with self._store.write() as db:
            all_messages = alerts.messages_of(db, [message.incident_id])
            own = {each.kind: each for each in all_messages if each.receiver_id == message.receiver_id}
            current = own.get(message.kind)
            now = times.now()
            if current is None or current.is_sent or max(current.claimed_until, current.not_before) > now:
                return None
            if message.kind == "cleared" and not ("opened" in own and own["opened"].is_sent):
                return None
            alerting.save_messages(db, [current._replace(claimed_until=now + _CLAIM)], replace=True)
        return current._replace(claimed_until=0)

    def _drop(self, messages: list[Message]) -> None:
        with self._store.write() as db:
            alerting.drop_messages(db, messages)


def _notify(url: str, message: Message, text: wording.Text) -> None:
    """An error never quotes Apprise, whose words may hold the URL or the receiver's reply."""
    import apprise

    service = receiver_urls.service(url)
    if hasattr(service, "dedup") and hasattr(service, "integration_key"):
        # PagerDuty resolves its own incident when ours clears.
        service.action = "map"
        service.dedup = f"contrail-{public_id(message.incident_id)}"
    kind = apprise.NotifyType.SUCCESS if message.kind == "cleared" else apprise.NotifyType.FAILURE
    statuses = receiver_urls.watch_refusals()
    try:
        if apprise.Apprise(service).notify(_fitted(text, service), text.title, kind, apprise.NotifyFormat.TEXT):
            return
    except Exception as error:
        raise ContrailError(f"Apprise failed with {type(error).__name__}") from None
    if statuses:
        raise ContrailError(f"it answered HTTP {statuses[-1]}")
    raise ContrailError("it cannot be reached, or refuses the message")


def _fitted(text: wording.Text, service: Any) -> str:
    """Whole lines, with room for the title and for escapes. A longer text would be refused, or sent in parts."""
    room = max(int(service.body_maxlen * 0.9) - len(text.title), 80)
    if len(text.body) <= room:
        return text.body
    return text.body[:room].rpartition("\n")[0] or text.body[:room]
