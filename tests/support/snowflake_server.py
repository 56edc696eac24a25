"""fakesnow on loopback, with what it lacks for our tests. Run with fakesnow's Python: `snowflake_server.py PORT`.

- Replies have the fields that connector 5 needs.
- GET works, from the folder in which fakesnow keeps a stage.
- `write_pandas` works, which needs INFER_SCHEMA and a stage's name in quotes.
- An asynchronous query that holds `/* RUNNING */` or `/* FAILED_WITH_ERROR */` keeps that status.
- A statement that holds `/* SKIPPED */` succeeds and does nothing, as does the one with which Snowpark closes.
- `GET /log` lists the logins and statements since it was last called.
"""

import gzip
import importlib
import json
import re
import sys
from pathlib import Path

import uvicorn
from fakesnow.transforms.stage import LOCAL_BUCKET_PATH
from pyarrow import parquet
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

server = importlib.import_module("fakesnow.server")  # the package has a function of that name
log = []
statuses = {}


async def log_in(request):
    log.append("LOGIN")
    reply = json.loads((await server.login_request(request)).body)
    session = reply["data"]
    session |= {"sessionId": len(server.sessions), "masterToken": session["token"]}
    session |= {"validityInSeconds": 3_600, "masterValidityInSeconds": 14_400}
    return JSONResponse(reply)


async def query(request):
    body = await request.body()
    is_packed = body.startswith(b"\x1f\x8b")
    message = json.loads(gzip.decompress(body) if is_packed else body)
    sql = message["sqlText"]
    log.append(sql)
    body = json.dumps(adapted(message)).encode()
    request._body = gzip.compress(body) if is_packed else body
    if get := re.match(r"GET @(\w+) '?file://([^\s']+)", sql):
        return download(request, *get.groups())
    response = await server.query_request(request)
    if sql.startswith("PUT"):
        reply = json.loads(response.body)
        reply["data"].get("stageInfo", {})["region"] = "us-central1"
        reply["data"]["overwrite"] = True  # anything else needs a signed URL
        return JSONResponse(reply)
    if status := re.search(r"/\* (RUNNING|FAILED_WITH_ERROR) \*/", sql):
        statuses[json.loads(response.body)["data"]["queryId"]] = status[1]
    return response


def adapted(message):
    sql = re.sub(r'"(__WRITE_PANDAS_STAGE_\w+)"', r"\1", message["sqlText"])
    if "/* SKIPPED */" in sql or "system$cancel_all_queries" in sql:
        return {"sqlText": "SELECT 1"}
    if "infer_schema" in sql.lower():
        stage = message["bindings"]["1"]["value"].strip('@"').upper()
        file = next(Path(LOCAL_BUCKET_PATH).glob(f"*/*/{stage}/*"))
        types = {field.name: "NUMBER" if field.type == "int64" else "TEXT" for field in parquet.read_schema(file)}
        return {"sqlText": "SELECT * FROM VALUES " + ", ".join(map(repr, types.items()))}
    if sql.startswith("CREATE") and "STAGE IDENTIFIER(?)" in sql:
        return {"sqlText": sql.replace("IDENTIFIER(?)", message["bindings"]["1"]["value"].strip('"'))}
    sql = sql.replace("TRUNCATE TABLE IF EXISTS", "TRUNCATE TABLE")
    return message | {"sqlText": re.sub(r"FROM '@\"?(\w+)\"?'", r"FROM @\1", sql)}


def download(request, stage, target):
    session = server.to_conn(server.to_token(request))
    folder = f"{session.database}/{session.schema}/{stage.upper()}"
    names = [file.name for file in Path(LOCAL_BUCKET_PATH, folder).iterdir()]
    transfer = {
        "command": "DOWNLOAD",
        "stageInfo": {"locationType": "GCS", "location": f"{folder}/", "creds": {}, "region": "us-central1"},
        "src_locations": names,
        "presignedUrls": [f"{request.base_url}staged/{folder}/{name}" for name in names],
        "encryptionMaterial": [None] * len(names),
        "localLocation": target,
    }
    return JSONResponse({"success": True, "data": transfer})


def status_of_query(request):
    if status := statuses.get(request.path_params["sfqid"]):
        return JSONResponse({"success": True, "data": {"queries": [{"status": status}]}})
    return server.monitoring_query(request)


def take_log(request):
    taken, log[:] = log[:], []
    return JSONResponse(taken)


routes = [
    Route("/session/v1/login-request", log_in, methods=["POST"]),
    Route("/queries/v1/query-request", query, methods=["POST"]),
    Route("/monitoring/queries/{sfqid}", status_of_query),
    Route("/monitoring/queries//{sfqid}", status_of_query),  # as connector 5 spells it
    Route("/telemetry/send", lambda request: JSONResponse({"success": True}), methods=["POST"]),
    Mount("/staged", StaticFiles(directory=LOCAL_BUCKET_PATH)),
    Route("/log", take_log),
]

if __name__ == "__main__":
    uvicorn.run(Starlette(routes=routes + server.routes), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
