"""Remember how earlier tasks sent a label or a path, so that a dataset's reader names it as its writer did.

Only the writer can know that a header or a file's name was made from data. Format 1 is a folder `v1` that only its
owner may open. It holds `key`, of 32 random bytes, and at most 256 files of at most 1 MB. Each line of those is one
decision: the keyed BLAKE2b hash of what was judged, a space, and what was sent in its place as a JSON string.
The last line for a hash counts.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from contrail.support import settings

FORMAT = "v1"
KEY_BYTES = 32
MAX_FILE_BYTES = 1_000_000
AS_IT_IS = ""
"""The decision to send a text unchanged."""


class Decisions:
    """A `subject` is what the texts belong to, such as a dataset or a folder."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}
        self._loaded: dict[str, dict[str, str]] = {}
        self._unsaved: dict[str, list[str]] = {}

    def recall(self, subject: str, text: str) -> str | None:
        lines = self._lines(self._file_of(subject))
        found = lines.get(self._digest(subject, text)) if lines else None
        if found is None:
            return None
        with suppress(ValueError):  # a full disk may have cut the line short
            return str(json.loads(found))
        return None

    def remember(self, subject: str, sent: Mapping[str, str]) -> None:
        """Other tasks learn of it after `save`."""
        for text, replacement in sent.items():
            file = self._file_of(subject)
            known = self._lines(file)
            digest = self._digest(subject, text)
            line = json.dumps(replacement)
            if known.get(digest) != line:
                known[digest] = line
                self._unsaved.setdefault(file, []).append(f"\n{digest} {line}")

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        for file, lines in unsaved.items():
            folder, _ = self._folder_and_key
            if folder:
                with suppress(OSError):
                    _append(folder / file, "".join(lines).encode())

    @cached_property
    def _folder_and_key(self) -> tuple[Path | None, bytes]:
        """A task with `run_as_user` may not open the folder of Airflow's user, and has one in its own home."""
        for home in (settings.airflow_home(), Path(os.path.expanduser("~/.cache"))):
            folder = home / "contrail" / "names" / FORMAT
            with suppress(OSError):
                return folder, _key_in(folder)
        return None, b""

    def _file_of(self, subject: str) -> str:
        if subject not in self._files:
            self._files[subject] = self._digest(subject, "")[:2]
        return self._files[subject]

    def _digest(self, subject: str, text: str) -> str:
        _, key = self._folder_and_key
        return hashlib.blake2b(f"{subject}\0{text}".encode(errors="replace"), digest_size=10, key=key).hexdigest()

    def _lines(self, file: str) -> dict[str, str]:
        if file not in self._loaded:
            folder, _ = self._folder_and_key
            self._loaded[file] = _read_lines(folder / file) if folder else {}
        return self._loaded[file]


def _key_in(folder: Path) -> bytes:
    key = folder / "key"
    if not key.exists():
        home = folder.parents[2]
        if home.exists() and home.stat().st_uid != os.geteuid() == 0:
            raise PermissionError("a folder that root made here would be closed to Airflow's user")
        folder.parents[1].mkdir(0o770, parents=True, exist_ok=True)  # the spool and the store are there too
        folder.parent.mkdir(0o770, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as new, suppress(FileExistsError):
            new.write(os.urandom(KEY_BYTES))
            os.link(new.name, key)  # of tasks that start together, one wins
    if folder.stat().st_uid != os.geteuid():
        raise PermissionError("the folder is another user's")
    return key.read_bytes()[:KEY_BYTES]


def _read_lines(path: Path) -> dict[str, str]:
    lines = {}
    with suppress(OSError):
        for line in path.read_text(errors="replace").split("\n"):
            digest, _, replacement = line.partition(" ")
            lines[digest] = replacement
    return lines


def _append(path: Path, lines: bytes) -> None:
    with path.open("ab", buffering=0) as file:
        file.write(lines)
        size = file.tell()
    if size > MAX_FILE_BYTES:
        shorter = path.with_suffix(f".{os.getpid()}")
        newer_half = path.read_bytes()[-MAX_FILE_BYTES // 2 :]
        shorter.write_bytes(newer_half.partition(b"\n")[2])
        shorter.replace(path)
