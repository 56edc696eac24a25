"""Ctrl-C ends the program by its signal, and leaves its open transaction uncommitted."""

import signal
import sqlite3

db = sqlite3.connect("a.db")
db.execute("CREATE TABLE t(a)")
db.execute("INSERT INTO t VALUES (1)")
print("done", flush=True)
signal.raise_signal(signal.SIGINT)
