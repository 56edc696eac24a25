"""Bring the recorded incidents up to date, and queue the messages that they call for."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from contrail.alerts import routing, turns
from contrail.alerts.turns import Turn
from contrail.answers.questions.incidents import grouping, mutes
from contrail.answers.questions.incidents.examination import examine
from contrail.answers.questions.incidents.findings import Findings
from contrail.model import times
from contrail.model.times import DAY, HOUR, MINUTE
from contrail.store import Store, alerting
from contrail.store.database.db import Db
from contrail.store.read import alerts, history, incidents
from contrail.store.read.alerts import Message
from contrail.store.read.incidents import TROUBLED, Record

NEWS_FOR = 7 * DAY
"""What last happened longer ago than this is history, and is not sent."""
FLAPPING_WITHIN = 6 * HOUR
"""An incident that opens again so soon after it cleared is flapping."""
STEADY_AFTER = 2 * HOUR
"""A flapping one must stay clear for so long before that is sent."""
KEPT_FOR = 400 * DAY

_SUBJECTS_PER_STEP = 500
_TURN_WAIT_SECONDS = 130
_LIVE_WITHIN = 15 * MINUTE
_LONGEST_CATCHING_UP = HOUR


class _Changes(NamedTuple):
    records: list[Record]
    messages: list[Message]
    withdrawn: list[Message]


def record(store: Store, *, unattended: bool) -> None:
    turn = turns.take(store, 0 if unattended else _TURN_WAIT_SECONDS)
    if turn is None:
        return
    with contextlib.suppress(turns.TurnLostError):
        try:
            if not (_is_catching_up(turn) and unattended):
                _check_due(turn)
                _record_incidents(turn)
        finally:
            if turn.state.held_until:
                with turn.write(is_last=True):
                    pass


def _is_catching_up(turn: Turn) -> bool:
    """Old events are arriving, from a backlog or a file. What seems wrong so far may be mended by the next."""
    with turn.store.read() as db:
        heard = history.last_heard(db)
    now = times.now()
    behind_since = None
    if heard and heard != turn.state.last_heard and heard < now - _LIVE_WITHIN:
        behind_since = turn.state.behind_since or now
    turn.state = turn.state._replace(last_heard=heard, behind_since=behind_since)
    return behind_since is not None and now < behind_since + _LONGEST_CATCHING_UP


def _check_due(turn: Turn) -> None:
    """Sort the subjects that changed or fell due into the troubled and the rest."""
    now = times.now()
    while True:
        with turn.store.read() as db:
            due = incidents.to_check(db, now, _SUBJECTS_PER_STEP, troubled=False)
            if not due:
                return
            found = Findings(db, now, incidents.open_records(db))
            examine(found, due)
        with turn.write() as db:
            _watch(db, found)


def _record_incidents(turn: Turn) -> None:
    now = times.now()
    with turn.store.read() as db:
        recorded = incidents.open_records(db)
        found = Findings(db, now, recorded)
        examine(found, incidents.to_check(db, TROUBLED))
        # Time in which no round was made does not turn news into history.
        news_since = (turn.state.ended_at or now) - NEWS_FOR
        changes = _changes(found, recorded, news_since)
    with turn.write(is_last=True) as db:
        _watch(db, found)
        alerting.save_incidents(db, changes.records)
        alerting.drop_messages(db, changes.withdrawn)
        alerting.save_messages(db, changes.messages)
        alerting.forget_cleared(db, now - KEPT_FOR)
        turn.state = turn.state._replace(ended_at=now)


def _watch(db: Db, found: Findings) -> None:
    alerting.watch(db, found.examined, found.next_checks | dict.fromkeys(found.troubled, TROUBLED), found.suspects)


def _changes(found: Findings, recorded: Sequence[Record], news_since: int) -> _Changes:
    db = found.db
    before = {each.id: each for each in recorded}
    current = [each if each.id in before else _opened(found, each) for each in grouping.open_incidents(found, recorded)]
    open_ids = {each.id for each in current}
    cleared = {each.id: each.as_cleared(found.at) for each in recorded if each.id not in open_ids}
    queued = alerts.messages_of(db, {*open_ids, *cleared})

    muted = mutes.of_incidents(db, current, found.at)
    news = [each for each in current if each.id not in muted and _is_news(found, each, news_since)]
    known = {message[:3] for message in queued}
    messages = [each for each in routing.openings(found.nodes, news, found.at) if each[:3] not in known]
    withdrawn = []
    for message in queued:
        if message.incident_id in cleared:
            not_before = found.at + STEADY_AFTER * cleared[message.incident_id].is_flapping
            messages.append(Message(message.incident_id, message.receiver_id, "cleared", not_before=not_before))
        elif not message.is_sent and (message.kind == "cleared" or message.incident_id in muted):
            withdrawn.append(message)
    changed = [each for each in current if each != before.get(each.id)]
    return _Changes([*changed, *cleared.values()], messages, withdrawn)


def _opened(found: Findings, new: Record) -> Record:
    """One that flaps is the same incident again, as long as nobody has been told that it cleared."""
    earlier = incidents.last_with_cause(found.db, new.cause.key, found.at - FLAPPING_WITHIN)
    if earlier and earlier.is_flapping and found.at < earlier.cleared_at + STEADY_AFTER:
        return replace(new, id=earlier.id, since=earlier.since, is_flapping=True)
    if incidents.by_id(found.db, [new.id]):
        new = replace(new, id=incidents.new_id(new.cause, salt=found.at))
    return replace(new, is_flapping=earlier is not None)


def _is_news(found: Findings, record: Record, since: int) -> bool:
    if record.cause.kind == "silence":
        return record.cause.at >= since
    # A user has asked for this dataset to be fresh, so that counts however long it has not been.
    is_live = (found.last_heard or 0) >= found.at - DAY
    if is_live and any(each.kind == "stale" for each in record.symptoms):
        return True
    return any(each.at >= since for each in record.symptoms if is_live or each is record.cause)
