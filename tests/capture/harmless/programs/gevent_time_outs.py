"""gevent's time-outs come due while the statement before them is analysed, and the connection must stay usable."""

from gevent import monkey

monkey.patch_all()

import os  # noqa: E402
import time  # noqa: E402

import gevent  # noqa: E402
import psycopg  # noqa: E402

block = monkey.get_original("time", "sleep")
db = psycopg.connect(os.environ["DATABASE_URL"])


class Late(str):
    """Capture reads a statement's values after it has run, and before it asks the database anything."""

    def __str__(self):
        block(0.3)
        return "late"


for number, thrown in enumerate([None, TimeoutError("mine")]):
    db.execute(f"CREATE TABLE t{number} (name text)")
    try:
        with gevent.Timeout(0.25, thrown):
            db.execute(f"INSERT INTO t{number} VALUES (%s)", [Late("a")])
            time.sleep(20)
    except BaseException as error:
        print(type(error).__name__)
    db.commit()
print("done")
