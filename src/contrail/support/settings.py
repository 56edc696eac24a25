"""Read Airflow's settings without importing Airflow, which takes seconds and writes to its home."""

import configparser
import functools
import os
from pathlib import Path

from contrail.support.errors import ContrailError


def airflow_home() -> Path:
    return _expand(os.environ.get("AIRFLOW_HOME") or "~/airflow")


def setting(key: str, section: str = "contrail") -> str | None:
    """`AIRFLOW__SECTION__KEY`, or else the entry in `airflow.cfg`. An empty value counts as unset."""
    value = os.environ.get(f"AIRFLOW__{section.replace('.', '_')}__{key}".upper())
    if value is None:
        value = _read_config(_config_path()).get(section, key, fallback="").replace("%%", "%")
    return os.path.expandvars(value.strip()) or None


def ingest_token() -> str | None:
    """A command that asks prefers `CONTRAIL_TOKEN` instead, which may have more rights."""
    return setting("token") or os.environ.get("CONTRAIL_TOKEN")


def switch(key: str, *, default: bool = False) -> bool:
    value = setting(key)
    if value is None:
        return default
    try:
        return configparser.ConfigParser.BOOLEAN_STATES[value.lower()]
    except KeyError:
        raise ContrailError(f"[contrail] {key} must be true or false, not {value!r}") from None


def number(key: str, *, default: float) -> float:
    value = setting(key)
    try:
        return default if value is None else float(value)
    except ValueError:
        raise ContrailError(f"[contrail] {key} must be a number, not {value!r}") from None


def embedded_store_url() -> str:
    """The store that this Airflow's spool drains into when no server is named."""
    return setting("store") or f"sqlite:///{airflow_home() / 'contrail' / 'contrail.db'}"


def spool_location() -> str:
    """The folder on this machine where events wait."""
    named = setting("spool")
    return str(_expand(named) if named and "://" not in named else airflow_home() / "contrail" / "spool")


def remote_spool_url() -> str | None:
    """The object store where events wait that this machine could not deliver."""
    named = setting("spool")
    return named if named and "://" in named else None


def retention_days() -> float | None:
    text = os.environ.get("CONTRAIL_RETENTION_DAYS")
    try:
        return float(text) if text else None
    except ValueError:
        raise ContrailError(f"CONTRAIL_RETENTION_DAYS must be a number, not {text!r}") from None


def _config_path() -> Path:
    named = os.environ.get("AIRFLOW_CONFIG")
    return _expand(named) if named else airflow_home() / "airflow.cfg"


@functools.cache
def _read_config(path: Path) -> configparser.ConfigParser:
    config = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        config.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        # The parser's own message quotes the line, which may hold a password.
        raise ContrailError(f"{path} is not a valid configuration file ({type(error).__name__})") from None
    return config


def _expand(path: str) -> Path:
    return Path(os.path.expandvars(path)).expanduser().absolute()
