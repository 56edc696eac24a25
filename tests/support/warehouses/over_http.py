"""Trino's REST protocol, and the Thrift service of Databricks SQL."""

import json
import uuid
from http.server import BaseHTTPRequestHandler

import duckdb
from databricks.sql.thrift_api.TCLIService import TCLIService
from databricks.sql.thrift_api.TCLIService import ttypes as t
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TMemoryBuffer

from tests.support.warehouses.engine import Engine


class Handler(BaseHTTPRequestHandler):
    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, content, **headers):
        self.send_response(200)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def trino_engine():
    dictionary = """CREATE SCHEMA metadata;
    CREATE TABLE metadata.materialized_views (catalog_name text, schema_name text, name text, definition text)"""
    return Engine("trino", "web", dictionary, {"TRANSACTION": [], "COMMIT": [], "ROLLBACK": []})


class Trino(Handler):
    def do_POST(self):
        sql = self.body().decode().replace('"shop".information_schema', "information_schema")
        reply = {"id": "query", "infoUri": "", "stats": {"state": "FINISHED"}}
        try:
            names, rows, count = self.server.engine.session().run(sql)
            length = {"kind": "LONG", "value": 2**31 - 1}
            text = {"type": "varchar", "typeSignature": {"rawType": "varchar", "arguments": [length]}}
            reply |= {"columns": [{"name": name, **text} for name in names], "data": rows}
            if count is not None:
                reply |= {"updateType": "INSERT", "updateCount": count}
        except duckdb.Error:
            reply["error"] = {"message": "refused", "errorName": "GENERIC", "errorType": "USER_ERROR"}
        started = {"X-Trino-Started-Transaction-Id": "1"} if sql.startswith("START") else {}
        self.reply(json.dumps(reply).encode(), **started)


def databricks_engine():
    dictionary = """CREATE SCHEMA unity;
    CREATE VIEW unity.columns AS SELECT *, data_type AS full_data_type FROM information_schema.columns;
    CREATE VIEW unity.views AS FROM information_schema.views;
    CREATE VIEW unity.tables AS FROM information_schema.tables"""
    engine = Engine("databricks", "web", dictionary, {"current_catalog()": [["shop", "web"]]})
    engine.handles = {}
    return engine


class Databricks(Handler):
    OK = t.TStatus(t.TStatusCode.SUCCESS_STATUS)

    def do_GET(self):
        self.reply(b"{}")  # the client's feature flags

    def do_POST(self):
        reply = TMemoryBuffer()
        TCLIService.Processor(self).process(TBinaryProtocol(TMemoryBuffer(self.body())), TBinaryProtocol(reply))
        self.reply(reply.getvalue())

    def keep(self, thing):
        guid = uuid.uuid4().bytes
        self.server.engine.handles[guid] = thing
        return t.THandleIdentifier(guid, guid)

    def outcome(self, request):
        return self.server.engine.handles[request.operationHandle.operationId.guid]

    def OpenSession(self, request):
        handle = t.TSessionHandle(self.keep(self.server.engine.session()))
        version = t.TProtocolVersion.SPARK_CLI_SERVICE_PROTOCOL_V7
        return t.TOpenSessionResp(self.OK, version, handle, canUseMultipleCatalogs=True)

    def ExecuteStatement(self, request):
        session = self.server.engine.handles[request.sessionHandle.sessionId.guid]
        try:
            outcome = session.run(request.statement.replace("`shop`.information_schema", "shop.unity"))
        except duckdb.Error:
            outcome = None
        return t.TExecuteStatementResp(self.OK, t.TOperationHandle(self.keep(outcome), 0, True))

    def GetOperationStatus(self, request):
        outcome = self.outcome(request)
        state = t.TOperationState.FINISHED_STATE if outcome else t.TOperationState.ERROR_STATE
        return t.TGetOperationStatusResp(self.OK, state, numModifiedRows=outcome and outcome[2])

    def GetResultSetMetadata(self, request):
        text = t.TTypeDesc([t.TTypeEntry(t.TPrimitiveTypeEntry(t.TTypeId.STRING_TYPE))])
        schema = t.TTableSchema([t.TColumnDesc(f"c{n}", text, n) for n in range(len(self.outcome(request)[0]))])
        return t.TGetResultSetMetadataResp(self.OK, schema, t.TSparkRowSetType.COLUMN_BASED_SET)

    def FetchResults(self, request):
        names, rows, _ = self.outcome(request)
        columns = []
        for cells in ([row[n] for row in rows] for n in range(len(names))):
            nulls = sum(1 << n for n, cell in enumerate(cells) if cell is None).to_bytes(len(cells) // 8 + 1, "little")
            columns.append(t.TColumn(stringVal=t.TStringColumn([cell or "" for cell in cells], nulls)))
        return t.TFetchResultsResp(self.OK, False, t.TRowSet(0, [], columns), self.GetResultSetMetadata(request))

    def CloseOperation(self, request):
        return t.TCloseOperationResp(self.OK)

    def CloseSession(self, request):
        return t.TCloseSessionResp(self.OK)
