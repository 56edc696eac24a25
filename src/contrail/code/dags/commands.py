"""What a shell command would do, by the verdict of `contrail.shell`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final

from contrail.code.checkout import ScriptsInCheckout
from contrail.code.dags import databases
from contrail.code.dags.operations import (
    SCRATCH,
    Copy,
    File,
    Load,
    Operation,
    Query,
    Request,
    Save,
    Server,
    Unseen,
    gap,
)
from contrail.code.module import Module
from contrail.code.unknowns import UNKNOWN_PART, unknown
from contrail.model.addresses import without_host
from contrail.shell import splitting
from contrail.shell.reader import Reader
from contrail.shell.state import State
from contrail.shell.uses import NO_FILE, Session
from contrail.shell.verdict import Action, unknown_program

_STAND_IN: Final = re.compile("\ufdd4(\\d+)\ufdd4")
_PSQL_VARIABLES: Final = {"PGHOST": "host", "PGPORT": "port", "PGDATABASE": "dbname", "PGOPTIONS": "options"}
_ADDRESS_OPTIONS: Final = {"-h": "host", "-P": "port", "-D": "database"}
_PYTHON: Final = re.compile(r"python[\d.]*")


class Command:
    """The reader gets one word for each unknown part, and its findings get those parts back."""

    def __init__(self, dag_file: Module, script: str, folder: Any, environment: Mapping[Any, Any]) -> None:
        self._parts: list[str] = []
        variables = {str(name): self._hidden(str(value)) for name, value in environment.items()}
        reader = Reader(ScriptsInCheckout(dag_file))
        reader.run(["bash", "-c", self._hidden(script)], State(self._hidden(str(folder or SCRATCH)), variables))
        self._verdict = reader.verdict
        self._folder = folder

    def operations(self, walk_script: Callable[[Any, list[Any]], bool]) -> Iterator[Operation]:
        """`walk_script` takes a Python script with its arguments, and tells whether it could be read."""
        verdict = self._verdict
        for found in verdict.gaps:
            scope = [without_host(entry) if "\ufdd4" in entry else entry for entry in found.systems]
            yield gap(found.reason.replace("ran ", "runs ", 1), "program", scope=scope)
        for action in verdict.actions:
            yield from self._reads(action)
        # A redirection comes before its command, whose output it gets.
        for action in verdict.actions:
            yield from (Save(self._file(word, action)) for word in action.use.writes if word not in NO_FILE)
        followed = sum(self._follows(words, walk_script) for words in verdict.commands)
        if followed < verdict.pythons:
            programs = {os.path.basename(words[0]) for words in verdict.commands}
            name = next((each for each in ("dbt", "dbt-ol") if each in programs), "Python")
            yield gap(f"runs {unknown_program(name).subject}, whose work was not read", "program", name)

    def _follows(self, words: list[str], walk_script: Callable[[Any, list[Any]], bool]) -> bool:
        words = [self._restored(word) for word in words]
        if _PYTHON.fullmatch(os.path.basename(words[0])):
            words = [word for word in words[1:] if word != "-u"]
        if not words or not words[0].endswith(".py"):
            return False
        return walk_script(os.path.join(self._folder or "", words[0]), words[1:])

    def _reads(self, action: Action) -> Iterator[Operation]:
        use = action.use
        yield from (Load(self._file(word, action)) for word in use.reads if word not in NO_FILE)
        for request in use.requests:
            yield Request(request.method, self._restored(request.url), request.sends_data)
        for session in use.sessions:
            server = self._server(session, action)
            yield from (Query(server, self._restored(each.sql)) for each in session.statements)
            if session.dumps:
                yield Unseen(gap("dumps the tables of a database", "program", session.client, ()), [server])
        for copy in use.copies:
            if copy.source in NO_FILE:
                yield Save(self._file(copy.target, action))
            elif copy.target in NO_FILE:
                yield Load(self._file(copy.source, action))
            else:
                target = copy.target
                if (target.endswith("/") or target == ".") and not copy.of_contents:
                    target = os.path.join(target, os.path.basename(copy.source))
                yield Copy(self._file(copy.source, action), self._file(target, action))
        for unpacking in use.unpacks:
            yield Copy(self._file(unpacking.archive, action), File(f"{self._file(unpacking.folder, action).path}/*"))
            yield gap("unpacks an archive, whose files only a run can name", "program", scope=["file"])

    def _server(self, session: Session, action: Action) -> Server:
        address = {_ADDRESS_OPTIONS.get(name, name.lstrip("-")): self._restored(each) for name, each in session.address}
        if session.client in ("sqlite3", "duckdb"):
            path = dict(session.address)["file"]
            is_file = path not in ("", ":memory:")
            return Server(session.client.rstrip("3"), url=self._file(path, action).path if is_file else ":memory:")
        if session.client == "bq":
            return Server("bigquery", None, "bigquery://", address.get("project_id"), address.get("dataset_id"))
        if session.client == "mysql":
            return databases.server_at("mysql", address)
        if session.client == "snowsql":
            return Server("snowflake")
        if "\\connect" in address or "PGSERVICE" in action.environment:
            return Server("postgres")
        if "://" in address.get("dbname", ""):
            return Server("postgres", url=address["dbname"])
        variables = action.environment
        defaults = {key: self._restored(variables[name]) for name, key in _PSQL_VARIABLES.items() if name in variables}
        return databases.server_at("postgres", defaults | address)

    def _file(self, word: str, action: Action) -> File:
        path = self._restored(word)
        if "://" in path or UNKNOWN_PART.match(path):
            return File(path)
        return File(os.path.join(self._restored(action.folder or "."), path))

    def _hidden(self, text: str) -> str:
        def stand_in(part: re.Match[str]) -> str:
            self._parts.append(part[0])
            return f"\ufdd4{len(self._parts) - 1}\ufdd4"

        return UNKNOWN_PART.sub(stand_in, text.replace("\ufdd4", ""))

    def _restored(self, word: str) -> str:
        word = splitting.UNKNOWN_PART.sub(unknown("variable", per_run=True), word)
        return _STAND_IN.sub(lambda found: self._parts[int(found[1])], word)
