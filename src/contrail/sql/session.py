"""Read the statements of one connection, in order."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from typing import Final

from contrail.sql import limits
from contrail.sql.column_uses import ColumnUses
from contrail.sql.dialects import find_dialect
from contrail.sql.namespace import Body, Namespace, Parts, variable_key
from contrail.sql.reading import NO_DATASET, Reading
from contrail.sql.relations import Lineage, Relation
from contrail.sql.routines import find_routine, in_order
from contrail.sql.scope import Scope
from contrail.sql.servers import Server
from contrail.sql.statements.dispatch import read_part
from contrail.sql.statements.select import record
from contrail.sql.text.lexer import Kind, Tokens, tokenize
from contrail.sql.text.splitter import ScriptPart, split_script
from contrail.sql.types import (
    Catalog,
    Problem,
    ResultColumn,
    ResultSource,
    Statement,
    TableName,
    Unreadable,
    Unresolved,
)

_FRAMES_PER_LEVEL: Final = 40
_TOKENS_PER_CALL: Final = 10
"""Even a call of an empty body takes time."""
_SUBSTITUTION: Final = re.compile(r"\$\{(?:hivevar:|hiveconf:|var:)?([\w.]+)\}")


class Session:
    """The lineage of each statement, given what the earlier ones did to the connection.

    Nothing is passed through: a temporary table is a node like any other, listed in its step's `temporary`.

    `executed` says that each script has just run, and that the catalog is the live database. Defining a procedure
    then has no lineage, since only a call runs it.

    >>> session = Session("postgres")
    >>> _ = session.read("SET search_path TO raw")
    >>> [str(table) for table in session.read("SELECT id FROM orders")[0].step.reads]
    ['raw.orders']
    """

    def __init__(self, dialect: str | None = None, catalog: Catalog | None = None, executed: bool = False) -> None:
        self._names = Namespace(find_dialect(dialect), catalog, executed)

    def read(self, sql: str, is_too_late: Callable[[], bool] | None = None) -> list[Statement]:
        """The statements of a script. One that cannot be read has the kind "unknown", and the others are unaffected.

        Once it `is_too_late`, one such statement stands for all the rest.
        """
        if len(sql) > limits.SCRIPT_CHARACTERS:
            return [
                _unknown(1, Problem.OVER_LIMIT, f"the script is longer than {limits.SCRIPT_CHARACTERS:,} characters")
            ]
        self._names.path_is_new = False
        self._names.guarded_drops.clear()
        return Script(self._names, is_too_late).read(tokenize(sql, self._names.dialect))

    def note_uses(self) -> ColumnUses:
        """From now on, note every column that is needed. A star in a result is then no longer unresolved."""
        self._names.uses = ColumnUses()
        return self._names.uses

    def candidates(self, name: TableName) -> list[TableName]:
        """What a name may mean after the USE and SET statements so far, in the order that the database tries."""
        return [TableName(parts) for parts in self._names.candidates(name.parts)]


class Script:
    """One pass over a script, which follows calls into the code that they run."""

    def __init__(self, names: Namespace, is_too_late: Callable[[], bool] | None = None) -> None:
        self._names = names
        self._is_too_late = is_too_late
        self._statements: list[Statement] = []
        self._running: list[Body] = []
        self._uncalled: dict[tuple[str, ...], Body] = {}
        self._postponed: dict[tuple[Parts, int], Body] = {}
        self._called_tokens = 0

    def read(self, tokens: Tokens) -> list[Statement]:
        self._read_tokens(tokens, None)
        return self._finish()

    def read_one(self, part: ScriptPart, in_block: bool) -> list[Statement]:
        self._read_part(part, in_block)
        return self._finish()

    def _finish(self) -> list[Statement]:
        # A script that only defines a procedure is asking what that procedure does.
        names = self._names
        while self._uncalled:
            body = next(iter(self._uncalled.values()))
            current = names.database, names.search_path
            names.database, names.search_path = body.defined_in
            names.inlined_tokens = 0
            self._run(body, None)
            names.database, names.search_path = current
        return self._statements

    def _read_part(self, part: ScriptPart, in_block: bool, line: int | None = None) -> None:
        line = line or next((token.line for token in part.tokens if token.line), 1)
        if not self._running:
            self._names.inlined_tokens = 0
        try:
            reading = self._read_or_refuse(part, in_block, line)
        except Unreadable as error:
            self._statements.append(_unknown(line, error.kind, str(error), part.nested))
            return
        statement = reading.finish()
        if statement.step.reads and (statement.written_columns or reading.placements):
            statement.takes_values = any(each.kind is Kind.PLACEHOLDER or each.key == "VALUES" for each in part.tokens)
        reading.add_unplaced()
        self._statements.append(statement)
        for body in reading.defined:
            self._postpone(body)
        for body in reading.bodies:
            self._run(body, reading)

    def _read_or_refuse(self, part: ScriptPart, in_block: bool, line: int) -> Reading:
        """Every way to fail becomes `Unreadable`."""
        try:
            try:
                return self._attempt(part, in_block, line)
            except RecursionError:
                with _deeper_stack():
                    return self._attempt(part, in_block, line)
        except RecursionError:
            raise Unreadable("the statement is nested too deeply", Problem.OVER_LIMIT) from None
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            # sqlglot accepts much that no database would, and gives trees with parts missing.
            raise Unreadable("the statement has a form that is not understood") from error

    def _postpone(self, body: Body) -> None:
        """Keep a body for its call, where the temporary tables that it uses exist, or else for the script's end."""
        # A definition inside a procedure is met at each call, with the very same tokens.
        first_token = id(body.tokens[0]) if body.tokens else 0
        key = (*body.name, *body.triggered_by), first_token
        if key in self._postponed:
            return
        self._postponed[key] = body
        replaced = self._uncalled.get(body.name)
        if replaced:
            self._run(replaced, None)
        self._uncalled[body.name] = body._replace(defined_in=(self._names.database, self._names.search_path))

    def _read_tokens(self, tokens: Tokens, body: Body | None) -> None:
        """Read the script itself, or a body that it runs."""
        tokens = self._without_jinja_statements(tokens)
        dialect = self._names.dialect
        if body:
            for part in split_script(tokens, dialect, body.is_block, body.declaring):
                self._read_part(part._replace(nested=True), body.is_block, body.line)
            return
        for nested, run in groupby(split_script(tokens, dialect), key=lambda part: part.nested):
            with ExitStack() as block:
                # Where blocks have a DECLARE section, the variables of a block in the script end with it.
                if nested and dialect.has_declare_section:
                    block.enter_context(self._names.local_variables(()))
                for part in run:
                    if self._is_too_late and self._is_too_late():
                        reason = "the script was longer than there was time to analyse"
                        self._statements.append(_unknown(1, Problem.OVER_LIMIT, reason))
                        return
                    self._read_part(part, in_block=False)

    def _without_jinja_statements(self, tokens: Tokens) -> Tokens:
        tags = [token for token in tokens if not token.key and token.kind is Kind.TEMPLATE_TAG]
        if not tags:
            return tokens
        reason = "Jinja statements are not run, so the SQL of every branch is read"
        gap = Unresolved(tags[0].line, reason, Problem.JINJA_STATEMENT)
        self._statements.append(Statement(gap.line, unresolved=[gap]))
        return [token for token in tokens if token.kind is not Kind.TEMPLATE_TAG]

    def _attempt(self, part: ScriptPart, in_block: bool, line: int) -> Reading:
        reading = Reading(self._names, line, in_block)
        reading.statement.nested = part.nested
        reading.in_branch = part.in_branch
        if self._names.substitutions:
            part = part._replace(tokens=self._substituted(part.tokens))
        result = read_part(part, Scope(reading))
        if result:
            _describe(result, reading)
        for name, values in sorted(reading.called_functions.items()):
            reading.statement.functions.add(".".join(name))
            body = find_routine(name, reading)
            if body:
                reading.bodies.append(body._replace(arguments=in_order(body, values)))
        return reading

    def _run(self, body: Body, caller: Reading | None) -> None:
        self._uncalled.pop(body.name, None)
        is_recursive = body.name and any(body.name == running.name for running in self._running)
        if is_recursive or not self._is_within_limits(body, caller):
            return
        if body.server:
            self._run_elsewhere(body, body.server)
            return
        self._running.append(body)
        callers_trigger = self._names.triggered_by
        with ExitStack() as call:
            if body.is_block or body.arguments:
                call.enter_context(self._names.local_variables(body.parameters, body.arguments))
            variables = self._names.variables
            if body.triggered_by:
                self._bind_changed_rows(body.triggered_by)
            self._read_tokens(body.tokens, body)
        for given in body.arguments:
            if caller and given.receiver:
                caller.assign(given.receiver, variables[variable_key(given.parameter)].value)
        self._names.triggered_by = callers_trigger
        self._running.pop()

    def _run_elsewhere(self, body: Body, server: Server) -> None:
        own_names = self._names
        first = len(self._statements)
        self._names = own_names.on_server(server)
        self._names.executed = True  # What it defines is not run, here or there.
        self._run(body._replace(server=None), None)
        self._names = own_names
        for statement in self._statements[first:]:
            statement.functions.clear()  # The local routines of those names are others.
            if statement.kind == "unknown":
                statement.other_systems.add(server.system)

    def _is_within_limits(self, body: Body, caller: Reading | None) -> bool:
        """Count one more call, and report it if that is one too many."""
        self._called_tokens += len(body.tokens) + _TOKENS_PER_CALL
        if caller and len(self._running) >= limits.CALL_DEPTH:
            caller.note(Problem.OVER_LIMIT, f"calls are nested more than {limits.CALL_DEPTH} deep")
            return False
        if self._called_tokens > limits.CALLED_TOKENS:
            line = caller.statement.line if caller else 1
            reason = f"the script's calls run more than {limits.CALLED_TOKENS:,} tokens of code"
            self._statements.append(_unknown(line, Problem.OVER_LIMIT, reason))
            return False
        return True

    def _bind_changed_rows(self, table: Parts) -> None:
        reading = Reading(self._names, 0)
        for name in ("new", "old"):
            reading.assign(name, record(reading.read(reading.table(table))))
        self._names.triggered_by = table

    def _substituted(self, tokens: Tokens) -> Tokens:
        out: Tokens = []
        for token in tokens:
            text = token.text
            if "${" in text:
                text = _SUBSTITUTION.sub(lambda match: self._names.substitutions.get(match[1], match[0]), text)
            if text == token.text:
                out.append(token)
            else:
                out += tokenize(text, self._names.dialect, token.line)
        return out


def _describe(result: Relation, reading: Reading) -> None:
    reading.statement.result += [ResultColumn(item.name, _sources(item.lineage)) for item in result.fields]
    reading.statement.result_rows = _sources(result.rows)
    if reading.names.uses:
        reading.names.uses.add_result(result)
    else:
        reading.note_stars(result)


def _sources(lineage: Lineage) -> frozenset[ResultSource]:
    named = (origin for origin in lineage if origin.node != NO_DATASET)
    return frozenset(ResultSource(node, column, how.type, how.subtype, how.masking) for node, column, how in named)


def _unknown(line: int, kind: Problem, reason: str, nested: bool = False) -> Statement:
    return Statement(line, "unknown", unresolved=[Unresolved(line, reason, kind)], nested=nested)


@contextmanager
def _deeper_stack() -> Iterator[None]:
    """Room for the nesting that the limits allow. The limit is the whole process's, so it is raised only at need."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + limits.NESTING * _FRAMES_PER_LEVEL)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
