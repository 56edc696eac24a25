"""The files of a repository, at the base revision and in the working tree."""

import functools
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from contrail.support.errors import ContrailError

_CODE = (":(icase)*.py", ":(icase)*.sql", ":(icase)*.hql")
_SHALLOW = "In CI, fetch it with its history, as `fetch-depth: 0` does."


class Repository:
    def __init__(self, folder: Path, base: str) -> None:
        """The base is where this branch left `base`, so that what others have merged since is no change."""
        self.root = folder
        self.root = Path(os.fsdecode(self._git("rev-parse", "--show-toplevel")).removesuffix("\n"))
        unknown = f"{base!r} is not a revision of this repository. {_SHALLOW}"
        commit = self._git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}", failure=unknown)
        unrelated = f"HEAD and {base!r} have no commit in common. {_SHALLOW}"
        self.base = self._git("merge-base", commit.decode().strip(), "HEAD", failure=unrelated).decode().strip()
        self.read_base = functools.cache(self._read_base)

    def changed(self) -> set[Path]:
        """With files that are not committed or not yet added."""
        tracked = self._git("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", self.base, "--")
        return self._paths(tracked + self._git("ls-files", "--others", "--exclude-standard", "-z"))

    def files(self) -> tuple[set[Path], set[Path]]:
        """At the base and now."""
        listed = self._paths(self._git("ls-files", "--cached", "--others", "--exclude-standard", "-z"))
        return set(self._blobs), set(filter(os.path.isfile, listed))

    def mentioning(self, words: Iterable[str]) -> set[Path]:
        """The Python and SQL files that hold any of these words, now or at the base."""
        patterns = b"\n".join(os.fsencode(word) for word in words if word and "\n" not in word)
        if not patterns:
            return set()
        grep = ("grep", "--files-with-matches", "--no-color", "-z", "-i", "-w", "-F", "-f", "-")
        now = self._git(*grep, "--untracked", "--", *_CODE, given=patterns)
        then = self._git(*grep, self.base, "--", *_CODE, given=patterns)
        return self._paths(now + then.replace(f"{self.base}:".encode(), b""))

    def _read_base(self, path: Path) -> bytes | None:
        blob = self._blobs.get(path)
        if blob is None:
            return None
        return self._git("cat-file", "blob", blob)

    @functools.cached_property
    def _blobs(self) -> dict[Path, str]:
        """The id of each file at the base."""
        blobs = {}
        for entry in self._git("ls-tree", "-r", "-z", self.base).split(b"\0"):
            if entry.startswith(b"100"):  # The mode of a plain file, and not of a link or a submodule.
                about, name = entry.split(b"\t", 1)
                _mode, _type, blob = about.split()
                blobs[self.root / os.fsdecode(name)] = blob.decode()
        return blobs

    def _paths(self, listing: bytes) -> set[Path]:
        return {self.root / os.fsdecode(name) for name in listing.split(b"\0") if name}

    def _git(self, *arguments: str, given: bytes = b"", failure: str | None = None) -> bytes:
        try:
            result = subprocess.run(["git", *arguments], cwd=self.root, input=given, capture_output=True)
        except FileNotFoundError:
            raise ContrailError("`contrail check` needs git, which is not on the PATH.") from None
        found_nothing = arguments[0] == "grep" and result.returncode == 1
        if result.returncode and not found_nothing:
            raise ContrailError(failure or f"git says: {result.stderr.decode(errors='replace').strip()}")
        return result.stdout
