"""The part of SQL Server's protocol, MS-TDS, that logins, batches and transactions need, without encryption."""

import socketserver
import struct

import duckdb

from tests.support.warehouses.engine import Engine

BATCH, PROCEDURE, ATTENTION, TRANSACTION, LOGIN, BEFORE_LOGIN = 1, 3, 6, 14, 16, 18
COLLATION = bytes.fromhex("0904d00034")
DICTIONARY = """CREATE SCHEMA sys;
CREATE TABLE sys.schemas AS SELECT 1 AS schema_id, 'dbo' AS name;
CREATE TABLE sys.objects AS SELECT table_oid AS object_id, 1 AS schema_id, upper(table_name) AS name, 'U' AS type
    FROM duckdb_tables WHERE schema_name = 'dbo'
    UNION ALL SELECT view_oid, 1, view_name, 'V' FROM duckdb_views UNION ALL SELECT -1, 1, 'Fill', 'P';
CREATE VIEW sys.columns AS SELECT table_oid AS object_id, column_name AS name, column_index AS column_id,
    56 AS user_type_id FROM duckdb_columns;
CREATE TABLE sys.types AS SELECT 56 AS user_type_id, 'int' AS name;
CREATE TABLE sys.computed_columns (object_id int, column_id int, definition text);
CREATE TABLE sys.sql_modules AS SELECT view_oid AS object_id, sql AS definition FROM duckdb_views
    WHERE schema_name = 'dbo' UNION ALL SELECT -1, 'CREATE PROCEDURE Fill AS INSERT INTO Dst SELECT * FROM Src';
CREATE TABLE sys.triggers AS SELECT object_id AS parent_id, 0 AS is_disabled FROM sys.objects WHERE name = 'WATCHED';
CREATE TABLE sys.foreign_keys (referenced_object_id int, delete_referential_action int, update_referential_action int);
"""


def engine():
    answers = {"DB_NAME()": [["shop", "dbo,dbo"]], "SET ": [], " TRAN": [], "use [": [], "EXEC ": []}
    return Engine("tsql", "dbo", DICTIONARY, answers)


def short_text(text):
    return bytes([len(text)]) + text.encode("utf-16-le")


def token(kind, content):
    return struct.pack("<BH", kind, len(content)) + content


def done(status=0, count=0):
    return struct.pack("<BHHQ", 0xFD, status, 0, count)


class SqlServer(socketserver.StreamRequestHandler):
    def handle(self):
        self.session = self.server.engine.session()
        message = b""
        while header := self.rfile.read(8):
            kind, is_last, length = struct.unpack(">BBH4x", header)
            message += self.rfile.read(length - 8)
            if is_last & 1:
                self.send(self.answer(kind, message))
                message = b""

    def send(self, content, size=4088):
        for start in range(0, len(content), size):
            piece = content[start : start + size]
            self.wfile.write(struct.pack(">BBH4x", 4, start + size >= len(content), len(piece) + 8) + piece)

    def answer(self, kind, message):
        if kind == BEFORE_LOGIN:  # the version, and that encryption is not supported
            return struct.pack(">BHHBHHB", 0, 11, 6, 1, 17, 1, 255) + bytes([16, 0, 3, 232, 0, 0, 2])
        if kind == LOGIN:
            changes = [b"\1" + short_text("shop") + b"\0", b"\7\5" + COLLATION + b"\0"]
            changes.append(b"\4" + short_text("4096") * 2)
            accepted = b"\1\x74\0\0\4" + short_text("Microsoft SQL Server") + bytes([16, 0, 3, 232])
            return b"".join(token(0xE3, change) for change in changes) + token(0xAD, accepted) + done()
        if kind == BATCH:
            return self.run(message[struct.unpack_from("<I", message)[0] :].decode("utf-16-le"))
        if kind == TRANSACTION:
            return token(0xE3, b"\x08\x08" + bytes(range(1, 9)) + b"\0") + done()
        return done(0x20 if kind == ATTENTION else 0)

    def run(self, sql):
        try:
            names, rows, count = self.session.run(sql)
        except duckdb.Error:
            text = struct.pack("<H", 7) + "refused".encode("utf-16-le")
            return token(0xAA, struct.pack("<IBB", 208, 1, 16) + text + b"\0\0" + struct.pack("<I", 1)) + done(2)
        if not names:
            return done(0x10 * (count is not None), count or 0)
        reply = struct.pack("<BH", 0x81, len(names))
        for number in range(len(names)):
            reply += struct.pack("<IHBH", 0, 1, 0xE7, 8000) + COLLATION + short_text(f"c{number}")
        for row in rows:
            reply += b"\xd1"
            for cell in row:
                reply += b"\xff\xff" if cell is None else struct.pack("<H", 2 * len(cell)) + cell.encode("utf-16-le")
        return reply + done(0x10, len(rows))
