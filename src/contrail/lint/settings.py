"""`[tool.contrail.lint]` in pyproject.toml."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from contrail.code.dialects import DialectSettings
from contrail.lint.findings import Severity
from contrail.sql.dialects import GENERIC, find_dialect
from contrail.support.errors import ContrailError
from contrail.support.text_files import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FailOn = Literal["error", "warning", "advice", "never"]


class Settings(DialectSettings, Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    fail_on: FailOn = "error"
    ignore: list[str] = []
    exclude: list[str] = []
    per_file_ignores: dict[str, list[str]] = {}
    severity: dict[str, Severity] = {}
    spark_listener: bool = False
    containers: bool = False
    many_sources: Annotated[int, Meta(ge=1)] = 4
    several_targets: Annotated[int, Meta(ge=1)] = 2


def find_settings(*starts: Path) -> tuple[Settings, Path | None]:
    """From the nearest pyproject.toml that has the table, in or above these folders and inside their repository."""
    for start in starts:
        for folder in (start, *start.parents):
            path = folder / "pyproject.toml"
            settings = read_settings(path) if os.path.isfile(path) else None
            if settings:
                return settings, path
            if os.path.exists(folder / ".git"):
                break
    return Settings(), None


def read_settings(path: Path) -> Settings | None:
    try:
        table = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ContrailError(f"{path} is not valid TOML: {error}") from None
    for key in ("tool", "contrail", "lint"):
        if not isinstance(table, dict) or key not in table:
            return None
        table = table[key]
    try:
        settings = msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        known = ", ".join(Settings.__struct_encode_fields__)
        raise ContrailError(f"[tool.contrail.lint] in {path}: {error}. The settings are {known}.") from None
    for name in filter(None, [settings.dialect, *settings.dialects.values()]):
        if find_dialect(name) is GENERIC and name.lower() != GENERIC.name:
            raise ContrailError(f"[tool.contrail.lint] in {path}: {name!r} is not a SQL dialect that Contrail knows.")
    return settings
