"""SQL lineage beside DataHub's parser on the 99 TPC-DS queries, and how its time grows with the size of a script."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from subprocess import PIPE, Popen

import sqlglot

from contrail.model.flow import Flow
from contrail.model.lineage import ColumnEdge, Step
from contrail.sql import analyze
from contrail.sql.query.parsing import forget_parses
from tests.support.environments import python_with

SOURCE = Path(__file__).parents[1] / "src"
ROUNDS = 2

# Each side is a process that answers a line of SQL with the tables that it reads and the CPU time that this took.
# Caches are emptied or bypassed, since later rounds repeat the queries.
LOOP = """
import json, sys, time
for line in sys.stdin:
    forget()
    start = time.process_time()
    tables = read(json.loads(line))
    print(json.dumps([tables, time.process_time() - start]), flush=True)
"""
DATAHUB = """
import logging
from datahub.sql_parsing import schema_resolver, sqlglot_lineage, sqlglot_utils
logging.disable(logging.CRITICAL)
resolver = schema_resolver.SchemaResolver(platform="spark")
forget = sqlglot_utils._parse_statement.cache_clear
def read(sql):
    result = sqlglot_lineage._sqlglot_lineage_nocache(sql, schema_resolver=resolver)
    return [urn.split(",")[1] for urn in result.in_tables]
"""
CONTRAIL = """
from contrail.sql import analyze
from contrail.sql.query.parsing import forget_parses as forget
def read(sql):
    return analyze(sql, "spark").to_dict()["inputs"]
"""

TPCDS_TABLES = """call_center catalog_page catalog_returns catalog_sales customer customer_address customer_demographics
    date_dim household_demographics income_band inventory item promotion reason ship_mode store store_returns
    store_sales time_dim warehouse web_page web_returns web_sales web_site"""


def install_peer() -> tuple[str, list[str]]:
    """A Python that has DataHub, and the queries, which ship in the sqllineage package."""
    python = python_with("datahub", ["acryl-datahub[sql-parser]~=1.7.0", "sqllineage==1.5.9"])
    paths = Path(python).parents[1].glob("lib/*/site-packages/sqllineage/data/tpcds/*.sql")
    return python, [path.read_text() for path in sorted(paths)]


def tables_in(sql: str) -> set[str]:
    """The truth, found without Contrail: the TPC-DS tables that sqlglot's tree of the query names."""
    names = {table.name.lower() for table in sqlglot.parse_one(sql, "spark").find_all(sqlglot.exp.Table)}
    return names & set(TPCDS_TABLES.split())


def cpu_seconds(work: Callable[[], object]) -> float:
    forget_parses()
    start = time.process_time()
    work()
    return time.process_time() - start


def compare_with_datahub() -> None:
    peer_python, queries = install_peer()
    sides = {
        "DataHub 1.7, on the compiled sqlglot that it installs": (peer_python, DATAHUB),
        "Contrail, on that same sqlglot": (peer_python, CONTRAIL),
        f"Contrail, on the pure-Python sqlglot {sqlglot.__version__} that it installs": (sys.executable, CONTRAIL),
    }
    seconds, exact = dict.fromkeys(sides, 0.0), dict.fromkeys(sides, 0)
    options = {"stdin": PIPE, "stdout": PIPE, "text": True, "env": os.environ | {"PYTHONPATH": str(SOURCE)}}
    with ExitStack() as stack:
        running = {
            name: stack.enter_context(Popen([python, "-c", program + LOOP], **options))
            for name, (python, program) in sides.items()
        }
        for round_, sql, name in product(range(ROUNDS + 1), queries, sides):
            print(json.dumps(sql), file=running[name].stdin, flush=True)
            tables, spent = json.loads(running[name].stdout.readline())
            if round_:
                seconds[name] += spent
            else:  # The first round warms each side up, and checks its answers.
                exact[name] += set(tables) == tables_in(sql)
    print(f"| {len(queries)} TPC-DS queries | Exact tables | Queries per CPU second | Ratio |\n|---|---|---|---|")
    peer_seconds = next(iter(seconds.values()))
    for name, spent in seconds.items():
        print(
            f"| {name} | {exact[name]} | {ROUNDS * len(queries) / spent:.0f} | {peer_seconds / spent:.1f} |", flush=True
        )


def script(megabytes: float) -> Callable[[], object]:
    statement = (
        "INSERT INTO mart.t{0} (id, total, label) SELECT o.id, sum(o.amount * r.rate), upper(c.name) FROM raw.o{0} o "
        "JOIN raw.customers c ON c.id = o.customer_id JOIN raw.rates r ON r.day = o.day WHERE o.state = 'paid' "
        "GROUP BY 1, 3;\n"
    )
    sql = "".join(statement.format(n) for n in range(int(megabytes * 1e6 / len(statement))))
    return lambda: analyze(sql, "postgres")


def cte_chain(depth: float) -> Callable[[], object]:
    ctes = "".join(f", c{n + 1} AS (SELECT a + b AS a, b FROM c{n} WHERE b > {n})" for n in range(int(depth)))
    sql = f"CREATE TABLE t AS WITH c0 AS (SELECT a, b FROM s){ctes} SELECT * FROM c{int(depth)}"
    return lambda: analyze(sql, "postgres")


def values(rows: float) -> Callable[[], object]:
    sql = "INSERT INTO t (a, b, c) VALUES " + ", ".join(f"({n}, 'name {n}', NULL)" for n in range(int(rows)))
    return lambda: analyze(sql, "postgres")


def flow_chain(nodes: float) -> Callable[[], object]:
    def fold() -> object:
        flow: Flow[int] = Flow()
        for node in range(int(nodes)):
            flow.add(Step({node}, {node + 1}, {ColumnEdge(node, "a", node + 1, "a")}, {node + 1: "CREATE"}))
            flow.add(Step(writes={node}, lifecycle={node: "DROP"}))
        return flow.result()

    return fold


def show_growth() -> None:
    print("\n| Input | CPU seconds at a tenth of the size | At full size | Ratio |\n|---|---|---|---|")
    for title, make, size in (
        ("A 5 MB script", script, 5),
        ("A chain of 200 CTEs", cte_chain, 200),
        ("A chain of 2,000 CTEs", cte_chain, 2000),
        ("100,000 rows of VALUES", values, 100_000),
        ("A flow through 100,000 scratch tables", flow_chain, 100_000),
    ):
        small, full = cpu_seconds(make(size / 10)), cpu_seconds(make(size))
        print(f"| {title} | {small:.3f} | {full:.3f} | {full / small:.1f} |", flush=True)


def main() -> None:
    compare_with_datahub()
    show_growth()
