"""Find a project's warehouse in profiles.yml, as dbt does. Only its address is read, and never a password."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from contrail.code.dbt.project import PROJECT_FILE, mapping
from contrail.code.dbt.settings import filled, parse_yaml
from contrail.support.errors import ContrailError
from contrail.support.text_files import read_text

_FILE: Final = "profiles.yml"
_INSTEAD: Final = "Or name the warehouse with --warehouse or --conn-id."
_OTHER_NAMES: Final = {
    "host": ("server", "account"),
    "database": ("dbname", "project", "catalog"),
    "schema": ("dataset",),
}


def dbt_variable(name: str) -> str | None:
    """One of dbt's environment variables, under either of its names."""
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


class Output:
    """One target of a profile. A field is filled in when it is asked for, so a password's variable need not be set."""

    def __init__(self, name: str, fields: Mapping[str, Any], file: Path) -> None:
        self.name = name
        self._fields = fields
        self._file = file

    def get(self, key: str) -> str | None:
        given = (self._fields.get(name) for name in (key, *_OTHER_NAMES.get(key, ())))
        return self.text(next(filter(None, given), None), key)

    def text(self, value: object, key: str) -> str | None:
        if isinstance(value, dict | list):
            raise ContrailError(f"`{key}` in {self._file} must be one value")
        return str(filled(value, os.environ, f"`{key}` in {self._file}") or "") or None

    def attached(self) -> list[dict[str, Any]]:
        """DuckDB's further databases."""
        entries = self._fields.get("attach")
        return list(map(mapping, entries)) if isinstance(entries, list) else []

    def as_target(self) -> dict[str, str]:
        """What models may ask of `target`."""
        known = {"name": self.name, "target_name": self.name}
        for key in ("database", "schema"):
            with contextlib.suppress(ContrailError):  # The manifest has every table's name without it.
                if value := self.get(key):
                    known |= dict.fromkeys((key, *_OTHER_NAMES[key]), value)
        return known


def find_output(
    folder: Path, settings: Mapping[str, Any], profiles_dir: Path | None, profile: str | None, target: str | None
) -> Output:
    file = _find_file(folder, profiles_dir)
    profiles = parse_yaml(read_text(file), str(file))
    profile = profile or dbt_variable("PROFILE") or filled(settings.get("profile"), os.environ, "the project's profile")
    if not profile:
        raise ContrailError(f"{PROJECT_FILE} names no profile: pass --profile. {_INSTEAD}")
    chosen = mapping(profiles.get(str(profile)))
    if not chosen:
        raise ContrailError(f"{file} has no profile {profile!r}. {_INSTEAD}")
    target = target or dbt_variable("TARGET")
    target = str(target or filled(chosen.get("target", "default"), os.environ, f"`target` in {file}"))
    outputs = {str(name): fields for name, fields in mapping(chosen.get("outputs")).items()}
    if not mapping(outputs.get(target)):
        raise ContrailError(f"the profile {profile!r} has no target {target!r}. It has: {', '.join(outputs) or 'none'}")
    return Output(target, outputs[target], file)


def _find_file(folder: Path, profiles_dir: Path | None) -> Path:
    """dbt looks in the folder that it runs in, which is taken to be the project's, or else this command's."""
    named = profiles_dir or dbt_variable("PROFILES_DIR")
    folders = [Path(named).expanduser()] if named else [folder, Path.cwd(), Path.home() / ".dbt"]
    for each in folders:
        if (each / _FILE).is_file():
            return each / _FILE
    places = ", ".join(map(str, dict.fromkeys(folders)))
    raise ContrailError(f"there is no {_FILE} in {places}: pass --profiles-dir. {_INSTEAD}")
