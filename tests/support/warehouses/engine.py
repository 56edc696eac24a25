"""What the stand-ins share: DuckDB, which runs their SQL once sqlglot has translated it, and a server on loopback."""

import contextlib
import socketserver
import threading

import duckdb
import sqlglot

from contrail.capture import recorder

WORLD = """
CREATE TABLE src (id int, amount int); INSERT INTO src VALUES (1, 2), (3, 4);
CREATE TABLE dst (id int, total int); CREATE TABLE other (id int); CREATE TABLE watched (id int);
CREATE VIEW recent AS SELECT id, amount * 2 AS doubled FROM src;
"""


class Engine:
    """A database `shop`. `dictionary` makes the vendor's catalog tables, and `answers` has what DuckDB cannot run."""

    def __init__(self, dialect, schema, dictionary="", answers=None):
        self.dialect, self.schema, self.answers = dialect, schema, answers or {}
        self.db = duckdb.connect()
        self.db.execute(f"ATTACH ':memory:' AS shop; CREATE SCHEMA shop.{schema}; USE shop.{schema}")
        self.db.execute(WORLD + dictionary)
        self.sessions = []

    def session(self):
        self.sessions.append(Session(self))
        return self.sessions[-1]


class Session:
    def __init__(self, engine):
        self.engine, self.statements = engine, []
        self.db = engine.db.cursor()
        self.db.execute(f"USE shop.{engine.schema}")

    def run(self, sql):
        """The names of the columns, the rows as texts, and the number of rows that were written."""
        self.statements.append(sql)
        for part, rows in self.engine.answers.items():
            if part in sql:
                return [f"c{n}" for n in range(len(rows[0]) if rows else 0)], rows, None
        quiet = sqlglot.ErrorLevel.IGNORE
        [translated] = sqlglot.transpile(sql, self.engine.dialect, "duckdb", unsupported_level=quiet)
        rows = self.db.execute(translated.replace("system.metadata.", "shop.metadata.")).fetchall()
        names = [column[0] for column in self.db.description]
        if names in (["Count"], ["Success"]):
            return [], [], rows[0][0] if rows else 0
        return names, [[cell if cell is None else str(cell) for cell in row] for row in rows], None


@contextlib.contextmanager
def serving(handler, engine):
    """Gives the port. A handler finds the engine on its server."""

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads, block_on_close = True, False

        def process_request_thread(self, request, address):
            with recorder.paused():
                super().process_request_thread(request, address)

    with Server(("127.0.0.1", 0), handler) as server:
        server.engine = engine
        threading.Thread(target=recorder.paused()(server.serve_forever), args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
