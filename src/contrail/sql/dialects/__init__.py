"""The dialects. Each is a `Dialect` in a file of its own: `POSTGRES` in `postgres.py`.

To add one, write its file and add a line to `_OTHER_NAMES`. `sql/dialect.py` explains the fields. Start from a
relative if there is one:

    VERTICA = replace(POSTGRES_FAMILY, name="vertica", system_schemas=words("v_catalog v_monitor"))

Syntax that sqlglot lacks usually needs one line in the dialect's `phrases` (see `sql/text/phrases.py`), and a case in
`tests/sql/corpus/`.
"""

from importlib import import_module
from typing import Final

from contrail.sql.dialect import Dialect, words
from contrail.sql.dialects.generic import GENERIC, GRAMMAR_ONLY

__all__ = ["DIALECTS", "GENERIC", "Dialect", "find_dialect", "words"]

# Each dialect, with its other names and the relatives that are read as it is.
_OTHER_NAMES: Final = {
    "athena": "",
    "bigquery": "",
    "clickhouse": "",
    "databricks": "",
    "duckdb": "",
    "hive": "",
    "mysql": "mariadb doris starrocks singlestore",
    "oracle": "",
    "postgres": "postgresql materialize risingwave",
    "redshift": "",
    "snowflake": "",
    "spark": "spark2",
    "sqlite": "sqlite3",
    "teradata": "",
    "trino": "presto dune",
    "tsql": "mssql sqlserver fabric",
}

DIALECTS: Final[dict[str, Dialect]] = {
    **{name: getattr(import_module(f"{__name__}.{name}"), name.upper()) for name in _OTHER_NAMES},
    **GRAMMAR_ONLY,
}
_MAIN_NAMES: Final = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}


def find_dialect(name: str | None) -> Dialect:
    """The dialect of this name, or generic SQL where there is none."""
    # sqlglot's names may carry settings, as in "duckdb, version=1.2".
    key = (name or "").partition(",")[0].strip().lower()
    return DIALECTS.get(_MAIN_NAMES.get(key, key), GENERIC)
