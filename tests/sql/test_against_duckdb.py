"""Run generated queries on DuckDB, change one source column at a time, and check that lineage explains each effect."""

import random
from collections import Counter

import duckdb
from hypothesis import given, settings
from hypothesis import strategies as st

from contrail.sql import analyze

SCHEMA = {"p": ["k", "a", "b"], "q": ["k", "c", "d"], "r": ["e", "f"]}


class Generator:
    """Queries over integers whose rows do not depend on the order in which the engine finds them."""

    def __init__(self, rng):
        self.rng, self.count, self.ctes = rng, 0, {}

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def value(self, columns, depth=1):
        pick, column = self.rng.choice, self.rng.choice(columns)
        if depth <= 0:
            return column
        forms = [
            lambda: column,
            lambda: f"({self.value(columns, depth - 1)} + {pick(columns)})",
            lambda: f"coalesce(nullif({column}, 2), {pick(columns)})",
            lambda: f"CASE WHEN {self.condition(columns, depth - 1)} THEN {column} ELSE {pick(columns)} END",
            lambda: f"(SELECT max(z.f) FROM r z WHERE z.e = {column})",
            lambda: f"{{'m': {column}, 'n': {pick(columns)}}}.{pick('mn')}",
            lambda: f"list_sum(list_transform([{column}], lambda i: i + {pick(columns)}))",
        ]
        return pick(forms)()

    def condition(self, columns, depth=1):
        pick, column = self.rng.choice, self.rng.choice(columns)
        forms = [
            f"{column} {pick(['<', '>=', '<>'])} {self.value(columns, depth - 1)}",
            f"{column} > 1",
            f"{column} IN (SELECT z.e FROM r z WHERE z.f > 0)",
            f"{pick(['', 'NOT '])}EXISTS (SELECT 1 FROM q z WHERE z.c = {column} AND z.d > 1)",
        ]
        return pick(forms)

    def source(self, depth):
        alias = self.name("t")
        if depth > 0 and self.rng.random() < 0.5:
            sql, names = self.query(depth - 1)
            if self.rng.random() < 0.5:
                return f"({sql}) {alias}", alias, names
            cte = self.name("cte")
            self.ctes[cte] = sql
            return f"{cte} {alias}", alias, names
        table = self.rng.choice(sorted(SCHEMA))
        return f"{table} {alias}", alias, SCHEMA[table]

    def from_clause(self, depth):
        sql, alias, names = self.source(depth)
        columns = [f"{alias}.{name}" for name in names]
        if self.rng.random() < 0.5:
            other, other_alias, other_names = self.source(depth)
            others = [f"{other_alias}.{name}" for name in other_names]
            shared = sorted(set(names) & set(other_names))
            using = shared and self.rng.random() < 0.6
            on = f"USING ({shared[0]})" if using else f"ON {self.rng.choice(columns)} = {self.rng.choice(others)}"
            sql += f" {self.rng.choice(['', 'LEFT', 'RIGHT', 'FULL'])} JOIN {other} {on}"
            columns += others + (shared[:1] * 2 if using else [])
        return sql, columns, (alias, names)

    def select(self, depth):
        pick = self.rng.choice
        source, columns, (alias, source_names) = self.from_clause(depth)
        where = f" WHERE {self.condition(columns)}" if self.rng.random() < 0.4 else ""
        one, two, key = self.value(columns), self.value(columns), pick(columns)
        x, y = self.name("x"), self.name("y")
        rest = f"FROM {source}{where}"
        forms = [
            f"SELECT {pick(['', 'DISTINCT'])} {one} AS {x}, {two} AS {y} {rest}",
            f"SELECT {key} AS {x}, {pick(['sum', 'max', 'count'])}({two}) AS {y} {rest} GROUP BY {pick(['1', 'ALL'])}",
            f"SELECT min({one}) AS {x}, count(*) FILTER ({pick(columns)} > 1) AS {y} {rest} GROUP BY {key}",
            f"SELECT {one} AS {x}, sum({two}) OVER (PARTITION BY {key} ORDER BY {pick(columns)}) AS {y} {rest}",
            f"SELECT {one} AS {x}, {two} AS {y} {rest} QUALIFY rank() OVER (ORDER BY {key}) <= 3",
            f"SELECT {one} AS {x}, {two} AS {y} {rest} ORDER BY {key}, 1, 2 LIMIT 4",
            f"SELECT {key} AS {x}, {x} + {pick(columns)} AS {y} {rest}",
        ]
        if len(source_names) == 2 and self.rng.random() < 0.3:
            return f"SELECT {alias}.* REPLACE ({one} AS {source_names[0]}) {rest}", source_names
        return pick(forms), [x, y]

    def query(self, depth):
        sql, names = self.select(depth)
        if self.rng.random() < 0.25:
            operator = self.rng.choice(["UNION", "UNION ALL", "EXCEPT", "INTERSECT"])
            sql = f"({sql}) {operator} ({self.select(depth - 1)[0]})"
        return sql, names

    def statement(self):
        sql, names = self.query(2)
        ctes = ", ".join(f"{name} AS ({body})" for name, body in self.ctes.items())
        return f"WITH {ctes} {sql}" if ctes else sql, names


def database():
    connection, rng = duckdb.connect(config={"threads": 1}), random.Random(1)
    for table, columns in SCHEMA.items():
        rows = ", ".join(str(tuple(rng.randrange(5) for _ in columns)) for _ in range(8))
        connection.execute(f"CREATE TABLE {table} AS FROM (VALUES {rows}) v({', '.join(columns)})")
    return connection


def column_values(connection, sql, width):
    rows = connection.execute(sql).fetchall()
    return [Counter(row[index] for row in rows) for index in range(width)]


def test_lineage_explains_every_change():
    connection = database()
    effects = []

    @settings(max_examples=60)
    @given(st.integers(0, 2**32))
    def check(seed):
        sql, names = Generator(random.Random(seed)).statement()
        result = analyze(f"CREATE TABLE out AS {sql}", "duckdb", SCHEMA).to_dict()
        assert result["unresolved"] == [], sql
        edges = {(edge["source"], edge["target"]) for edge in result["columns"]}
        before = column_values(connection, sql, len(names))
        for table, column in ((table, column) for table, columns in SCHEMA.items() for column in columns):
            connection.execute(f"BEGIN; UPDATE {table} SET {column} = ({column} * 2 + rowid + 1) % 5")
            after = column_values(connection, sql, len(names))
            connection.execute("ROLLBACK")
            for name in (name for name, old, new in zip(names, before, after, strict=True) if old != new):
                effects.append(name)
                assert edges & {(f"{table}.{column}", f"out.{name}"), (f"{table}.{column}", "out")}, sql

    check()
    assert len(effects) > 200
