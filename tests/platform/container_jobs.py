"""The programs in the images of test_docker.py and test_pods.py, and the tables that they use."""

import psycopg

from tests.support.podman import python_of_version

TABLES = """
CREATE TABLE orders (buyer text, amount numeric);
INSERT INTO orders VALUES ('LeakAnn', 9.5);
CREATE TABLE revenue (total numeric);
"""
JOB = """
import csv, os, shutil
import psycopg

with psycopg.connect(os.environ["DATABASE"]) as db:
    db.execute("INSERT INTO revenue SELECT sum(amount) FROM orders WHERE buyer <> 'LeakLiteral'")
    rows = db.execute("SELECT buyer, amount FROM orders").fetchall()
with open("/tmp/scratch.csv", "w") as file:
    csv.writer(file).writerows([("buyer", "amount"), *rows])
if os.path.isdir("/out"):
    shutil.copy("/tmp/scratch.csv", "/out/quokka_%s.csv" % rows[0][0])
print("done")
"""
SMALL = """
import os, sys
sys.stdout.write("%s %s\\n" % (os.environ.get("PYTHONPATH"), getattr(sys, "customised", False)))
"""
SQLITE = """
import sqlite3
db = sqlite3.connect("/out/shop.db")
db.executescript("CREATE TABLE a (x); CREATE TABLE b AS SELECT x AS y FROM a")
"""
FILES = {"/app/job.py": JOB, "/app/small.py": SMALL, "/app/lite.py": SQLITE}
OWN_SET_UP = {
    "/own/sitecustomize.py": "import sys; sys.customised = True",
    "/entry.sh": '#!/bin/sh\nset -e\nexec python "$@"\n',
}
BUSY_ENTRY_POINT = '#!/bin/sh\nawk 1 /app/small.py\nexec python "$@"\n'


def make_database(postgres):
    url = postgres.create_database()
    with psycopg.connect(url) as connection:
        connection.execute(TABLES)
    return url


def make_images(podman):
    podman.image("job", packages=["psycopg", "psycopg_binary", "typing_extensions"], files=FILES)
    own_path = "ENV PYTHONPATH=/own"
    podman.image("own", files=FILES | OWN_SET_UP, changes=[own_path, 'ENTRYPOINT ["/entry.sh"]'])
    podman.image("entry", files=FILES | OWN_SET_UP, changes=[own_path, 'ENTRYPOINT ["python"]'])
    podman.image("busy", files=FILES | {"/entry.sh": BUSY_ENTRY_POINT}, changes=['ENTRYPOINT ["/entry.sh"]'])
    podman.image("bare", python=None)
    for version in ("2.7", "3.9", "3.13"):
        podman.image(
            f"python{version}", python=python_of_version(version), files=FILES | OWN_SET_UP, changes=[own_path]
        )
