"""The programs that fetch and send files. The clouds' programs are stand-ins."""

import os
import subprocess

import paramiko
import pytest

from tests.support.programs import require_program
from tests.support.recording import record

# Of a download, only the file that it leaves matters here.
STAND_IN = """#!/bin/sh
for last; do :; done
case $last in got/) mkdir -p got; echo 1 > got/a.csv;; got.csv) echo 1 > got.csv;; esac
"""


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
        ("aws s3api put-object --bucket lake --key raw/a.csv --body in.csv", "in.csv > s3:raw/a.csv"),
        ("aws s3api get-object --bucket lake --key raw/a.csv got.csv", "s3:raw/a.csv > got.csv"),
        ("aws s3 cp --dryrun in.csv s3://lake", ">"),
        ("gsutil -m cp -r parts gs://lake/raw/", "parts/a.csv > gs:raw/parts/a.csv"),
        ("gcloud storage cp gs://lake/a.csv got.csv", "gs:a.csv > got.csv"),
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


@pytest.mark.parametrize(
    "script",
    [
        "scp -i $KEY -P $PORT -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null in.csv $USER@127.0.0.1:",
        "scp -F settings in.csv partner:./in.csv",
        "scp -F settings in.csv partner:$FOLDER/",
    ],
)
def test_scp_names_a_file_as_paramiko_does(tmp_path, ssh_server, script):
    (tmp_path / "in.csv").write_text("1\n")
    (tmp_path / "settings").write_text(
        f"Host partner\nHostName 127.0.0.1\nPort {ssh_server.port}\nIdentityFile {ssh_server.secret}\n"
        "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"
    )
    given = {"KEY": ssh_server.secret, "PORT": str(ssh_server.port), "USER": ssh_server.user, "FOLDER": ssh_server.home}
    with record() as by_scp:
        subprocess.run(["bash", "-c", script], cwd=tmp_path, env=os.environ | given, check=True)
    with record() as by_paramiko, paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        client.connect("127.0.0.1", ssh_server.port, ssh_server.user, key_filename=ssh_server.secret)
        client.open_sftp().open("in.csv").read()
    assert list(by_scp.observation.outputs) == list(by_paramiko.observation.inputs) != []
    assert not by_scp.observation.gaps
