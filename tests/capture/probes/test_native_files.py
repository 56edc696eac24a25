"""Libraries that open files from native code."""

import io
from pathlib import Path

import cv2
import duckdb
import h5py
import lightgbm
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyogrio.raw
import pytest
import rasterio
import safetensors.numpy
import soundfile
import tables
import xgboost
from lxml import etree, html, objectify
from pyiceberg.catalog.sql import SqlCatalog

from contrail.capture import recorder
from tests.support.recording import record

pytestmark = pytest.mark.filterwarnings("ignore")

GRID = np.eye(4, dtype="uint8")
LABELS = [0, 1, 0, 1]
FRAME = pd.DataFrame({"id": [1, 2]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write_xml(path):
    etree.ElementTree(etree.Element("a")).write(path)


def stream_xml(path):
    with etree.xmlfile(path) as file:
        file.write(etree.Element("a"))


def store_frame(path):
    with pd.HDFStore(path) as store:
        store["rows"] = FRAME


def load_frame(path):
    with pd.HDFStore(path, "r") as store:
        return store["rows"]


def write_layer(path):
    pyogrio.raw.write(path, None, [np.array([1])], ["id"], driver="GPKG")


def write_raster(path):
    rasterio.open(path, "w", driver="GTiff", width=1, height=1, count=1, dtype="uint8").close()


def train_xgboost():
    return xgboost.train({"nthread": 1}, xgboost.DMatrix(GRID, label=LABELS), 1)


def train_lightgbm():
    return lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(GRID * 1.0, label=LABELS), 1)


SEEN_WHOLE = {
    "h5py.h5": (lambda path: h5py.File(path, "w").close(), lambda path: h5py.File(path).close()),
    "appended.h5": (lambda path: h5py.File(Path(path), "a").close(), lambda path: h5py.File(name=path).close()),
    "tables.h5": (lambda path: tables.open_file(path, "w").close(), lambda path: tables.open_file(path).close()),
    "store.h5": (store_frame, load_frame),
    "pandas.h5": (lambda path: FRAME.to_hdf(path, key="rows"), pd.read_hdf),
    "a.nc": (lambda path: netCDF4.Dataset(path, mode="w").close(), lambda path: netCDF4.Dataset(path).close()),
    "a.wav": (lambda path: soundfile.write(path, np.zeros(4), 8000), soundfile.read),
    "a.safetensors": (lambda path: safetensors.numpy.save_file({"x": GRID}, path), safetensors.numpy.load_file),
    "model.ubj": (lambda path: train_xgboost().save_model(path), lambda path: xgboost.Booster(model_file=path)),
    "matrix.bin": (lambda path: xgboost.DMatrix(GRID).save_binary(path), xgboost.DMatrix),
    "rows.svm": (lambda path: Path(path).write_text("1 1:1"), lambda path: xgboost.DMatrix(f"{path}?format=libsvm")),
    "model.txt": (lambda path: train_lightgbm().save_model(path), lambda path: lightgbm.Booster(model_file=path)),
    "parsed.xml": (write_xml, lambda path: etree.parse(path)),
    "tree.xml": (stream_xml, lambda path: etree.ElementTree(file=path)),
    "events.xml": (write_xml, lambda path: list(etree.iterparse(path))),
    "objects.xml": (write_xml, lambda path: objectify.parse(path)),
    "page.html": (write_xml, html.parse),
}
SEEN_IN_PART = {
    "a.png": (lambda path: cv2.imwrite(path, GRID), lambda path: cv2.imread(path)),
    "a.xml": (lambda path: cv2.FileStorage(path, 1).release(), lambda path: cv2.FileStorage(path, 0).release()),
    "a.gpkg": (write_layer, pyogrio.raw.read),
    "a.tif": (write_raster, lambda path: rasterio.open(path).close()),
}


@pytest.mark.parametrize("name", [*SEEN_WHOLE, *SEEN_IN_PART])
def test_the_writer_and_the_reader_name_the_file(folder, name):
    write, read = (SEEN_WHOLE | SEEN_IN_PART)[name]
    with record(folder) as writer:
        write(name)
    with record(folder) as reader:
        read(name)
    assert (list(writer.inputs), list(writer.outputs)) == ([], [name])
    assert (list(reader.inputs), list(reader.outputs)) == ([name], [])
    if name in SEEN_WHOLE:
        assert writer.observation.gaps == reader.observation.gaps == []


def test_an_update_reads_and_writes(folder):
    h5py.File("a.h5", "w").close()
    with record(folder) as seen, h5py.File("a.h5", "r+") as file:
        file["x"] = [1]
    assert seen.flow == "a.h5 > a.h5"


def test_buffers_and_failures_leave_nothing(folder):
    with record(folder) as seen:
        h5py.File(io.BytesIO(), "w").close()
        netCDF4.Dataset("label.nc", "w", memory=1024).close()
        etree.parse(io.BytesIO(b"<a/>"))
        with pytest.raises(OSError):
            h5py.File("absent.h5")
    assert seen.flow == ">"


def test_the_libraries_classes_still_know_their_objects():
    safetensors.numpy.save_file({"x": GRID}, "a.safetensors")
    with record(), safetensors.safe_open("a.safetensors", "np") as file:
        assert isinstance(file, safetensors.safe_open)
        assert type(etree.ElementTree()) is etree._ElementTree


def follow_a_link():
    with h5py.File("a.h5", "w") as file:
        file["link"] = h5py.ExternalLink("other.h5", "/")
        return file["link"]


def map_another_file():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (1,), "u1", external=[("raw", 0, 1)])


STYLESHEET = """<stylesheet xmlns="http://www.w3.org/1999/XSL/Transform" version="1.0">
<template match="/"><copy-of select="document('other.xml')"/></template></stylesheet>"""


@pytest.mark.parametrize(
    ("work", "package"),
    [
        (follow_a_link, "h5py"),
        (map_another_file, "h5py"),
        (lambda: h5py.File("part%d.h5", "w", driver="family").close(), "h5py"),
        (lambda: etree.XSLT(etree.XML(STYLESHEET)), "lxml"),
        (lambda: etree.ElementTree(etree.Element("a")).xinclude(), "lxml"),
    ],
)
def test_a_file_that_leads_to_others_is_a_gap_in_local_files(work, package):
    h5py.File("other.h5", "w").close()
    with record() as seen:
        work()
    assert [gap[1:] for gap in seen.observation.gaps] == [("library", package, ("file",))]


@pytest.fixture
def catalog(folder):
    options = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}/lake"}
    with SqlCatalog("shop", **options) as catalog:
        catalog.create_namespace("raw")
        catalog.create_table("raw.orders", pa.schema({"id": pa.int64()})).append(pa.table({"id": [1]}))
        yield catalog


ICEBERG_READERS = {
    "pyiceberg": lambda catalog: catalog.load_table("raw.orders").scan().to_arrow(),
    "pandas": lambda catalog: pd.read_iceberg("raw.orders", "shop", catalog_properties=catalog.properties),
    "duckdb": lambda catalog: catalog.load_table("raw.orders").scan().to_duckdb("t").sql("FROM t").fetchall(),
    "polars by metadata": lambda catalog: pl.scan_iceberg(catalog.load_table("raw.orders").metadata_location).collect(),
    "polars": lambda catalog: pl.scan_iceberg(catalog.load_table("raw.orders")).collect(),
}
ICEBERG_WRITERS = {
    "pyiceberg": lambda catalog: catalog.load_table("raw.orders").append(pa.table({"id": [2]})),
    "pandas": lambda catalog: FRAME.to_iceberg(
        "raw.orders", "shop", catalog_properties=catalog.properties, append=True
    ),
    "polars": lambda catalog: pl.DataFrame({"id": [2]}).write_iceberg(catalog.load_table("raw.orders"), "append"),
    "lazy": lambda catalog: pl.LazyFrame({"id": [2]}).sink_iceberg(catalog.load_table("raw.orders"), mode="append"),
}


@pytest.mark.parametrize("library", ICEBERG_READERS)
def test_an_iceberg_table_is_read_as_its_folder(folder, catalog, library):
    with record(folder) as seen:
        ICEBERG_READERS[library](catalog)
    assert seen.flow == "lake/raw/orders >"


@pytest.mark.parametrize("library", ICEBERG_WRITERS)
def test_an_iceberg_table_is_written_as_its_folder(folder, catalog, library):
    with record(folder) as seen:
        ICEBERG_WRITERS[library](catalog)
    assert seen.flow == "> lake/raw/orders"


def test_duckdbs_iceberg_scan_of_a_metadata_file_reads_the_tables_folder(folder, catalog):
    metadata = catalog.load_table("raw.orders").metadata_location
    with record(folder) as seen, duckdb.connect() as db:
        # The extension would have to be downloaded, so a macro takes its place.
        with recorder.paused():
            db.execute("SET autoinstall_known_extensions = false; CREATE MACRO iceberg_scan(path) AS TABLE SELECT 1")
        db.execute(f"SELECT * FROM iceberg_scan('{metadata}')").fetchall()
    assert list(seen.inputs) == ["lake/raw/orders"]
