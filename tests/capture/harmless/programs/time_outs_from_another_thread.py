"""One thread ends another's work by raising an exception in it."""

import ctypes
import sqlite3
import threading
import time
from pathlib import Path


class Expired(Exception):
    pass


def expire(thread):
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Expired))


db = sqlite3.connect("a.db")
db.execute("CREATE TABLE t(a)")
fired = 0
for attempt in range(20):
    timer = threading.Timer(0.03, expire, [threading.get_ident()])
    end = time.monotonic() + 20
    try:
        timer.start()
        while time.monotonic() < end:
            db.execute(f"SELECT a AS a{attempt}_{time.monotonic_ns()} FROM t").fetchall()
            Path("out.csv").touch()
    except Expired:
        fired += 1
    timer.join()
Path("out.csv").touch()
print(fired, "done")
