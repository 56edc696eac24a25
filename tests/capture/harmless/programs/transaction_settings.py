"""What a transaction may do only before its first query, and the state that a session keeps between statements."""

import io
import os

import psycopg
import psycopg2

URL = os.environ["DATABASE_URL"]
other = psycopg.connect(URL, autocommit=True)
other.execute("CREATE TABLE t (id serial, n int); CREATE TABLE u (n int)")

for driver in (psycopg2, psycopg):
    db = driver.connect(URL)
    cursor = db.cursor()
    print(db.autocommit, db.info.transaction_status)
    for first in ("LOCK TABLE t", "-- wait\nLOCK t IN SHARE MODE", "SET CONSTRAINTS ALL DEFERRED", "SHOW timezone"):
        cursor.execute(first)
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        cursor.execute("LOCK TABLE t IN EXCLUSIVE MODE")
        other.execute("INSERT INTO u VALUES (1)")
        cursor.execute("SELECT count(*) FROM u")
        print(cursor.fetchall())
        db.commit()

    cursor.execute("SET LOCAL statement_timeout = '77s'")
    cursor.execute("SAVEPOINT contrail")
    cursor.execute("INSERT INTO t (n) VALUES (1)")
    print(cursor.statusmessage, cursor.rowcount)
    cursor.execute("ROLLBACK TO SAVEPOINT contrail")
    cursor.execute("SELECT lastval(), current_setting('statement_timeout'), count(*) FROM t")
    print(cursor.fetchall())
    cursor.execute("TRUNCATE t")
    if driver is psycopg2:
        cursor.copy_expert("COPY t FROM STDIN (FREEZE)", io.StringIO("1\t2\n"))
    db.commit()
    db.close()
print("done")
