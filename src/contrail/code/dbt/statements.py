"""The SQL that dbt puts around a node's query, as far as it bears on lineage."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

from contrail.code.dbt.project import listed, mapping
from contrail.sql import Statement

_SNAPSHOT_COLUMNS: Final = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


def building(table: str, kind: str, config: Mapping[str, Any], query: str) -> str:
    """The query begins on the first line, so that no line moves."""
    query = query.rstrip().removesuffix(";")
    if kind == "snapshot":
        query = f"SELECT *, {', '.join(_snapshot_items(config))} FROM ({query}\n) AS dbt_snapshot"
    return f"CREATE TABLE {table} AS {query}"


def has_query(statement: Statement) -> bool:
    """Text that is no query at all reads as the options of a table, with no complaint."""
    return statement.kind == "data" or bool(statement.step.reads or statement.written_columns or statement.unresolved)


def _snapshot_items(config: Mapping[str, Any]) -> Iterator[str]:
    renamed = mapping(config.get("snapshot_meta_column_names"))
    updated_at = config.get("updated_at") or "CURRENT_TIMESTAMP"
    key = " || ".join(f"({part})" for part in (*listed(config.get("unique_key")), updated_at))
    values = (f"md5({key})", updated_at, updated_at, f"coalesce(nullif({updated_at}, {updated_at}), NULL)")
    items = dict(zip(_SNAPSHOT_COLUMNS, values, strict=True))
    if config.get("hard_deletes") == "new_record":
        items["dbt_is_deleted"] = "FALSE"
    return (f"{value} AS {renamed.get(name) or name}" for name, value in items.items())


def hooks(config: Mapping[str, Any], when: str) -> list[str]:
    """`when` is `pre` or `post`. Each may hold Jinja."""
    given = [*listed(config.get(f"{when}-hook")), *listed(config.get(f"{when}_hook"))]
    texts = (hook.get("sql") if isinstance(hook, dict) else hook for hook in given)
    return [text for text in texts if isinstance(text, str) and text.strip()]
