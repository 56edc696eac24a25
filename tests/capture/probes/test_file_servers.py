import asyncio
import contextlib
import ftplib
import io
import urllib.request
from pathlib import Path

import asyncssh
import fsspec
import pandas as pd
import paramiko
import pytest

from tests.support.recording import record

CSV = b"id,amount\n1,2\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "up.csv").write_bytes(CSV)
    return tmp_path


@pytest.fixture
def ftp_namespace(ftp_server):
    (ftp_server.home / "in.csv").write_bytes(CSV)
    return f"ftp://127.0.0.1:{ftp_server.port}"


@pytest.fixture
def sftp_home(ssh_server):
    (ssh_server.home / "in.csv").write_bytes(CSV)
    return f"sftp://localhost:{ssh_server.port}{ssh_server.home}"


def flow(seen, home):
    """With `~` for the server's first folder."""
    sides = []
    for side in (seen.observation.inputs, seen.observation.outputs):
        names = ["".join(name).replace(home, "~").removeprefix(f"file{Path.cwd()}/") for name in side]
        sides.append(sorted(names))
    return " ".join([*sides[0], ">", *sides[1], *seen.observation.reasons])


def log_in(server, kind=ftplib.FTP):
    ftp = kind()
    ftp.connect("127.0.0.1", server.port)
    ftp.login(server.user, server.secret)
    if kind is ftplib.FTP_TLS:
        ftp.prot_p()
    return ftp


@contextlib.contextmanager
def ssh_client(server):
    with paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        client.connect("localhost", server.port, server.user, key_filename=server.secret, allow_agent=False)
        yield client


@pytest.mark.parametrize("kind", [ftplib.FTP, ftplib.FTP_TLS])
def test_ftp(kind, ftp_server, ftp_namespace):
    with record() as seen, log_in(ftp_server, kind) as ftp:
        with open("down.csv", "wb") as file:
            ftp.retrbinary("RETR in.csv", file.write)
        with pytest.raises(ftplib.error_perm):
            ftp.retrlines("RETR missing.csv")
        ftp.cwd("..")
        ftp.nlst()
        with open("up.csv", "rb") as file:
            ftp.storbinary("STOR out.part", file)
        ftp.rename("out.part", "home/out.csv")
        ftp.storlines("APPE /home/more.csv", io.BytesIO(CSV))
        ftp.storbinary("STOR scratch.csv", io.BytesIO(CSV))
        ftp.delete("scratch.csv")
    assert flow(seen, f"{ftp_namespace}/home") == "up.csv ~/in.csv > down.csv ~/more.csv ~/out.csv"
    lifecycles = [seen.outputs[f"home/{name}.csv"].lifecycle for name in ("more", "out")]
    assert lifecycles == [None, "OVERWRITE"]


def test_ftp_through_other_libraries(ftp_server, ftp_namespace):
    url = f"ftp://me:{ftp_server.secret}@127.0.0.1:{ftp_server.port}"
    with record() as seen:
        with urllib.request.urlopen(f"{url}/in.csv") as reply:
            assert reply.read() == CSV
        with fsspec.open(f"{url}/home/by_fsspec.csv", "wb", skip_instance_cache=True) as file:
            file.write(CSV)
    assert flow(seen, f"{ftp_namespace}/home") == "~/in.csv > ~/by_fsspec.csv"


def test_an_ftp_file_that_the_server_names_is_a_gap(ftp_server, ftp_namespace):
    with record() as seen, log_in(ftp_server) as ftp:
        ftp.storbinary("STOU", io.BytesIO(CSV))
    assert [gap.systems for gap in seen.observation.gaps] == [(ftp_namespace,)]


def test_paramiko(ssh_server, sftp_home):
    with record() as seen, ssh_client(ssh_server) as client, client.open_sftp() as sftp:
        sftp.get("in.csv", "down.csv")
        with pytest.raises(FileNotFoundError):
            sftp.open("missing.csv")
        sftp.mkdir("staged")
        sftp.chdir("staged")
        sftp.put("up.csv", "out.csv")
        with sftp.file("../more.csv", mode="a") as file:
            file.write(CSV)
        sftp.putfo(io.BytesIO(CSV), "scratch.csv")
        sftp.unlink("scratch.csv")
        sftp.chdir(None)
        sftp.posix_rename("staged", "drop")
    assert flow(seen, sftp_home) == "up.csv ~/in.csv > down.csv ~/drop/out.csv ~/more.csv"


def test_a_server_vouches_for_its_first_folder_and_not_for_one_that_the_task_enters(ssh_server):
    (ssh_server.home / "entered").mkdir()
    with record() as seen, ssh_client(ssh_server) as client, client.open_sftp() as sftp:
        sftp.chdir("entered")
        sftp.put("up.csv", "out.csv")
    assert {"home", "entered"}.intersection(seen.observation.code.given_names()) == {"home"}


def test_columns_pass_through_a_bare_transport(ssh_server, sftp_home):
    with record() as seen, paramiko.Transport(("localhost", ssh_server.port)) as transport:
        transport.connect(username=ssh_server.user, pkey=paramiko.Ed25519Key(filename=ssh_server.secret))
        with paramiko.SFTPClient.from_transport(transport).open(f"{ssh_server.home}/in.csv") as file:
            pd.read_csv(file).to_parquet("out.parquet")
    assert flow(seen, sftp_home) == "~/in.csv > out.parquet"
    assert {edge.source_column for edge in seen.observation.columns} == {"id", "amount"}


def test_a_command_or_a_tunnel_over_ssh_is_an_open_gap(ssh_server):
    with record() as seen, ssh_client(ssh_server) as client:
        client.exec_command("true")[1].read()
        client.get_transport().open_channel("direct-tcpip", ("127.0.0.1", ssh_server.port), ("127.0.0.1", 0))
    assert [(gap.kind, gap.is_open) for gap in seen.observation.gaps] == [("elsewhere", True), ("connection", True)]


def with_asyncssh(server, work):
    async def main():
        options = {"username": server.user, "client_keys": [server.secret], "known_hosts": None, "agent_path": None}
        async with asyncssh.connect("localhost", server.port, **options) as connection:
            await work(connection)

    with record() as seen:
        asyncio.run(main())
    return seen


def test_asyncssh(ssh_server, sftp_home):
    async def work(connection):
        async with connection.start_sftp_client() as sftp:
            await sftp.get("in.csv", "down.csv")
            await sftp.put("up.csv", "async.part")
            await sftp.posix_rename("async.part", "async.csv")

    assert flow(with_asyncssh(ssh_server, work), sftp_home) == "up.csv ~/in.csv > down.csv ~/async.csv"


def test_a_command_or_a_tunnel_through_asyncssh_is_an_open_gap(ssh_server):
    async def work(connection):
        await connection.run("true")
        await connection.open_connection("127.0.0.1", ssh_server.port)

    gaps = with_asyncssh(ssh_server, work).observation.gaps
    assert [(gap.kind, gap.is_open) for gap in gaps] == [("elsewhere", True), ("connection", True)]
