"""List the files in a user's folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from contrail.support.errors import ContrailError

_NOT_THE_USERS = frozenset({"__pycache__", "dbt_packages", "node_modules", "site-packages"})


def files_below(top: Path) -> Iterator[Path]:
    """In a fixed order, without hidden files and installed packages."""

    def refuse(error: OSError) -> None:
        raise ContrailError(f"{error.filename} cannot be read: {error.strerror}.")

    visited = set()
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        # Links are followed, since git-sync and Kubernetes mount folders behind them.
        real = os.path.realpath(folder)
        is_virtualenv = "pyvenv.cfg" in names and folder != str(top)
        if real in visited or is_virtualenv:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_THE_USERS)
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))
