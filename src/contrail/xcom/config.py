"""The backend's settings: the stock backend's three in `[common.io]`, and its own in `[contrail]`."""

import re
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import fnmatchcase

from contrail.storage.errors import StorageError
from contrail.storage.paths import BasePath
from contrail.support.settings import setting
from contrail.xcom import compression
from contrail.xcom.errors import XComError

DEFAULT_THRESHOLD = 4096
DEFAULT_DATABASE_LIMIT = 16 * 2**20
PATH_SETTING = "[common.io] xcom_objectstorage_path"

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class XComConfig:
    path: BasePath | None = None
    threshold: int = DEFAULT_THRESHOLD
    compression: str = compression.AUTO
    earlier_paths: tuple[BasePath, ...] = ()
    database_limit: int = DEFAULT_DATABASE_LIMIT
    inline_keys: tuple[str, ...] = ()
    key_conn_id: str | None = None
    key_function: str | None = None
    expiry: tuple[tuple[str, timedelta | None], ...] = ()

    @classmethod
    def load(cls) -> "XComConfig":
        path = setting("xcom_objectstorage_path", "common.io")
        threshold = _byte_count("common.io", "xcom_objectstorage_threshold", DEFAULT_THRESHOLD)
        config = cls(
            path=_base_path(PATH_SETTING, path) if path else None,
            threshold=threshold,
            compression=_compression(setting("xcom_objectstorage_compression", "common.io")),
            earlier_paths=tuple(_base_path("[contrail] xcom_earlier_paths", p) for p in _list("xcom_earlier_paths")),
            database_limit=_byte_count("contrail", "xcom_database_limit", DEFAULT_DATABASE_LIMIT),
            inline_keys=tuple(_list("xcom_inline_keys")),
            key_conn_id=setting("xcom_key_conn_id"),
            key_function=setting("xcom_key_function"),
            expiry=tuple(map(_expiry_rule, _list("xcom_expiry"))),
        )
        if config.key_conn_id and config.key_function:
            raise XComError("Set [contrail] xcom_key_conn_id or xcom_key_function, not both")
        return config

    @property
    def paths(self) -> list[BasePath]:
        """Every base path that may be read, the current one first."""
        unique: dict[str, BasePath] = {}
        for path in filter(None, (self.path, *self.earlier_paths)):
            unique.setdefault(str(path), path)
        return list(unique.values())

    @property
    def encrypts(self) -> bool:
        return bool(self.key_conn_id or self.key_function)

    def lifetime(self, dag_id: str) -> timedelta | None:
        """How long the DAG's objects are kept, by the first rule that matches. None is for ever."""
        return next((age for pattern, age in self.expiry if fnmatchcase(dag_id, pattern)), None)


def parse_age(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,5})\s*([smhdw])|0", text.strip().lower())
    if not match:
        raise XComError(f"{text!r} is not an age: write a number and one of s, m, h, d or w, as in 30d")
    return timedelta(**{_UNITS[match[2]]: int(match[1])}) if match[1] else timedelta()


def _list(key: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[,\n]", setting(key) or "") if entry.strip()]


def _base_path(name: str, text: str) -> BasePath:
    try:
        return BasePath.parse(text)
    except StorageError as error:
        raise XComError(f"{name} {error}") from None


def _byte_count(section: str, key: str, default: int) -> int:
    text = setting(key, section)
    try:
        count = int(text or default)
    except ValueError:
        raise XComError(f"[{section}] {key} must be a whole number of bytes, not {text!r}") from None
    # Airflow writes a threshold of -1 into every airflow.cfg, so a negative number is no choice of the user's.
    return default if count < 0 else count


def _compression(text: str | None) -> str:
    name = (text or compression.AUTO).lower()
    if name not in compression.NAMES:
        choices = ", ".join(compression.NAMES)
        raise XComError(f"[common.io] xcom_objectstorage_compression must be one of {choices}, not {text!r}")
    return name


def _expiry_rule(text: str) -> tuple[str, timedelta | None]:
    pattern, _, age = (part.strip() for part in text.partition("="))
    if not pattern or not age:
        raise XComError(f"[contrail] xcom_expiry takes rules such as `etl_*=30d` or `audit=never`, not {text!r}")
    try:
        return pattern, None if age.lower() == "never" else parse_age(age)
    except XComError as error:
        raise XComError(f"[contrail] xcom_expiry: {error}") from None
