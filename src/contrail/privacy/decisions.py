"""What the writers of datasets have decided to withhold, so that their readers withhold the same.

Only a writer can know that a header or a file's name was made from data. Each decision is one line, the oldest first:

    -HASH            a dataset whose labels may be cells
    -HASH "PATH"     a path as it was sent, such as "/data/report_{value}.csv", after the hash of its namespace
    +HASH            a label or a path that was sent, and that one of the lines above would withhold
    =HASH            anything else that helps a later task, such as a header by which a copy is known again

Lines are only ever added, so two copies are merged by joining them. They are kept in a file. Inside Airflow, all but
the last kind also go to a place that its machines share, which so holds nothing until a task withholds something.
"""

import base64
import fcntl
import hashlib
import json
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

from contrail.support import settings

log = logging.getLogger("contrail")

MAX_BYTES = {"-": 500_000, "+": 250_000, "=": 500_000}
"""Past these the oldest lines go, until their writers run again. Each kind has its own room."""

Fact = Literal["sent label", "sent path", "true header", "header of cells", "written file", "read log"]


class Keeper(Protocol):
    def read(self) -> str: ...

    def add(self, text: str) -> None:
        """The text has all that was read, with the new lines."""


shared: Keeper | None = None
"""Set inside Airflow."""


class Decisions:
    """They are fetched once, at the first question."""

    def __init__(self, *, is_local: bool = False) -> None:
        """One that `is_local` makes no request, so it may be asked in the midst of a task."""
        self._keepers: list[Keeper] = [shared, _File()] if shared and not is_local else [_File()]
        self._new: list[str] = []

    @property
    def are_missing(self) -> bool:
        """Whether they could not be fetched, so that any writer may have withheld anything."""
        return self._keepers[0] not in self._kept

    def knows(self, fact: Fact, text: str) -> bool:
        digest = _hash(fact, text)
        return f"+{digest}" in self._lines or f"={digest}" in self._lines

    def note(self, fact: Fact, texts: Iterable[str]) -> None:
        """For the later tasks of this machine."""
        for text in texts:
            self._add(f"={_hash(fact, text)}")

    def share(self, fact: Fact, texts: Iterable[str]) -> None:
        """Only for texts that may be sent, since whoever reads a hash can test a guess against it."""
        for text in texts:
            self._add(f"+{_hash(fact, text)}")

    def may_hold_cells(self, dataset: str) -> bool:
        """Whether its labels may be cells."""
        return self.are_missing or f"-{_hash('dataset', dataset)}" in self._lines

    def note_cells(self, dataset: str) -> None:
        self._add(f"-{_hash('dataset', dataset)}")

    def patterns(self, namespace: str) -> list[str]:
        return self._patterns.get(f"-{_hash('namespace', namespace)}", [])

    def note_pattern(self, namespace: str, pattern: str) -> None:
        self._add(f"-{_hash('namespace', namespace)} {json.dumps(pattern)}")
        vars(self).pop("_patterns", None)

    def for_another_machine(self) -> str | None:
        """What a container must know. None where they are missing."""
        return None if self.are_missing else "\n".join(line for line in self._lines if not line.startswith("="))

    def take(self, lines: Iterable[str]) -> None:
        """Keep those that a container has made."""
        for line in lines:
            self._add(line)
        self.save()

    def save(self) -> None:
        """Each keeper also gets what only the other has, as after a request that failed."""
        new, self._new = self._new, []
        if "_kept" not in vars(self):  # nothing was asked, so no request is made
            return
        full = {kind for kind, size in _sizes(self._lines).items() if size > MAX_BYTES[kind]}
        # Where a kind is full, the keepers would only hand its oldest lines back and forth.
        wanted = [*(line for line in self._lines if line[0] not in full), *new]
        for keeper, kept in self._kept.items():
            lacking = [line for line in wanted if line not in kept]
            if keeper is shared:
                lacking = [line for line in lacking if not line.startswith("=")]
            if lacking:
                kept.update(dict.fromkeys(lacking))
                self._save_in(keeper, merged("\n".join(kept)))

    def _save_in(self, keeper: Keeper, text: str) -> None:
        try:
            keeper.add(text)
        except Exception as error:
            if keeper is self._keepers[0]:
                log.warning("Contrail could not tell later tasks which names to withhold (%s).", type(error).__name__)

    def _add(self, line: str) -> None:
        if line not in self._lines:
            self._lines[line] = None
            self._new.append(line)

    @cached_property
    def _kept(self) -> dict[Keeper, dict[str, None]]:
        """The lines of each keeper that answered."""
        kept = {}
        for keeper in self._keepers:
            try:
                kept[keeper] = dict.fromkeys(_lines_in(keeper.read()))
            except Exception as error:
                if keeper is self._keepers[0]:
                    warning = "Contrail could not learn what earlier tasks withheld (%s), and withholds more names."
                    log.warning(warning, type(error).__name__)
        return kept

    @cached_property
    def _lines(self) -> dict[str, None]:
        return {line: None for kept in self._kept.values() for line in kept}

    @cached_property
    def _patterns(self) -> dict[str, list[str]]:
        by_namespace: dict[str, list[str]] = {}
        for line in self._lines:
            namespace, _, pattern = line.partition(" ")
            if pattern:
                with suppress(ValueError):  # someone has edited it
                    by_namespace.setdefault(namespace, []).append(str(json.loads(pattern)))
        return by_namespace


def merged(*texts: str) -> str:
    """Their lines, without repeats, and without the oldest where there is no room.

    >>> merged("+a\\n-b", "-c\\n+a").split()
    ['+a', '-b', '-c']
    """
    lines = dict.fromkeys(line for text in texts for line in _lines_in(text))
    room = dict(MAX_BYTES)
    newest_first = []
    for line in reversed(lines):
        room[line[0]] -= len(line) + 1
        if room[line[0]] >= 0:
            newest_first.append(line)
    return "\n".join(reversed(newest_first))


def _lines_in(text: str) -> list[str]:
    return [line for line in text.splitlines() if line[:1] in MAX_BYTES]


def _sizes(lines: Iterable[str]) -> dict[str, int]:
    sizes = dict.fromkeys(MAX_BYTES, 0)
    for line in lines:
        sizes[line[0]] += len(line) + 1
    return sizes


def _hash(kind: str, text: str) -> str:
    digest = hashlib.blake2b(f"{kind}\0{text}".encode(errors="replace"), digest_size=6).digest()
    return base64.b64encode(digest).decode()


class _File:
    """Beside the spool and the store, and open to the same users."""

    @cached_property
    def _path(self) -> Path:
        return settings.airflow_home() / "contrail" / "withheld.v1"

    def read(self) -> str:
        try:
            return self._path.read_text(errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            return ""

    def add(self, text: str) -> None:
        folder = self._path.parent
        if os.geteuid() == 0 and _is_anothers(folder.parent):
            return  # a file that root made here would be closed to Airflow's user
        folder.mkdir(0o770, parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            unfinished = self._path.with_suffix(".tmp")
            unfinished.write_text(merged(self.read(), text))
            unfinished.chmod(0o660)
            unfinished.replace(self._path)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # also for a fork that has its descriptor
            os.close(lock)


def _is_anothers(folder: Path) -> bool:
    return folder.exists() and folder.stat().st_uid != os.geteuid()
