"""For a while nothing can be written, and later no file can be opened."""

import os
import resource
import sqlite3
from pathlib import Path

db = sqlite3.connect("a.db")
db.execute("CREATE TABLE t(a)")
db.execute("SELECT a FROM t")


def attempt(work):
    try:
        work()
    except (OSError, sqlite3.Error) as error:
        print(type(error).__name__, error)


for kind, limit in ((resource.RLIMIT_FSIZE, 0), (resource.RLIMIT_NOFILE, 3)):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit, before[1]))
    attempt(lambda: Path("lost.csv").write_text("a\n"))
    attempt(lambda: db.execute("INSERT INTO t VALUES (1)"))
    attempt(lambda: os.rename("lost.csv", "empty.csv"))
    resource.setrlimit(kind, before)
db.execute("INSERT INTO t VALUES (2)")
db.commit()
print("done")
