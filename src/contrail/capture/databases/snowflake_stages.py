"""Follow the files that one session moves through Snowflake's internal stages."""

import glob
import os
import re
from collections import defaultdict
from contextlib import suppress

from contrail.capture import reports
from contrail.capture.databases import snowflake_text
from contrail.capture.databases.snowflake import Snowflake, file_at
from contrail.capture.databases.warehouse import Name
from contrail.capture.recording import Recording
from contrail.model.lineage import DatasetId, FileId, Step
from contrail.sql.types import FileRef, Statement

_PURGE = re.compile(r"\bPURGE\s*=\s*TRUE\b", re.IGNORECASE)
_URL = re.compile(r"\bURL\s*=\s*'([^']*)'", re.IGNORECASE)

Listing = set[tuple[str, int]]
"""The files of a folder, each with its time of change."""


class Stages:
    def __init__(self, database: Snowflake, recording: Recording) -> None:
        self._database = database
        self._recording = recording
        self._paths_left: defaultdict[Name, set[str]] = defaultdict(set)
        """Where the session has put files that are still there, in each stage that it has written."""

    def put(self, url: str | None, location: str) -> None:
        """Without a URL, the program gave the content."""
        pattern = file_at(url) if url else None
        paths = (glob.glob(pattern.name) or [pattern.name]) if pattern else []
        files: set[DatasetId] = {FileId("file", path) for path in paths}
        name, path = self._database.stage_of(location)
        self._paths_left[name].add(path)
        self._recording.add(reports.Work(Step(reads=files, writes={self._database.internal_stage(name)})))

    def got(self, location: str, new_files: Listing) -> None:
        stage = self._database.internal_stage(self._database.stage_of(location)[0])
        files: set[DatasetId] = {FileId("file", path) for path, _ in new_files}
        self._recording.add(reports.Work(Step(reads={stage}, writes=files)))

    def ran(self, sql: str, statements: list[Statement]) -> None:
        if ddl := snowflake_text.STAGE_DDL.match(sql):
            self._changed(ddl, sql)
        if remove := snowflake_text.REMOVE.match(sql):
            self._emptied(snowflake_text.unquoted(remove[1]))
        for statement in statements:
            for node in statement.step.writes:
                if isinstance(node, FileRef) and node.location.startswith("@"):
                    name, path = self._database.stage_of(node.location)
                    self._paths_left[name].add(path)
            for node in statement.step.reads:
                # A table's stage can feed only that table, so what was loaded from there goes nowhere else.
                if isinstance(node, FileRef) and statement.step.writes and ("%" in node.location or _PURGE.search(sql)):
                    self._emptied(node.location)

    def finish(self) -> None:
        """Lineage passes through a stage that keeps nothing of what the session put there."""
        for name, paths in self._paths_left.items():
            if not paths or name in self._database.temporary_stages:
                self._recording.add(reports.Removed(self._database.internal_stage(name)))
        self._paths_left.clear()

    def _changed(self, ddl: re.Match[str], sql: str) -> None:
        verb, modifiers, spelled = ddl.groups()
        name, _ = self._database.stage_of(spelled)
        self._database.answers().others.pop(("stage", name), None)
        if verb.upper() == "DROP":
            self._emptied(spelled)
        elif "TEMP" in modifiers.upper():
            url = _URL.search(sql)
            self._database.temporary_stages[name] = url[1] if url else ""

    def _emptied(self, location: str) -> None:
        name, emptied = self._database.stage_of(location)
        if name in self._paths_left:
            paths = self._paths_left[name]
            paths -= {path for path in paths if path.startswith(emptied) or emptied.startswith(path)}


def listing(url: str) -> Listing:
    """GET names only a folder, and its result is the task's to fetch."""
    folder = file_at(url if "://" in url else f"file://{url}")
    if folder:
        with suppress(OSError), os.scandir(folder.name) as entries:
            return {(entry.path, entry.stat().st_ctime_ns) for entry in entries if entry.is_file()}
    return set()
