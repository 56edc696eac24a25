"""Follow one Snowflake session, and put catalog questions to it only where the task cannot tell.

- They come before a statement, so that `LAST_QUERY_ID()` after it is still that statement's.
- None comes before a statement that refers to an earlier one, and none inside a transaction. A statement that lacks an
  answer then waits, with all that follow it, for the next chance or for the session's end.
- `LAST_QUERY_ID(-2)` counts our questions too, so its number is moved past them.
"""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import contrail.sql
from contrail.capture import recorder, signals
from contrail.capture.databases import snowflake_text
from contrail.capture.databases.base import BLANKS, quoted
from contrail.capture.databases.plan_cache import MAX_CACHED_CHARACTERS, MAX_CACHED_PLANS
from contrail.capture.databases.snowflake import Ask, Rows, Snowflake
from contrail.capture.databases.snowflake_stages import Stages
from contrail.capture.databases.watch import FAILED_PROCEDURE, MAX_BACKLOG, Watch
from contrail.capture.recording import Recording
from contrail.sql.types import Statement, TableName

UNSEEN_END = "started a query whose end was not seen"

_COUNTS_ROWS = re.compile(rf"{BLANKS}(?:INSERT|UPDATE|MERGE)\b", re.IGNORECASE)
_ONLY_VALIDATES = re.compile(r"\bVALIDATION_MODE\s*=", re.IGNORECASE)
_SCANS_RESULT = re.compile(r"\bRESULT_SCAN\s*\(\s*(?:'([\w-]+)'|LAST_QUERY_ID|-?\d)", re.IGNORECASE)
_CHANGES_SCHEMAS = re.compile(r"\b(?:REPLACE|ALTER|DROP|UNDROP)\s+(?:SCHEMA|DATABASE|FUNCTION)\b", re.IGNORECASE)

Place = tuple[str | None, str | None]
"""The session's current database and schema."""


@dataclass(slots=True)
class Text:
    """What the task sends in one call."""

    sql: str
    parameters: object
    place: Place
    statements: list[Statement] = field(default_factory=list)
    """As read without a catalog."""
    is_learnt: bool = False
    waits_for_commit: bool = False
    commits: bool = False
    """Whether it ends the open transaction, where analysis does not tell."""
    rows: int | None = None


class SnowflakeWatch(Watch):
    """For one recording. Call its methods under a guard, and with its lock."""

    database: Snowflake

    def __init__(
        self, account: str, ask: Ask, outcome_of: Callable[[str], bool | None], autocommit: bool, recording: Recording
    ) -> None:
        """`outcome_of` tells whether the query with some id has succeeded, or None while it runs."""
        super().__init__(Snowflake(account, self._counted))
        self.recording = recording
        self.stages = Stages(self.database, recording)
        self.query_ids: deque[str] = deque(maxlen=MAX_BACKLOG)
        self.running: dict[str, Text] = {}
        """The asynchronous queries, by their ids."""
        self.statements_sent = 0
        self._ask = ask
        self._outcome_of = outcome_of
        self._autocommit = autocommit
        self._is_in_transaction = False
        self._questions: list[int] = []
        """How many statements the task had sent before each."""
        self._scout = contrail.sql.Session("snowflake", executed=True)
        self._outlines: dict[tuple[str, Place], list[Statement]] = {}
        self._waiting: list[Text] = []
        self._place: Place | None = None
        self._undescribed: set[TableName] = set()
        """The lasting tables and views that the session has made or changed."""

    def before(self, sql: str, parameters: object, place: Place) -> Text:
        self.recording.driver_dialects.add("snowflake")
        may_ask = not self._is_in_transaction and not snowflake_text.EARLIER_QUERY.search(sql)
        if may_ask or len(self._waiting) >= MAX_BACKLOG:
            self._take_in_waiting(may_ask)
        text = Text(snowflake_text.with_table_stage(sql), parameters, place)
        text.statements = self._outline(text)
        self._learn(text, may_ask)
        return text

    def renumber(self, number: int) -> int:
        """A query's place in the session, as the task counts and as Snowflake does. Below zero it is from the end."""
        if number < 0:
            return number - sum(sent > self.statements_sent + number for sent in self._questions)
        return number + sum(sent < number for sent in self._questions)

    def sent(self, text: Text) -> None:
        """Snowflake has accepted the text, which may still be running."""
        text.waits_for_commit = not self._autocommit
        for statement in text.statements:
            if statement.kind in ("commit", "rollback") or _is_ddl(statement):
                self._is_in_transaction = False
            elif statement.kind == "begin" or (not self._autocommit and _may_write(statement)):
                self._is_in_transaction = True
        setting = snowflake_text.AUTOCOMMIT.match(text.sql)
        if setting:
            self._autocommit = setting[1].lower() != "false"
        last_is_ddl = any(map(_is_ddl, text.statements[-1:]))
        if setting or last_is_ddl or snowflake_text.STAGE_DDL.match(text.sql):
            text.commits = True
            self._is_in_transaction = False

    def succeeded(self, text: Text, rows: object = None) -> None:
        if type(rows) is int and _COUNTS_ROWS.match(text.sql):
            text.rows = rows
        if text.is_learnt and not self._waiting:
            self._take_in(text)
        else:
            self._waiting.append(text)
            self.recording.waiting_watches.add(self)

    def refused(self, text: Text, error: BaseException) -> None:
        with recorder.resumed():
            self.failed(error, text.sql, text.parameters, atomic=len(text.statements) < 2)
            if any(statement.kind == "call" for statement in text.statements):
                self.missed(FAILED_PROCEDURE)

    def ended(self, query_id: str, has_succeeded: bool | None) -> None:
        """An asynchronous query's status has come."""
        if has_succeeded is None or query_id not in self.running:
            return
        text = self.running.pop(query_id)
        if has_succeeded:
            self.succeeded(text)
        else:
            self.refused(text, RuntimeError())

    def settle(self) -> None:
        """The session or the recording is about to end."""
        if recorder.current is not self.recording:
            return
        for query_id in list(self.running):
            self._check(query_id)
        if any(_may_write(each) or each.step.reads for text in self.running.values() for each in text.statements):
            self.recording.add(self.database.gap(UNSEEN_END, "elsewhere"))
        self.running.clear()

        may_ask = not self._is_in_transaction
        self._take_in_waiting(may_ask)
        if may_ask and self._undescribed:
            with self.database.asking():
                self._planner.define(set(), self._undescribed, self.recording)
            self._undescribed.clear()
        self.stages.finish()

    def _check(self, query_id: str) -> None:
        self.ended(query_id, self.database.asked(lambda: self._outcome_of(query_id)))

    def _counted(self, question: str) -> Rows:
        self._questions.append(self.statements_sent)
        return self._ask(question)

    def _outline(self, text: Text) -> list[Statement]:
        key = (text.sql, text.place)
        if key in self._outlines:
            return self._outlines[key]
        with signals.interruptible():
            self._scout.read(_use(text.place))
            statements = self._scout.read(text.sql)
        changes_names = any(_is_ddl(statement) or statement.kind == "set" for statement in statements)
        if changes_names or len(self._outlines) >= MAX_CACHED_PLANS:
            self._outlines.clear()
        elif len(text.sql) <= MAX_CACHED_CHARACTERS:
            self._outlines[key] = statements
        return statements

    def _learn(self, text: Text, may_ask: bool) -> None:
        self._move_to(text.place)
        with self.database.asking(may_ask):
            text.is_learnt = self.database.learn(text.statements)

    def _move_to(self, place: Place) -> None:
        """The server's word counts, since a procedure or a CREATE SCHEMA also changes the current schema."""
        if place == self._place:
            return
        self._place = self.database.defaults = place
        self.forget()
        if use := _use(place):
            self._planner.analyse(use, self.recording)

    def _take_in_waiting(self, may_ask: bool) -> None:
        waiting, self._waiting = self._waiting, []
        for text in waiting:
            self._learn(text, may_ask)
            self._take_in(text)

    def _take_in(self, text: Text) -> None:
        self._move_to(text.place)
        self.stages.ran(text.sql, text.statements)
        if self._moves_no_data(text):
            return
        made = {table for statement in text.statements for table in _new_or_altered(statement)}
        gone = {table for statement in text.statements for table in _dropped_or_renamed(statement)}
        # `CREATE OR REPLACE TABLE t AS SELECT * FROM t` needs the columns that t had.
        remade = {table for each in text.statements for table in each.defines & each.step.reads}
        self.database.changed(made - remade)
        self.database.ddl_commits = any(map(_is_ddl, text.statements))
        with recorder.resumed():
            self.executed(text.sql, text.rows, text.waits_for_commit, text.parameters)
            if text.commits:
                self.committed()

        self.database.changed(remade | gone)
        if self.database.ddl_commits and _CHANGES_SCHEMAS.search(text.sql):
            self.database.answers().tables.clear()
            self.database.answers().others.clear()
            self.forget()
        if any(statement.kind == "set" for statement in text.statements):
            self._place = None
        for statement in text.statements:
            self._undescribed -= _dropped_or_renamed(statement)
            renamed_to = {table for table in statement.step.renames.values() if isinstance(table, TableName)}
            self._undescribed |= (_new_or_altered(statement) | renamed_to) - statement.step.temporary

    def _moves_no_data(self, text: Text) -> bool:
        if snowflake_text.COPY.match(text.sql):
            return bool(_ONLY_VALIDATES.search(text.sql))
        if any(statement.step.reads or statement.step.writes for statement in text.statements):
            return False
        # What an earlier query of this session has read is known already.
        scanned = _SCANS_RESULT.search(text.sql)
        return bool(scanned and len(text.statements) == 1 and (scanned[1] is None or scanned[1] in self.query_ids))


def _use(place: Place) -> str:
    database, schema = place
    if database and schema:
        return f"USE SCHEMA {quoted(database)}.{quoted(schema)}"
    return f"USE DATABASE {quoted(database)}" if database else ""


def _is_ddl(statement: Statement) -> bool:
    """Which commits the open transaction. TRUNCATE and INSERT OVERWRITE do not."""
    return statement.kind == "ddl" or bool(statement.defines)


def _may_write(statement: Statement) -> bool:
    return statement.kind in ("call", "unknown") or bool(statement.step.writes)


def _new_or_altered(statement: Statement) -> set[TableName]:
    return statement.defines | {change.table for change in statement.column_changes}


def _dropped_or_renamed(statement: Statement) -> set[TableName]:
    step = statement.step
    dropped = [node for node, change in step.lifecycle.items() if change == "DROP"]
    return {node for node in (*dropped, *step.renames, *step.renames.values()) if isinstance(node, TableName)}
