"""The programs that fetch and send files. curl, wget and rsync are real, and the others are stand-ins."""

import http.server
import os
import subprocess
import threading

import pytest

from tests.support.programs import require_program
from tests.support.recording import record

# Of a download, only the file that it leaves matters here.
STAND_IN = """#!/bin/sh
for last; do :; done
case $last in got/) mkdir -p got; echo 1 > got/a.csv;; got.csv) echo 1 > got.csv;; esac
"""


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404 if "missing" in self.path else 200)
        self.end_headers()
        self.wfile.write(b"id\n1\n")

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    do_HEAD = do_GET


@pytest.fixture(scope="module")
def site():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("script", "flow"),
    [
        (
            'curl -sSf -H "Authorization: Bearer SECRET" -o a.csv "$SITE/prices.csv?key=SECRET"',
            "http:prices.csv > a.csv",
        ),
        ("curl -sLO $SITE/prices.csv", "http:prices.csv > prices.csv"),
        ("curl -sf $SITE/missing.csv > a.csv || true", ">"),
        ("curl -sI $SITE/prices.csv", ">"),
        ("curl -s --data-binary @in.csv $SITE/contacts", "in.csv > http:contacts"),
        ("curl -s -F file=@in.csv $SITE/contacts", "in.csv > http:contacts"),
        ("curl -s -d password=SECRET $SITE/login", ">"),
        ("curl -K in.csv", "> !['ran curl']"),
        ("wget -q -P parts $SITE/prices.csv", "http:prices.csv > parts/prices.csv"),
        ("wget -qO- $SITE/prices.csv | gzip > a.gz", "http:prices.csv > a.gz"),
        ("rsync -a parts/ copy", "parts/a.csv > copy/a.csv"),
        ("rsync -a parts copy", "parts/a.csv > copy/parts/a.csv"),
        ("aws --region eu-west-1 s3 cp in.csv s3://lake/raw/", "in.csv > s3:raw/in.csv"),
        ("aws s3 cp s3://lake/raw/a.csv - | gzip > a.gz", "s3:raw/a.csv > a.gz"),
        ("aws s3 cp --recursive parts s3://lake/raw", "parts/a.csv > s3:raw/a.csv"),
        ("aws s3 sync s3://lake/raw got/", "s3:raw/a.csv > got/a.csv"),
        ("aws s3 cp --dryrun in.csv s3://lake", ">"),
        ("gsutil -m cp -r parts gs://lake/raw/", "parts/a.csv > gs:raw/parts/a.csv"),
        ("gcloud storage cp gs://lake/a.csv got.csv", "gs:a.csv > got.csv"),
        ("scp -P 22 in.csv me@partner:/inbox/", "in.csv > sftp:inbox/in.csv"),
        ("scp -o ProxyCommand=true in.csv partner:", "> !['ran scp']"),
    ],
)
def test_transfers_give_their_ends(tmp_path, site, script, flow):
    if script.startswith(("curl", "wget", "rsync")):
        require_program(script.split()[0], apt=script.split()[0])
    for name in ("bin/aws", "bin/gsutil", "bin/gcloud", "bin/scp", "in.csv", "parts/a.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(STAND_IN)
        (tmp_path / name).chmod(0o755)
    with record(tmp_path) as seen:
        subprocess.run(["bash", "-c", script], cwd=tmp_path, env={"PATH": f"{tmp_path}/bin:{os.defpath}", "SITE": site})
    local = seen.short
    seen.short = lambda each: (
        local(each) if each.namespace == "file" else f"{each.namespace.partition(':')[0]}:{each.name.lstrip('/')}"
    )
    assert seen.flow == flow
