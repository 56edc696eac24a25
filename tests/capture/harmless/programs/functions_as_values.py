"""Native functions that Contrail wraps are kept in classes, copied and pickled."""

import copy
import pickle
import sqlite3

import dill


class Repository:
    connect = sqlite3.connect

    def save(self):
        with self.connect("shop.db") as db:
            db.execute("CREATE TABLE orders (count)")
            db.execute("INSERT INTO orders VALUES (1)")


Repository().save()
for library in (pickle, dill):
    print(library.loads(library.dumps(Repository().connect)) is sqlite3.connect)
print(copy.deepcopy(sqlite3.connect) is sqlite3.connect, sqlite3.connect.__name__)
print("done")
