"""The files that a container gets. They are pure Python, so they suit any image and any processor."""

import functools
import importlib.util
import io
import zipfile
from collections.abc import Iterable
from pathlib import Path

from contrail.containers.terms import TERMS_FILE, Terms

_HERE = Path(__file__).parent
_OWN_PACKAGES = ("capture", "containers", "delivery", "model", "privacy", "shell", "sql", "support")


def start_files(terms: Terms) -> dict[str, str]:
    return {"sitecustomize.py": (_HERE / "boot.py").read_text(), TERMS_FILE: terms.as_text()}


@functools.cache
def libraries() -> dict[str, bytes]:
    """One archive for each, since a ConfigMap holds only 1 MiB."""
    own = _HERE.parent
    own_files = [own / "__init__.py", *(file for name in _OWN_PACKAGES for file in (own / name).rglob("*.py"))]
    spec = importlib.util.find_spec("sqlglot")
    assert spec and spec.origin
    sqlglot = Path(spec.origin).parent
    return {"contrail.zip": _zipped(own, own_files), "sqlglot.zip": _zipped(sqlglot, sqlglot.rglob("*.py"))}


def _zipped(package: Path, files: Iterable[Path]) -> bytes:
    """Without the files' times, so that every worker makes the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in sorted(files):
            entry = zipfile.ZipInfo(str(file.relative_to(package.parent)))
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return content.getvalue()
