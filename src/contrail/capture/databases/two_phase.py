"""Transactions that were prepared for a two-phase commit. Any connection may finish one."""

import re

from contrail.capture.databases.base import BLANKS, Database
from contrail.capture.databases.transaction import Transaction
from contrail.capture.recording import Recording

UNKNOWN_OUTCOME = "used a two-phase commit whose outcome could not be followed"

STATEMENT = re.compile(rf"{BLANKS}(?:(PREPARE)\s+TRANSACTION\s+'|(COMMIT|ROLLBACK)\s+PREPARED\b)", re.IGNORECASE)


def prepare(database: Database, transaction: Transaction, recording: Recording) -> None:
    recording.prepared_transactions.append((database, transaction))


def finish(database: Database, recording: Recording, *, commits: bool) -> None:
    """Ids are spelled differently by each driver, so a transaction is known by being the only one that is waiting."""
    waiting = recording.prepared_transactions
    own = [each for each in waiting if each[0] is database]
    candidates = own or [each for each in waiting if each[0].namespace == database.namespace]
    if len(candidates) != 1:
        recording.add(database.gap(UNKNOWN_OUTCOME))
        return
    waiting.remove(candidates[0])
    if commits:
        candidates[0][1].commit(recording)


def settle(recording: Recording) -> None:
    """Another process may commit what is still waiting, so it counts as written."""
    while recording.prepared_transactions:
        database, transaction = recording.prepared_transactions.pop()
        transaction.commit(recording)
        recording.add(database.gap(UNKNOWN_OUTCOME))
