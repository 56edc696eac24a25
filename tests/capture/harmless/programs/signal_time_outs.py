"""Time-outs that land in SQL, in files and in the first import, with an idle thread that the signal may go to."""

import signal
import sqlite3
import threading
import time
from pathlib import Path


def expire(number, frame):
    raise TimeoutError


def query():
    db = sqlite3.connect("a.db")
    db.execute("SELECT a FROM t").fetchall()
    db.close()


def read_file():
    Path("in.csv").read_text()


def long_script():
    sqlite3.connect(":memory:").executescript("CREATE TABLE t(a);" + "INSERT INTO t SELECT 1;" * 600)


threading.Thread(target=threading.Event().wait, daemon=True).start()
print(signal.signal(signal.SIGALRM, expire), signal.getsignal(signal.SIGALRM) is expire)
print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
sqlite3.connect("a.db").execute("CREATE TABLE t(a)")
Path("in.csv").write_text("a\n")
for work in (query, read_file, long_script):
    fired = 0
    for _ in range(15):
        end = time.monotonic() + 5
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            while time.monotonic() < end:
                work()
        except TimeoutError:
            fired += 1
    print(work.__name__, fired)
print("done")
