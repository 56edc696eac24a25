"""Virtual environments under .tools/, for versions that cannot share the main one."""

import hashlib
import subprocess
import sys
from pathlib import Path

from tests.support.programs import TOOLS, find_program

ROOT = Path(__file__).parents[2]

# Airflow's constraints pin what was newest when it was released, so resolving as of that day gives the same versions.
AIRFLOW_RELEASE_DAYS = {
    "2.11.0": "2025-05-20",
    "2.11.2": "2026-03-16",
    "3.1.8": "2026-03-13",
    "3.2.2": "2026-05-31",
    "3.4.0b2": "2026-10-22",
}
OLDEST_AIRFLOW = "2.11.0"


def python_with(name, packages, *, as_of=None, extras=None):
    """A Python that has these packages. With `extras` it also has this checkout, which must fit their versions."""
    folder = TOOLS / name
    python, stamp = folder / "bin" / "python", folder / "installed"
    project = b"" if extras is None else (ROOT / "pyproject.toml").read_bytes()
    wanted = hashlib.sha256(repr((packages, as_of, extras, ROOT)).encode() + project)
    if stamp.exists() and stamp.read_text() == wanted.hexdigest():
        return str(python)

    def uv(*arguments):
        command = [find_program("uv") or TOOLS / "bin" / "uv", *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    uv("venv", "--clear", "--python", sys.executable, folder)
    uv("pip", "install", "--python", python, *packages, *(["--exclude-newer", as_of] if as_of else []))
    if extras is not None:
        (folder / "pins.txt").write_text(uv("pip", "freeze", "--python", python))
        uv("pip", "install", "--python", python, "--constraint", folder / "pins.txt", "--editable", f"{ROOT}[{extras}]")
    stamp.write_text(wanted.hexdigest())
    return str(python)


def airflow_python(version, *more):
    providers = [f"apache-airflow-providers-{name}" for name in ("openlineage", "postgres")]
    packages = [f"apache-airflow=={version}", *providers, "psycopg2-binary", "asyncpg", *more]
    return python_with(f"airflow-{version}", packages, as_of=AIRFLOW_RELEASE_DAYS[version], extras="airflow")
