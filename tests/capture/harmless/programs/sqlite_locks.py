"""A transaction on one attached file leaves the others free, and callbacks hear only of the program's statements."""

import sqlite3

for name in ("first", "second", "third"):
    sqlite3.connect(f"{name}.db").execute(f"CREATE TABLE {name}_table (n)")

db = sqlite3.connect("first.db")
db.execute("ATTACH 'second.db' AS second")
db.execute("ATTACH 'third.db' AS third")
traced, steps = [], []
db.set_trace_callback(traced.append)
db.execute("INSERT INTO second_table VALUES (1)")
for name in ("first", "third"):
    with sqlite3.connect(f"{name}.db", timeout=0) as other:
        other.execute(f"INSERT INTO {name}_table VALUES (2)")
db.set_progress_handler(lambda: steps.append(1), 1)
cursor = db.execute("INSERT INTO second_table SELECT n + 1 FROM second_table")
print(cursor.lastrowid, db.total_changes, len(steps), traced)
db.commit()
print("done")
