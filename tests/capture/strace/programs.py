"""Programs for capture and strace to watch together. Each runs in a copy of the folder that `prepare` fills.

One that is `ordinary` must be seen in full. It names the probes without which it would not be.
"""

import asyncio
import csv
import dbm.dumb
import gzip
import json
import lzma
import mmap
import multiprocessing
import os
import pickle
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import boto3
import duckdb
import fsspec
import numpy as np
import pandas as pd
import polars as pl
import psycopg
import psycopg2
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet as pq
import requests
import sqlalchemy

PROGRAMS = {}
ORDINARY = set()
NEEDS = []
"""Pairs of a program and a probe."""

ROWS = {"id": [1, 2], "amount": [3, 4]}
GRID = np.eye(4, dtype="uint8")


def program(function, *probes):
    PROGRAMS[function.__name__] = function
    NEEDS.extend((function.__name__, probe) for probe in probes)
    return function


def needing(*probes):
    return lambda function: program(function, *probes)


def ordinary(*probes):
    def register(function):
        ORDINARY.add(function.__name__)
        return program(function, *probes)

    return register


def prepare(folder):
    frame = pd.DataFrame(ROWS)
    (folder / "sub").mkdir()
    for name in ("in.csv", "other.csv", "sub/inner.csv", "dump.sql", "rows.yaml"):
        frame.to_csv(folder / name, index=False)
    frame.to_parquet(folder / "in.parquet")
    frame.to_json(folder / "in.json", orient="records")
    np.save(folder / "in.npy", GRID)
    (folder / "in.xml").write_text("<rows><row id='1'/></rows>")
    (folder / "latest.csv").symlink_to("sub/inner.csv")
    shutil.make_archive(folder / "in", "zip", folder / "sub")
    shutil.make_archive(folder / "in", "gztar", folder / "sub")
    with closing(sqlite3.connect(folder / "in.db")) as database:
        frame.to_sql("orders", database)


def bucket_url(key):
    return f"s3://{os.environ['BUCKET']}/{key}"


def web_address():
    return "127.0.0.1", int(os.environ["WEB_PORT"])


def web_url():
    return f"http://127.0.0.1:{os.environ['WEB_PORT']}/in.csv"


# The standard library


@ordinary("storage.files")
def text_files():
    with open("in.csv") as source, open("out.csv", "w") as target:
        csv.writer(target).writerows(csv.reader(source))
    Path("out.pickle").write_bytes(pickle.dumps(json.loads(Path("in.json").read_text())))
    with open("other.csv", "a") as appended:
        appended.write("5,6\n")
    ElementTree.parse("in.xml").write("out.xml")


@ordinary()
def data_named_like_code():
    for source, target in (("dump.sql", "audit.log"), ("rows.yaml", "user_settings.json")):
        Path(target).write_text(Path(source).read_text())


@ordinary()
def copies_and_moves():
    shutil.copytree("sub", "copied")
    shutil.move("other.csv", "moved.csv")
    os.link("in.csv", "linked.csv")
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        os.replace(shutil.copy("in.json", scratch), "out.json")


@ordinary()
def descriptors_and_links():
    folder = os.open("sub", os.O_RDONLY)
    os.write(os.open("out.csv", os.O_WRONLY | os.O_CREAT, dir_fd=folder), Path("latest.csv").read_bytes())
    os.rename("in.json", "moved.json", dst_dir_fd=folder)
    os.truncate("other.csv", 1)
    with open("in.csv", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:2] = b"no"


@ordinary()
def archives():
    shutil.unpack_archive("in.tar.gz", "untarred")
    with zipfile.ZipFile("in.zip") as source, tarfile.open("out.tar.bz2", "w:bz2") as target:
        target.add(source.extract("inner.csv", "unzipped"))
    for compression in (gzip, lzma):
        with compression.open(f"out.{compression.__name__}", "wb") as file:
            file.write(b"1")


@ordinary("databases.sqlite")
def sqlite_files():
    with closing(sqlite3.connect("out.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("ATTACH 'in.db' AS source")
        database.execute("CREATE TABLE copied AS SELECT * FROM source.orders")


@program
def sqlite_backup():
    with closing(sqlite3.connect("in.db")) as source, closing(sqlite3.connect("out.db")) as target:
        source.backup(target)
        source.execute("VACUUM INTO 'vacuumed.db'")


@ordinary()
def key_value_files():
    with dbm.dumb.open("out") as database:
        database["a"] = "1"


@program
def native_key_value_files():
    with import_module("dbm.ndbm").open("out", "c") as database:
        database["a"] = "1"


@program
def c_library():
    library = import_module("ctypes").CDLL(None)
    library.write(library.creat(b"out.bin", 0o600), b"1", 1)


# Arrays and frames


@ordinary()
def numpy_files():
    np.savez("out.npz", np.load("in.npy", mmap_mode="r"))
    np.savetxt("out.txt", np.loadtxt("in.csv", delimiter=",", skiprows=1))
    np.fromfile("other.csv", dtype="uint8").tofile("out.bin")
    np.memmap("out.map", mode="w+", shape=4).flush()


@ordinary()
def pandas_files():
    pd.read_csv("in.csv").to_parquet("out.parquet")
    pd.read_parquet("in.parquet").to_parquet("parts", partition_cols=["id"])
    pd.read_json("in.json").to_feather("out.feather")
    pd.read_xml("in.xml").to_csv("out.csv.gz")


@ordinary("frames.polars")
def polars_files():
    pl.read_csv("in.csv").write_ipc("out.arrow")
    pl.scan_parquet("in.parquet").join(pl.scan_csv("sub/*.csv"), on="id").sink_parquet("out.parquet")


@ordinary("frames.pyarrow")
def arrow_files():
    pq.write_table(pa.csv.read_csv("in.csv"), "out.parquet")
    pa.dataset.write_dataset(pa.dataset.dataset("sub", format="csv"), "parts", format="ipc")
    pq.write_metadata(pq.read_schema("in.parquet"), "out.schema")
    filesystem, path = pa.fs.FileSystem.from_uri(os.path.abspath("other.csv"))
    with filesystem.open_input_stream(path) as source, filesystem.open_output_stream(f"{path}.gz") as target:
        target.write(source.read())
    pa.fs.copy_files(os.path.abspath("in.json"), os.path.abspath("out.json"))


@ordinary("databases.duckdb")
def duckdb_files():
    with duckdb.connect("out.duckdb") as database:
        database.execute("CREATE TABLE orders AS FROM 'in.parquet'")
        database.execute("COPY (FROM read_csv('sub/*.csv')) TO 'parts' (FORMAT parquet, PARTITION_BY id)")
        database.read_json("in.json").write_csv("out.csv")


@program
def duckdb_export():
    with duckdb.connect() as database:
        database.execute("CREATE TABLE texts AS FROM read_text('dump.sql')")
        database.execute("FROM parquet_metadata('in.parquet'), sniff_csv('in.csv')").fetchall()
        database.execute("EXPORT DATABASE 'exported'")


@ordinary()
def fsspec_files():
    with fsspec.open("zip://inner.csv::in.zip") as source, fsspec.open("out/rows.csv", "wb") as target:
        target.write(source.read())


# Native libraries, which are imported as the task runs


@ordinary("storage.native_files")
def hdf5_files():
    with import_module("h5py").File("out.h5", "w") as file:
        file["x"] = GRID
    import_module("netCDF4").Dataset("out.nc", "w").close()


@ordinary()
def pandas_store():
    with pd.HDFStore("out.h5") as store:
        store["rows"] = pd.read_csv("in.csv")


@ordinary()
def xml_and_tensors():
    import_module("lxml.etree").parse("in.xml").write("out.xml")
    import_module("safetensors.numpy").save_file({"x": GRID}, "out.safetensors")


@ordinary()
def boosted_trees():
    xgboost = import_module("xgboost")
    xgboost.train({"nthread": 1}, xgboost.DMatrix(GRID, label=[0, 1, 0, 1]), 1).save_model("out.ubj")


@program
def images():
    cv2 = import_module("cv2")
    cv2.imwrite("out.png", GRID)
    cv2.writeOpticalFlow("out.flo", np.zeros((2, 2, 2), "float32"))


@program
def shapefile():
    point = bytes.fromhex("0101000000") + bytes(16)
    points = np.array([point], dtype=object)
    import_module("pyogrio.raw").write("out.shp", points, [], [], geometry_type="Point", crs="EPSG:4326")


# Threads and processes


def copy_to(target):
    shutil.copy("in.csv", target)


@ordinary()
def threads():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(copy_to, ["a.csv", "b.csv"]))
    asyncio.run(asyncio.to_thread(copy_to, "c.csv"))


@ordinary()
def forks():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(copy_to, ["a.csv", "b.csv"])
    if os.fork() == 0:
        copy_to("c.csv")
        os._exit(0)
    os.wait()


@ordinary()
def python_children():
    subprocess.run([sys.executable, "-c", "open('a.csv', 'w').write(open('in.csv').read())"], check=True)
    subprocess.run(f"{sys.executable} -c 'print(input())' < other.csv > b.csv", shell=True, check=True)


@ordinary("processes.programs")
def shell_redirections():
    subprocess.run("mkdir made && echo 1 > made/out.csv && echo 2 >> other.csv", shell=True, check=True)


@ordinary("processes.programs")
def shell_programs():
    subprocess.run("sort -o sorted.csv in.csv && cp -r sub copied && gzip other.csv", shell=True, check=True)


@ordinary()
def shell_expansions():
    os.system('for file in sub/*.csv; do read line < "$file"; echo "$line" > "$file.head"; done')


def bash(script):
    subprocess.run(["bash", "-euc", script], check=True, stdout=subprocess.DEVNULL)


@ordinary()
def shell_filters():
    bash("""for n in a b; do awk -F, '{print $1}' in.csv | sed 1d | tee $n.txt | paste - other.csv > $n.csv; done""")


@ordinary()
def shell_archives():
    bash("tar czf sub.tgz sub; mkdir x; tar xf sub.tgz -C x; xz -k in.csv; mv other.csv x")


@ordinary()
def shell_sqlite():
    bash("sqlite3 made.db '.import --csv in.csv rows' '.once out.csv' 'SELECT * FROM rows'")


@ordinary()
def shell_curl():
    bash("curl -sfO http://127.0.0.1:$WEB_PORT/in.json --output-dir sub")


@ordinary()
def shell_postgres():
    bash(r"""psql $DATABASE -c "\copy orders TO 'out.csv'"; pg_dump $DATABASE -f orders.dump""")


@program
def isolated_python():
    subprocess.run([sys.executable, "-I", "-c", "open('out.csv', 'w').write(open('in.csv').read())"], check=True)


# Servers


@ordinary("databases.psycopg")
def postgres_through_psycopg():
    with psycopg.connect(os.environ["DATABASE"]) as connection:
        Path("out.txt").write_text(str(connection.execute("SELECT id FROM orders").fetchall()))


@ordinary("databases.psycopg2")
def postgres_through_psycopg2():
    with psycopg2.connect(os.environ["DATABASE"]) as connection, open("out.csv", "w") as file:
        connection.cursor().copy_expert("COPY orders TO STDOUT", file)


@ordinary()
def postgres_through_pandas():
    engine = sqlalchemy.create_engine(os.environ["DATABASE"].replace("postgresql", "postgresql+pg8000", 1))
    pd.read_csv("in.csv").to_sql("loaded", engine, if_exists="replace")


@ordinary("storage.s3")
def s3_through_boto3():
    client = boto3.client("s3")
    client.upload_file("in.csv", os.environ["BUCKET"], "boto.csv")
    client.download_file(os.environ["BUCKET"], "in.csv", "out.csv")


@ordinary()
def s3_through_arrow():
    filesystem = pa.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1")
    with filesystem.open_input_stream(bucket_url("in.csv").removeprefix("s3://")) as source:
        Path("out.csv").write_bytes(source.read())


@ordinary()
def s3_through_polars():
    pl.scan_csv(bucket_url("in.csv"), storage_options={"aws_allow_http": "true"}).sink_parquet("out.parquet")


@program
def s3_through_obstore():
    store = import_module("obstore.store").from_url(bucket_url(""), client_options={"allow_http": True})
    store.put("obstore.csv", b"1")


@program
def http_through_requests():
    Path("out.csv").write_bytes(requests.get(web_url()).content)


@program
def http_through_urllib():
    urllib.request.urlretrieve(web_url(), "out.csv")


@program
def http_through_pandas():
    pd.read_csv(web_url()).to_csv("out.csv")


@needing("network.sockets")
def raw_socket():
    with socket.create_connection(web_address()) as connection:
        connection.sendall(b"GET /in.csv HTTP/1.0\r\n\r\n")
        connection.recv(1)


@program
def raw_socket_in_asyncio():
    async def ask():
        reader, writer = await asyncio.open_connection(*web_address())
        writer.write(b"GET /in.csv HTTP/1.0\r\n\r\n")
        await reader.read()
        writer.close()

    asyncio.run(ask())


@program
def datagram():
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(Path("in.csv").read_bytes(), web_address())


@program
def shell_socket():
    host, port = web_address()
    subprocess.run(["bash", "-c", f"echo 'GET / HTTP/1.0\r\n\r' > /dev/tcp/{host}/{port}"], check=True)
