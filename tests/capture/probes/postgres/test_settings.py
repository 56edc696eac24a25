"""Settings that repeat cost no analysis, and names still resolve as the server resolves them."""

import asyncio
from contextlib import closing

import asyncpg
import psycopg
import pytest

ADD = "INSERT INTO visits VALUES (1)"


@pytest.fixture(autouse=True)
def tenants(url):
    with psycopg.connect(url) as db:
        db.execute("CREATE SCHEMA a; CREATE SCHEMA b")
        for schema in ("a", "b", "public"):
            db.execute(f"CREATE TABLE {schema}.visits (id int)")


def rows_of(seen):
    assert not seen.observation.reasons
    return {name: access.rows for name, access in seen.outputs.items()}


def test_a_setting_of_one_transaction_ends_with_it(driver, url, recorded, analysed):
    with recorded() as seen, closing(driver.connect(url)) as db:
        cursor = db.cursor()
        for n in range(60):
            cursor.execute(f"SET LOCAL app.visitor = '{n}'")
            if n % 3:
                cursor.execute(f"SET LOCAL search_path TO {'_ab'[n % 3]}, public")
            cursor.execute(ADD)
            db.commit()
    assert rows_of(seen) == {"a.visits": 20, "b.visits": 20, "public.visits": 20}
    assert len(analysed) < 12


@pytest.mark.parametrize("text", ["SET search_path TO %s", "SELECT set_config('search_path', %s, false)"])
def test_one_text_may_set_many_paths(text, url, recorded):
    with recorded() as seen, psycopg.connect(url, autocommit=True, cursor_factory=psycopg.ClientCursor) as db:
        for schema in "aaabbb":
            db.execute(text, [schema])
            db.execute(ADD)
    assert rows_of(seen) == {"a.visits": 3, "b.visits": 3}


def test_connections_share_plans_only_under_the_same_settings(driver, url, recorded):
    with recorded() as seen:
        for n in range(45):
            options = "-c search_path=a" if n % 3 == 1 else ""
            with closing(driver.connect(url, options=options)) as db:
                if n % 3 == 2:
                    db.cursor().execute("SET search_path TO b")
                db.cursor().execute(ADD)
                db.commit()
    assert rows_of(seen) == {"a.visits": 15, "b.visits": 15, "public.visits": 15}


def test_a_pool_resets_its_connections(url, recorded, analysed):
    async def work():
        async with asyncpg.create_pool(url, min_size=1, max_size=1) as pool:
            for n in range(100):
                async with pool.acquire() as db:
                    if n % 10 == 0:
                        await db.execute("SET search_path TO a")
                    await db.execute(ADD)

    with recorded() as seen:
        asyncio.run(work())
    assert rows_of(seen) == {"a.visits": 10, "public.visits": 90}
    assert len(analysed) < 15
