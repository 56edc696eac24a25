"""Give the SQL of a database's client to the same analysis that a driver's gets."""

import re
from contextlib import ExitStack

from contrail.capture import recorder, reports
from contrail.capture.recording import Recording
from contrail.model.lineage import Step
from contrail.shell.splitting import EXPANDED, UNKNOWN_PART
from contrail.shell.uses import Session, Unfollowed
from contrail.shell.verdict import Action
from contrail.sql.types import TableName

_STRING = re.compile(r"'[^']*'")
_NAMES_IN_STRINGS = re.compile(r"(?i)\b(?:COPY|ATTACH|INFILE|OUTFILE|EXECUTE|IDENTIFIER|read_\w+)\b|\bFROM\s*'")
_SEVERAL_STATEMENTS = re.compile(r";\s*\w")


def has_several_steps(session: Session) -> bool:
    """Whether some of its work lasts even if it fails."""
    statements = session.statements
    ends = [sql for sql in statements if re.match(r"(?i)\s*(?:COMMIT|END|ROLLBACK)\b", sql)]
    is_one_transaction = statements[:1] == ["BEGIN"] and len(ends) == 1 and statements[-1] is ends[0]
    if session.client == "psql":  # the server runs one text as one transaction
        commits = any(re.search(r"(?i)\b(?:COMMIT|CALL|DO)\b", sql) for sql in statements)
        return not is_one_transaction and (len(statements) > 1 or commits)
    return len(statements) > 1 or any(map(_SEVERAL_STATEMENTS.search, statements))


def report(recording: Recording, session: Session, action: Action) -> None:
    # These are loaded only for a task that runs a client.
    from contrail.capture.databases.watch import Watch
    from contrail.capture.probes.processes import catalogs

    if any(EXPANDED in value for name, value in session.address if name not in ("-p", "--password")):
        raise Unfollowed
    statements = [_without_unknown_values(sql) for sql in session.statements]
    if not statements and not session.dumps:
        return
    with ExitStack() as cleanup:
        database = catalogs.open_catalog(session, action, cleanup)
        if session.dumps:
            dumped = [TableName(parts) for parts in catalogs.list_tables(database) if session.dumps(*parts[-2:])]
            recording.add(reports.Work(Step(reads=set(filter(None, map(database.dataset, dumped))))))
        watch = Watch(database)
        with recorder.resumed():
            for sql in statements:
                watch.executed(sql, None, transactional=False)


def _without_unknown_values(sql: str) -> str:
    """What `$(date)` gave does not matter inside a string, unless that string is a name."""
    if EXPANDED not in sql:
        return sql
    if EXPANDED in _STRING.sub("", sql) or _NAMES_IN_STRINGS.search(sql):
        raise Unfollowed
    return UNKNOWN_PART.sub("0", sql)
