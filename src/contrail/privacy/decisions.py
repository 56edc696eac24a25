"""Remember how earlier tasks sent a label or a path, so that a dataset's reader names it as its writer did.

Only the writer can know that a header or a file's name was made from data. Each decision is one line: the hash of what
was judged, and what was sent in its place. Lines are appended to a fixed number of files, each of bounded size.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from contrail.support import settings

MAX_FILE_BYTES = 1_000_000
AS_IT_IS = ""
"""The decision to send a text unchanged."""


class Decisions:
    """A `subject` is what the texts belong to, such as a dataset or a folder."""

    def __init__(self) -> None:
        self._files: dict[str, Path] = {}
        self._loaded: dict[Path, dict[str, str]] = {}

    def recall(self, subject: str, text: str) -> str | None:
        lines = self._lines(self._file_of(subject))
        found = lines.get(_digest(subject, text)) if lines else None
        if found is None:
            return None
        with suppress(ValueError):  # a full disk may have cut the line short
            return str(json.loads(found))
        return None

    def remember(self, subject: str, sent: Mapping[str, str]) -> None:
        path = self._file_of(subject)
        known = self._lines(path)
        lines = {_digest(subject, text): json.dumps(replacement) for text, replacement in sent.items()}
        news = {digest: line for digest, line in lines.items() if known.get(digest) != line}
        if not news:
            return
        known.update(news)
        with suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with path.open("ab", buffering=0) as file:
                file.write("".join(f"\n{digest} {line}" for digest, line in news.items()).encode())
                size = file.tell()
            if size > MAX_FILE_BYTES:
                _drop_older_half(path)

    def _file_of(self, subject: str) -> Path:
        if subject not in self._files:
            self._files[subject] = self._folder / _digest(subject, "")[:2]
        return self._files[subject]

    @cached_property
    def _folder(self) -> Path:
        return settings.airflow_home() / "contrail" / "names"

    def _lines(self, path: Path) -> dict[str, str]:
        if path not in self._loaded:
            self._loaded[path] = {}
            with suppress(OSError):
                for line in path.read_text(errors="replace").split("\n"):
                    digest, _, replacement = line.partition(" ")
                    self._loaded[path][digest] = replacement
        return self._loaded[path]


def _digest(subject: str, text: str) -> str:
    return hashlib.blake2b(f"{subject}\0{text}".encode(errors="replace"), digest_size=10).hexdigest()


def _drop_older_half(path: Path) -> None:
    shorter = path.with_suffix(f".{os.getpid()}")
    newer_half = path.read_bytes()[-MAX_FILE_BYTES // 2 :]
    shorter.write_bytes(newer_half.partition(b"\n")[2])
    shorter.replace(path)
