"""A handler saves a checkpoint, commits and exits, whatever it interrupts."""

import signal
import sqlite3
import sys
from pathlib import Path

db = sqlite3.connect("a.db")
db.execute("CREATE TABLE t(a)")
db.execute("INSERT INTO t VALUES (1)")


def stop(number, frame):
    db.commit()
    Path("checkpoint.csv").write_text("saved\n")
    print("done")
    sys.exit(7)


signal.signal(signal.SIGALRM, stop)
signal.setitimer(signal.ITIMER_REAL, 0.03)
for number in range(10**9):
    db.execute(f"SELECT a AS a{number} FROM t").fetchall()
