"""How the time of `contrail scan dbt` grows with a project's models. SCAN_MODELS sets another size."""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.bench_scan import timed
from tests.support.dbt_projects import entry, write_project

MODELS = int(os.environ.get("SCAN_MODELS", "5000"))
MODELS_PER_SOURCE = 10
COLUMNS = ["id", "parent_id", "name", "email", "amount", "quantity", "is_active", "created_at"]
OUTPUT = {"type": "postgres", "host": "db", "dbname": "wh", "schema": "mart"}

STAGING = "with source as (select * from {0}) select *, amount * quantity as total from source"
JOINED = """
with one as (select * from {0}), other as (select * from {1})
select one.id, other.parent_id, upper(one.name) as name, other.email, one.amount + other.amount as amount,
       one.quantity, one.is_active, greatest(one.created_at, other.created_at) as created_at
from one join other on other.parent_id = one.id where one.is_active
"""


def entries(models: int, *, compiled: bool) -> list[dict[str, Any]]:
    """Each model but a staging one joins the one before it to an earlier one, and each has a test."""
    found = []
    for n in range(models):
        if n % MODELS_PER_SOURCE == 0:
            found.append(entry(f"t{n}"))
            text, parents = STAGING, {f"source.p.raw.t{n}": (f"source('raw', 't{n}')", f"wh.raw.t{n}")}
            used = list(parents.values())
        else:
            text, numbers = JOINED, (n - 1, n // 2)
            parents = {f"model.p.m{each}": (f"ref('m{each}')", f"wh.mart.m{each}") for each in numbers}
            used = [parents[f"model.p.m{each}"] for each in numbers]
        code = text.format(*(f"{{{{ {call} }}}}" for call, _ in used))
        compiled_code = text.format(*(table for _, table in used)) if compiled else None
        found.append(entry(f"m{n}", code, *parents, compiled_code=compiled_code))
        found.append(entry(f"unique_{n}", "x", f"model.p.m{n}", kind="test", test_metadata={"name": "unique"}))
    return found


def cpu_seconds(folder: Path, models: int, *, compiled: bool) -> tuple[float, float]:
    """Into an empty store, and again."""
    catalog = {f"t{n}": COLUMNS for n in range(0, models, MODELS_PER_SOURCE)}
    write_project(folder, entries(models, compiled=compiled), OUTPUT, catalog)
    store = folder / "store.db"
    command: list[object] = [sys.executable, "-m", "contrail", "scan", "dbt", folder, "--namespace", "etl"]
    first, again = (timed([*command, "--store", f"sqlite:///{store}"]).cpu_seconds for _ in range(2))
    with closing(sqlite3.connect(store)) as connection:
        traced = "SELECT count(DISTINCT job_id) FROM contrail_links WHERE mapping_id IS NOT NULL"
        assert connection.execute(traced).fetchone() == (models,)
    return first, again


def main() -> None:
    print(f"| CPU seconds | 10 models | {MODELS // 10:,} | {MODELS:,} | Growth, beyond the time for 10 |")
    print("|---|---|---|---|---|")
    for after, compiled in (("dbt compile", True), ("dbt parse", False)):
        with tempfile.TemporaryDirectory() as name:
            sizes = [cpu_seconds(Path(name, str(n)), n, compiled=compiled) for n in (10, MODELS // 10, MODELS)]
        for which, (tiny, small, full) in zip(("first scan", "next scan"), zip(*sizes, strict=True), strict=True):
            growth = (full - tiny) / (small - tiny)
            print(f"| After `{after}`, {which} | {tiny:.1f} | {small:.1f} | {full:.1f} | {growth:.1f} |")
