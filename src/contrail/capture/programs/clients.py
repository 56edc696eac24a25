"""Give the SQL of a database's client to the same analysis that a driver's gets."""

import re
from collections.abc import Hashable
from contextlib import ExitStack

from contrail.capture import recorder, reports
from contrail.capture.databases.watch import Watch
from contrail.capture.programs.records import SOME_NUMBER
from contrail.capture.programs.unchecked import inferred_unless
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import Step
from contrail.shell.splitting import EXPANDED, UNKNOWN_PART
from contrail.shell.tools.sql_text import SEVERAL_STATEMENTS
from contrail.shell.uses import Session, Unfollowed
from contrail.shell.verdict import Action
from contrail.sql.types import TableName

_STRING = re.compile(r"'[^']*'")
_NAMES_IN_STRINGS = re.compile(r"(?i)\b(?:COPY|ATTACH|INFILE|OUTFILE|EXECUTE|IDENTIFIER|read_\w+)\b|\bFROM\s*'")
_BEGINS = re.compile(r"(?i)(?:^|;)\s*(?:BEGIN|START\s+TRANSACTION)\b")
_CHANGES_SESSION = re.compile(r"(?i)(?:^|;)\s*(?:SET|USE|PREPARE)\b|\bTEMP|\bset_config\b")

_idle_watches: WeakMap[dict[Hashable, Watch]] = WeakMap()
"""For each recording."""


def has_several_steps(session: Session) -> bool:
    """Whether some of its work lasts even if it fails."""
    statements = [each.sql for each in session.statements]
    ends = [sql for sql in statements if re.match(r"(?i)\s*(?:COMMIT|END|ROLLBACK)\b", sql)]
    is_one_transaction = statements[:1] == ["BEGIN"] and len(ends) == 1 and statements[-1] is ends[0]
    if session.client == "psql":  # the server runs one text as one transaction
        commits = any(re.search(r"(?i)\b(?:COMMIT|CALL|DO)\b", sql) for sql in statements)
        return not is_one_transaction and (len(statements) > 1 or commits)
    return len(statements) > 1 or any(map(SEVERAL_STATEMENTS.search, statements))


def report(recording: Recording, session: Session, action: Action) -> None:
    from contrail.capture.programs import catalogs

    if any(EXPANDED in value for name, value in session.address if name not in ("-p", "--password")):
        raise Unfollowed
    statements = [_without_unknown_values(each.sql) for each in session.statements]
    if not statements and not session.dumps:
        return
    if recording.budget.is_spent():
        raise Unfollowed
    # A loop of calls asks the server once, as a driver's connection would.
    key = _key_of(session, action)
    idle = _idle_watches.get(recording)
    if idle is None:
        idle = _idle_watches[recording] = {}
    with ExitStack() as cleanup:
        with recording.budget.spending():
            watch = idle.pop(key, None) or Watch(catalogs.open_catalog(session, action, cleanup))
            if session.dumps:
                dumped = [parts for parts in catalogs.list_tables(watch.database) if session.dumps(*parts[-2:])]
                tables = (watch.database.dataset(TableName(parts)) for parts in dumped)
                recording.add(reports.Work(Step(reads=set(filter(None, tables)))))
        with recorder.resumed():
            for sql, is_checked in zip(statements, _checked(session), strict=True):
                with inferred_unless(is_checked and not catalogs.hides_failures(watch.database), recording):
                    watch.executed(sql, None, transactional=False)
            watch.rolled_back()  # as the server does with a transaction that the client leaves open
    if session.client in ("psql", "mysql") and not any(map(_CHANGES_SESSION.search, statements)):
        idle[key] = watch


def _checked(session: Session) -> list[bool]:
    """A transaction's statements stand or fall together."""
    checked = [each.is_checked for each in session.statements]
    if not all(checked) and any(_BEGINS.search(each.sql) for each in session.statements):
        return [False] * len(checked)
    return checked


def _key_of(session: Session, action: Action) -> Hashable:
    settings = [each for each in action.environment.items() if each[0].startswith(("PG", "MYSQL", "HOME"))]
    return (action.program, action.folder, *session.address, *sorted(settings))


def _without_unknown_values(sql: str) -> str:
    """What `$(date)` gave does not matter inside a string, unless that string is a name."""
    sql = re.sub(rf"(?<=[\s=<>(,]){re.escape(SOME_NUMBER)}(?![\w.])", "0", sql)
    if EXPANDED not in sql:
        return sql
    if EXPANDED in _STRING.sub("", sql) or _NAMES_IN_STRINGS.search(sql):
        raise Unfollowed
    return UNKNOWN_PART.sub("0", sql)
