"""Snowflake's stand-in as Airflow's operators need it. Run with fakesnow's Python: `snowflake_on_s3.py PORT CERT KEY`.

It speaks TLS, since the hook cannot be told to use plain HTTP. A COPY fetches its files from the S3 server in
AWS_ENDPOINT_URL with boto3, since DuckDB would download an extension for that.
"""

import runpy
import sys
import tempfile
from pathlib import Path

import boto3
import uvicorn
from fakesnow.copy_into import FileTypeHandler
from starlette.applications import Starlette

literal_of_local_file = FileTypeHandler.file_literal


def literal_of_download(url):
    bucket, key = url.removeprefix("s3://").split("/", 1)
    path = Path(tempfile.mkdtemp(), Path(key).name)
    boto3.client("s3").download_file(bucket, key, path)
    return literal_of_local_file(str(path))


if __name__ == "__main__":
    FileTypeHandler.file_literal = staticmethod(literal_of_download)
    plain = runpy.run_path(Path(__file__).parents[1] / "support/snowflake_server.py")
    app = Starlette(routes=plain["routes"] + plain["server"].routes)
    port, certificate, key = sys.argv[1:]
    uvicorn.run(app, host="127.0.0.1", port=int(port), ssl_certfile=certificate, ssl_keyfile=key, log_level="warning")
