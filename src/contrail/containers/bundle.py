"""The files that a container gets. They are pure Python, so they suit any image and any processor."""

import functools
import importlib.util
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from contrail.containers.terms import TERMS_FILE, Terms

_HERE = Path(__file__).parent
_OWN_PACKAGES = ("capture", "containers", "delivery", "model", "privacy", "shell", "sql", "support")
_SOURCE_BYTES_PER_ARCHIVE = 2 * 2**20
"""Compressed, that fits well into a ConfigMap, which holds 1 MiB."""


def start_files(terms: Terms) -> dict[str, str]:
    return {"sitecustomize.py": (_HERE / "boot.py").read_text(), TERMS_FILE: terms.as_text()}


@functools.cache
def libraries() -> dict[str, bytes]:
    spec = importlib.util.find_spec("sqlglot")
    assert spec and spec.origin
    sqlglot = Path(spec.origin).parent
    own = _HERE.parent
    own_files = [own / "__init__.py", *(file for name in _OWN_PACKAGES for file in (own / name).rglob("*.py"))]
    return dict([*_archives(own, sorted(own_files)), *_archives(sqlglot, sorted(sqlglot.rglob("*.py")))])


def _archives(package: Path, files: list[Path]) -> Iterator[tuple[str, bytes]]:
    """Without the files' times, so that every worker makes the same bytes."""
    count = 1 + sum(file.stat().st_size for file in files) // _SOURCE_BYTES_PER_ARCHIVE
    for number in range(count):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for file in files[number::count]:
                entry = zipfile.ZipInfo(str(file.relative_to(package.parent)))
                archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
        yield f"{package.name}-{number}.zip", content.getvalue()
