"""Other threads send the first SQL and keep writing files, while this one forks children that do the same."""

import gc
import multiprocessing
import sqlite3
import threading
import time
import warnings
from pathlib import Path

warnings.simplefilter("ignore", DeprecationWarning)
finished = threading.Event()


def query():
    return sqlite3.connect(":memory:").execute("SELECT 1").fetchone()[0]


def keep_writing():
    while not finished.is_set():
        Path("out.csv").write_text("a\n")


def child():
    import decimal  # the SQL parser imports this too

    raise SystemExit(query() + gc.isenabled() + int(decimal.Decimal(10)))


threads = [threading.Thread(target=work) for work in (query, keep_writing, keep_writing)]
children = [multiprocessing.get_context("fork").Process(target=child, daemon=True) for _ in range(4)]
for thread in threads:
    thread.start()
for process in children:
    time.sleep(0.03)
    process.start()
finished.set()
for process in children:
    process.join(30)
print([process.exitcode for process in children], "done")
