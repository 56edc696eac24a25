"""Each data file and each connection that strace saw is a dataset, or lies inside the scope of a gap."""

import functools
import http.server
import os
import pickle
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import psycopg
import pytest

from contrail.capture import locations
from tests.capture.strace import programs, trace
from tests.support.programs import require_program

PROJECT = Path(__file__).parents[3]
SWITCHED_OFF = [f"{name}-{probe}" for name, probe in programs.NEEDS]
NO_DATA = (
    "/proc/",
    "/sys/",
    "/dev/",
    "/etc/",
    "/usr/",
    "/lib/",
    "/var/lib/postgresql/",  # Debian's psql looks here for the settings of local servers
    f"{sys.prefix}/",
    f"{sys.base_prefix}/",
    f"{PROJECT}/",
)


@dataclass
class Run:
    """What strace saw of one program, and what capture reported."""

    read: set
    written: set
    namespaces: set
    inputs: list
    outputs: list
    gaps: list

    def unexplained(self):
        missed = []
        if not any(gap.could_reach("file") for gap in self.gaps):
            missed += [f"read {path}" for path in self.read if not holds(self.inputs, path)]
            missed += [f"wrote {path}" for path in self.written if not holds(self.outputs, path)]
        reported = {dataset.namespace for dataset in self.inputs + self.outputs}
        for namespace in self.namespaces - reported:
            if not any(gap.could_reach(namespace) for gap in self.gaps):
                missed.append(f"connected to {namespace}")
        return missed


def holds(datasets, path):
    """A dataset is the file, a folder above it, or a table in it."""
    places = filter(None, map(locations.local_path, datasets))
    return any(fnmatch(path, place) or path.startswith(f"{place}/") for place in places)


def contents(folder):
    return {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def data_files(used, before, folder):
    """The files that were there and were read, and those that last and have changed."""
    after = contents(folder)
    read = used.read & before.keys()
    written = {path for path in used.written & after.keys() if after[path] != before.get(path)}
    elsewhere = {path for path in used.read | used.written if not path.startswith((*NO_DATA, f"{folder}/"))}
    elsewhere = {path for path in elsewhere if os.path.isfile(path)}
    return read | (elsewhere - used.written), written | (elsewhere & used.written)


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    programs.prepare(folder)
    return folder


@pytest.fixture(scope="module")
def web_port(given):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=given)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def servers(given, web_port, postgres, minio):
    """The environment that leads to them, and the namespace behind each port."""
    database = postgres.create_database()
    with psycopg.connect(database) as connection:
        connection.execute("CREATE TABLE orders AS SELECT 1 AS id")
    bucket = minio.create_bucket()
    minio.client().upload_file(given / "in.csv", bucket, "in.csv")
    environment = minio.environment | {"DATABASE": database, "BUCKET": bucket, "WEB_PORT": str(web_port)}
    namespaces = {
        postgres.port: f"postgres://127.0.0.1:{postgres.port}",
        int(minio.endpoint.rpartition(":")[2]): f"s3://{bucket}",
    }
    return environment | {"NO_PROXY": "127.0.0.1"}, namespaces


@pytest.fixture(scope="module")
def runs(tmp_path_factory, given, servers):
    strace = require_program("strace", apt="strace", conda="strace")
    environment, namespaces = servers
    root = tmp_path_factory.mktemp("strace")
    folders = {name: root / "runs" / name for name in [*programs.PROGRAMS, *SWITCHED_OFF]}
    before = {name: contents(shutil.copytree(given, folder, symlinks=True)) for name, folder in folders.items()}

    tracer = [strace, *trace.OPTIONS, f"--trace={trace.CALLS}", f"--output={root}/log"]
    runner = [sys.executable, "-m", "tests.capture.strace.runner", root]
    subprocess.run([*tracer, *runner], cwd=PROJECT, env=os.environ | environment, check=True)
    used = trace.read_log(root / "log", root / "runs")

    def run_of(name):
        reported = pickle.loads((root / f"{name}.pickle").read_bytes())
        assert not isinstance(reported, str), reported
        read, written = data_files(used[name], before[name], folders[name])
        reached = {namespaces.get(port, f"http://127.0.0.1:{port}") for port in used[name].ports}
        assert read or written or reached, "strace saw nothing to compare with"
        return Run(read, written, reached, *reported)

    return run_of


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_what_strace_saw_is_a_dataset_or_inside_a_gap(runs, name):
    if name == "native_key_value_files":
        pytest.importorskip("_dbm", reason="this Python was built without it")
    run = runs(name)
    assert run.unexplained() == []
    if name in programs.ORDINARY:
        assert run.gaps == []


@pytest.mark.parametrize("name", SWITCHED_OFF)
def test_the_comparison_fails_without_a_probe(runs, name):
    run = runs(name)
    is_ordinary = name.partition("-")[0] in programs.ORDINARY
    assert run.unexplained() or (is_ordinary and run.gaps)
