"""The default executor is full of workers that wait for rows, and other coroutines cancel and share connections."""

import asyncio
import os
import queue
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import psycopg

URL = os.environ["DATABASE_URL"]


async def with_a_full_executor(db):
    rows = queue.Queue()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    worker = asyncio.create_task(asyncio.to_thread(rows.get, True, 20))
    await asyncio.sleep(0)
    await db.execute("CREATE TABLE t AS SELECT generate_series(1, 3) AS n")
    rows.put(await db.fetchval("SELECT sum(n) FROM t"))
    print(await worker)


async def with_a_time_out(db):
    try:
        async with db.transaction():
            await db.execute("INSERT INTO t VALUES (4)")
            await asyncio.wait_for(db.execute("SELECT pg_sleep(60)"), 0.2)
    except asyncio.TimeoutError:
        print("timed out")


async def with_a_pool():
    async with asyncpg.create_pool(URL, min_size=2, max_size=2) as pool:

        async def insert(number):
            async with pool.acquire() as db, db.transaction():
                await db.execute("INSERT INTO t VALUES ($1)", number)

        await asyncio.gather(*map(insert, range(10, 16)))


async def main():
    db = await asyncpg.connect(URL)
    await with_a_full_executor(db)
    await with_a_time_out(db)
    await db.close()
    await with_a_pool()
    async with await psycopg.AsyncConnection.connect(URL) as db:
        await db.execute("INSERT INTO t SELECT -n FROM t")
    print(len(asyncio.all_tasks()), "done")


asyncio.run(main())
