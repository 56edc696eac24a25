"""Give a query's result to the reader that waits for it, or else let it escape."""

from contrail.capture.databases.effects import CONTROL, Plan, only_reads
from contrail.capture.databases.transaction import Entry
from contrail.capture.frames import results
from contrail.capture.recording import Recording


def hand_over(
    sql: str, plan: Plan, entries: list[Entry | None], taker: results.Taker | None, recording: Recording
) -> None:
    """Of a script's several results, nobody tells which one the program gets."""
    answered = [entry for entry in entries if entry and entry.fetched]
    queries = [each for each in plan.effects if each.result or only_reads(each)]
    fetched = answered[0].fetched if answered and len(queries) == 1 else None
    if fetched and not ((taker and taker.is_spelled_out) or results.is_spelled_out(sql)):
        fetched = answered[0].fetched = results.steered(fetched, recording)
    if taker and any(effect.kind not in CONTROL for effect in plan.effects):
        taker.offer(fetched)
    elif queries:
        results.note_unfetched(recording, fetched)
    for entry in () if taker and fetched else answered:
        if entry.fetched:
            entry.fetched.escape()
