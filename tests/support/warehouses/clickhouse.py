"""ClickHouse's HTTP interface and an early revision of its native protocol, in front of its real engine, chDB."""

import json
import socketserver
import threading
from urllib.parse import parse_qs, urlsplit

import chdb
from clickhouse_driver.varint import read_varint, write_varint
from clickhouse_driver.writer import write_binary_str

from tests.support.warehouses.over_http import Handler

WORLD = """
DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; USE shop;
CREATE TABLE src (id Int32, amount Int32) ENGINE = Memory; INSERT INTO src VALUES (1, 2), (3, 4);
CREATE TABLE dst (id Int32, total Int32) ENGINE = MergeTree ORDER BY id; CREATE TABLE watched (id Int32) ENGINE = Log;
CREATE VIEW recent AS SELECT id, amount * 2 AS doubled FROM src;
CREATE MATERIALIZED VIEW fed ENGINE = Memory AS SELECT id FROM watched
"""
HELLO, QUERY, DATA, PING = 0, 1, 2, 4
PONG, END = b"\4", b"\5"
BLOCK_INFO = b"\1\0\2\xff\xff\xff\xff\0"
REVISION = 54000


class Engine:
    def __init__(self):
        self.db, self.lock = chdb.connect(":memory:"), threading.Lock()
        for sql in WORLD.split(";"):
            self.run(sql)

    def run(self, sql, format="TabSeparated"):
        with self.lock:
            return self.db.query(sql, format).bytes()


class Http(Handler):
    """The rows of an insert are dropped."""

    def do_POST(self):
        options = parse_qs(urlsplit(self.path).query)
        body = b"".join(iter(self.chunk, b"")) if self.headers.get("Transfer-Encoding") else self.body()
        sql = options.get("query", [""])[0] + body.decode("latin-1")
        is_upload = sql.startswith("INSERT") and " FORMAT " in sql
        result = b"" if is_upload else self.server.engine.run(sql)
        self.reply(result, **{"X-ClickHouse-Summary": json.dumps({"written_rows": "2"})})

    do_GET = do_POST

    def chunk(self):
        return self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]


class Native(socketserver.StreamRequestHandler):
    """The rows of an insert, whose columns must all be Int32, are dropped."""

    def read_one(self):
        return self.rfile.read(1)[0]

    def text(self):
        return self.rfile.read(read_varint(self)).decode()

    def handle(self):
        while kind := self.rfile.read(1):
            if kind[0] == HELLO:
                self.text(), [read_varint(self) for _ in range(3)], [self.text() for _ in range(3)]
                self.wfile.write(b"\0\2CH\1\1")
                write_varint(REVISION, self.wfile)
            elif kind[0] == PING:
                self.wfile.write(PONG)
            elif kind[0] == QUERY:
                self.query()

    def query(self):
        self.text(), self.text(), self.rfile.read(2)  # its id, no settings, the stage and the compression
        sql = self.text()
        self.block()  # no external tables
        if sql.endswith("VALUES"):
            self.wfile.write(b"\1\0" + BLOCK_INFO + b"\2\0\2id\5Int32\5total\5Int32")
            while self.block():
                pass
        elif result := self.server.engine.run(sql, "JSONColumns"):
            self.send_as_texts(json.loads(result))
        self.wfile.write(END)

    def send_as_texts(self, columns):
        rows = len(next(iter(columns.values())))
        self.wfile.write(b"\1\0" + BLOCK_INFO + bytes([len(columns), rows]))
        for name, cells in columns.items():
            for text in (name, "String", *cells):
                write_binary_str(str(text), self.wfile)

    def block(self):
        self.rfile.read(2 + len(BLOCK_INFO))
        columns, rows = read_varint(self), read_varint(self)
        for _ in range(columns):
            self.text(), self.text(), self.rfile.read(4 * rows)
        return rows
