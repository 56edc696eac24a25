"""Give a stated table of a SQLite or DuckDB file the name that capture gives it."""

import os
import re
from collections.abc import Collection

from contrail.capture import locations
from contrail.model import systems
from contrail.model.lineage import DatasetId, FileId

_DATABASE_SUFFIX = re.compile(r".\.(?:duckdb|ddb|db3?|sqlite3?)$", re.IGNORECASE)
_SCHEMES = ("duckdb", "sqlite")


def is_in_a_file(url: str) -> bool:
    scheme, is_url, _ = url.partition("://")
    return bool(is_url) and systems.of_client(scheme).scheme in _SCHEMES


def dataset_at(url: str, seen: Collection[DatasetId]) -> DatasetId:
    """Such a URL has no mark between the file and the table, and Airflow's Assets have no rule for it.

    >>> dataset_at("duckdb:///data/shop.duckdb/orders", [])
    DatasetId(namespace='duckdb:///data/shop.duckdb', name='shop.main.orders')
    """
    scheme, _, path = url.partition("?")[0].partition("://")
    scheme = systems.of_client(scheme).scheme
    file, table = _file_and_table(path.rstrip("/"))
    parts = [part for part in re.split(r"[./]", table) if part]
    if file:
        file = re.sub("^/+", "/", os.path.abspath(file))
    if not parts:
        return FileId("file", file)

    # The path may be relative to another folder, or be a connection's id. Then the task's own tables tell.
    candidates = [each for each in seen if each.namespace.startswith(f"{scheme}://") and _ends_with(each, parts)]
    in_this_file = [each for each in candidates if locations.local_path(each) == file]
    if not in_this_file and len(candidates) == 1 and not os.path.isfile(file):
        return candidates[0]
    if len(in_this_file) == 1:
        return in_this_file[0]
    if scheme == "sqlite":
        return DatasetId(f"sqlite://{file}", parts[-1])
    return locations.duckdb_table(file, *["main", *parts][-2:])


def _file_and_table(path: str) -> tuple[str, str]:
    for start in locations.folders_of(path):
        if os.path.isfile(start) or (_DATABASE_SUFFIX.search(start) and not os.path.isdir(start)):
            return start, path.removeprefix(start)
    file, _, table = path.rpartition("/")
    return file, table


def _ends_with(table: DatasetId, parts: list[str]) -> bool:
    own = table.name.casefold().split(".")
    return all(mine == part.casefold() for mine, part in zip(reversed(own), reversed(parts), strict=False))
