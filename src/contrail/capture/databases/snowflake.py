"""Snowflake's catalog, read with SHOW and DESCRIBE, which need no warehouse.

A second login may prompt for MFA, so questions go through the task's own session. `snowflake_session.py` chooses the
moments at which that changes nothing. At any other, only what was heard earlier is known.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from contrail.capture import locations, recorder
from contrail.capture.databases import views
from contrail.capture.databases.base import Table, quoted
from contrail.capture.databases.snowflake_text import NAME, name_parts, string
from contrail.capture.databases.warehouse import Name, Warehouse
from contrail.model import systems
from contrail.model.lineage import Column, DatasetId, FileId
from contrail.sql.types import FileRef, SqlNode, Statement, TableName

UNKNOWN_STAGE = "used a stage that Snowflake did not describe"

_STAGE = re.compile(rf"@({NAME})(.*)", re.DOTALL)
_AZURE_URL = re.compile(r"azure://([^./]+)[^/]*/([^/]+)(.*)", re.DOTALL)
_BUCKETS = ("s3://", "gs://", "abfss://")

Rows = list[dict[str, Any]]
Ask = Callable[[str], Rows]
"""Gives no rows for what does not exist, or may not be seen."""


class Snowflake(Warehouse):
    def __init__(self, account: str, ask: Ask) -> None:
        super().__init__(systems.SNOWFLAKE, f"snowflake://{account}", None, None)
        self._ask = ask
        self._may_ask = False
        self._lacks_an_answer = False
        self._followed: set[Table] = set()
        self.temporary_stages: dict[Name, str] = {}
        """With the URL of each, which is empty for an internal one."""

    # When questions are put

    @contextmanager
    def asking(self, may_ask: bool = True) -> Iterator[None]:
        self._may_ask = may_ask
        try:
            yield
        finally:
            self._may_ask = False

    def learn(self, statements: list[Statement]) -> bool:
        """Look up all that their analysis will need. It tells whether that is known now, or never will be."""
        self._lacks_an_answer = False
        made: set[TableName] = set()
        for statement in statements:
            step = statement.step
            for node in step.reads:
                if node not in made and node not in step.temporary:
                    self._follow(node)
            made |= statement.defines
            for node in step.writes - made - step.temporary:
                if step.lifecycle.get(node) != "DROP":
                    self._follow(node)
            for function in statement.functions:
                self.is_built_in(function)
        if self._lacks_an_answer:
            self._followed.clear()
            self.forget()
        return not self._lacks_an_answer

    def _follow(self, node: SqlNode) -> None:
        if isinstance(node, FileRef):
            self._url_of(node.location)
        if not isinstance(node, TableName) or not self.table(node) or self.tables[node] in self._followed:
            return
        table = self.tables[node]
        self._followed.add(table)
        if table.view_kind:
            for source in views.of_view(table, self).sources:
                self._follow(source)

    def _answer(self, known: dict[Any, Any], key: object, question: Callable[[], object]) -> Any:
        if key not in known and self._may_ask:
            known[key] = self.asked(question)
        self._lacks_an_answer |= key not in known
        return known.get(key)

    def changed(self, tables: Iterable[SqlNode]) -> None:
        """What was heard of these is out of date."""
        for table in tables:
            if isinstance(table, TableName):
                name = self.complete(table.parts)
                self.answers().tables.pop(name, None)
                self._made.add(name)
                self._followed.clear()
                self.forget()

    def ran(self, sql: str) -> None:
        """The session has read the text before it ran."""

    # Tables and functions

    def full_names(self, parts: Name) -> list[Name]:
        return [self.complete(parts)]

    def find_table(self, parts: Name) -> Table | None:
        name = self.complete(parts)
        if len(name) != 3:
            return None
        table: Table | None = self._answer(self.answers().tables, name, lambda: next(self.describe([name]), None))
        return table

    def describe(self, names: Sequence[Name]) -> Iterator[Table]:
        for name in names:
            listed = self._show("OBJECTS", name)
            rows = self._ask(f"DESCRIBE TABLE {_spelled(name)}") if listed else []
            if not rows:
                continue
            table = Table(name, tuple(Column(row["name"], row["type"]) for row in rows))
            if listed.get("is_dynamic") == "Y":
                yield table._replace(
                    view_kind="MATERIALIZED_VIEW", query=self._show("DYNAMIC TABLES", name).get("text")
                )
            elif "VIEW" in listed["kind"]:
                view = self._show("VIEWS", name)
                is_materialized = str(view.get("is_materialized")).lower() == "true"
                yield table._replace(
                    view_kind="MATERIALIZED_VIEW" if is_materialized else "VIEW", query=view.get("text")
                )
            else:
                yield table

    def _show(self, kind: str, name: Name) -> dict[str, Any]:
        """LIKE ignores case and takes `_` for any character, so it may give other rows too."""
        rows = self._ask(f"SHOW {kind} LIKE {string(name[-1])} IN SCHEMA {_spelled(name[:-1])}")
        return next((row for row in rows if row["name"] == name[-1]), {})

    def is_built_in(self, function: str) -> bool:
        if "." in function:
            return function.startswith("SNOWFLAKE.")
        question = f"SHOW USER FUNCTIONS LIKE {string(function)}"
        rows = self._answer(self.answers().others, (question, self.defaults), lambda: self._ask(question))
        return rows is not None and all(row["name"] != function for row in rows)

    # Stages and files

    def stage_of(self, location: str) -> tuple[Name, str]:
        """A stage's full name, and the path in it."""
        stage = _STAGE.fullmatch(location) or _STAGE.fullmatch(f"@{location}")
        if stage is None:
            return (), ""
        parts = name_parts(stage[1])
        return (parts if parts == ("~",) else self.complete(parts)), stage[2].strip("/")

    def internal_stage(self, name: Name) -> FileId:
        """One dataset for the whole stage, since a COPY may choose its files by a pattern."""
        return FileId(self.namespace, "@" + ".".join(name))

    def _url_of(self, location: str) -> str | None:
        """Empty for an internal stage, and None for an unknown one."""
        if "://" in location:
            return location
        name, path = self.stage_of(location)
        if not name:
            return None
        if name[-1].startswith(("%", "~")):
            return ""
        url = self.temporary_stages.get(name)
        if url is None:
            url = self._answer(self.answers().others, ("stage", name), lambda: self._show("STAGES", name).get("url"))
        return f"{url.rstrip('/')}/{path}" if url else url

    def file_dataset(self, location: str) -> DatasetId | None:
        url = self._url_of(location)
        if url:
            return file_at(url)
        if url is None and recorder.current:
            recorder.current.add(self.gap(UNKNOWN_STAGE, also_reaches=_BUCKETS))
        return self.internal_stage(self.stage_of(location)[0])


def account_of(connection: Any) -> str:
    """The connector cuts the region off an account's name, and keeps it in the host's."""
    host = connection.host or ""
    return str(host if ".snowflakecomputing." in host.lower() else connection.account or host)


def file_at(url: str) -> FileId | None:
    """Snowflake has its own spelling for Azure's URLs, and takes a relative path after `file://`."""
    if azure := _AZURE_URL.fullmatch(url):
        return locations.azure_blob(*azure.groups())
    if url.lower().startswith("file://"):
        return locations.local_file(os.path.expanduser(url[len("file://") :]))
    return locations.locate(re.sub(r"\As3(?:gov|china|compat)", "s3", url))


def _spelled(name: Name) -> str:
    return ".".join(map(quoted, name))
