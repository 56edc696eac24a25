"""Rows that are passed on through PostgreSQL's drivers. The labels are model-labelled."""

import importlib
from contextlib import closing

import pytest

from tests.support.frames import traced


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@pytest.mark.parametrize("batches", [lambda cursor: iter(lambda: cursor.fetchmany(2), []), lambda cursor: [cursor]])
def test_one_cursor_passes_on_the_rows_of_one_query_after_another(folder, postgres, driver, batches):
    url = postgres.create_database()
    with closing(importlib.import_module(driver).connect(url)) as connection, connection:
        for name in "abxy":
            connection.cursor().execute(f"CREATE TABLE {name} AS SELECT n AS id FROM generate_series(1, 5) n")
    with traced(folder) as seen, closing(importlib.import_module(driver).connect(url)) as connection:
        reading, writing = connection.cursor(), connection.cursor()
        for source, target in ("ax", "by"):
            reading.execute(f"SELECT id FROM {source}")
            for batch in batches(reading):
                writing.executemany(f"INSERT INTO {target} VALUES (%s)", batch)
        connection.commit()
    assert {edge.source.name[-1] + edge.target.name[-1] for edge in seen.observation.columns} == {"ax", "by"}
    assert not any("id" in each.origins.unknown for each in seen.observation.outputs.values())
