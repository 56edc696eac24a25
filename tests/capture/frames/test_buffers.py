import asyncio
import gzip
import io
import urllib.request
import zipfile
from pathlib import Path

import aiohttp
import boto3
import fsspec
import httpx
import pandas as pd
import pytest
import requests

from tests.support.frames import TABLES, escaped, lineage, traced


class Store:
    def __init__(self, bucket):
        self.bucket = bucket
        self.client = boto3.Session().client("s3")

    def body(self, key):
        return self.client.get_object(Bucket=self.bucket, Key=key)["Body"]

    def put(self, key, body):
        self.client.put_object(Bucket=self.bucket, Key=key, Body=body)

    def url(self, key):
        return self.client.generate_presigned_url("get_object", {"Bucket": self.bucket, "Key": key})

    def buffer(self, key):
        buffer = io.BytesIO()
        self.client.download_fileobj(self.bucket, key, buffer)
        buffer.seek(0)
        return buffer

    def saved(self, key):
        Path(f"saved-{key}").write_bytes(self.body(key).read())
        return f"saved-{key}"


@pytest.fixture
def s3(bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = Store(bucket)
    for name, columns in TABLES.items():
        store.put(name, pd.DataFrame(columns).to_csv(index=False))
    return store


async def fetch(url):
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return await response.text()


DOWNLOADS = {
    "stream": lambda s3, key: s3.body(key),
    "decoded stream": lambda s3, key: io.TextIOWrapper(s3.body(key), encoding="utf-8"),
    "bytes": lambda s3, key: io.BytesIO(s3.body(key).read()),
    "text": lambda s3, key: io.StringIO(s3.body(key).read().decode()),
    "buffer": Store.buffer,
    "saved": Store.saved,
    "fsspec": lambda s3, key: io.BytesIO(fsspec.filesystem("s3", skip_instance_cache=True).cat(f"{s3.bucket}/{key}")),
    "requests": lambda s3, key: io.StringIO(requests.get(s3.url(key)).text),
    "raw": lambda s3, key: requests.get(s3.url(key), stream=True).raw,
    "httpx": lambda s3, key: io.BytesIO(httpx.get(s3.url(key)).content),
    "urllib": lambda s3, key: io.BytesIO(urllib.request.urlopen(s3.url(key)).read()),
    "aiohttp": lambda s3, key: io.StringIO(asyncio.run(fetch(s3.url(key)))),
}


@pytest.mark.parametrize("way", DOWNLOADS)
def test_two_downloads_keep_their_own_columns(s3, tmp_path, way):
    with traced(tmp_path) as seen:
        first, second = (DOWNLOADS[way](s3, key) for key in ("o", "c"))
        orders, customers = pd.read_csv(first), pd.read_csv(second)
        pd.DataFrame({"n": orders.id, "mail": customers.email}).to_csv("out", index=False)
        for saved in tmp_path.glob("saved-*"):
            saved.unlink()
    assert lineage(seen) == "n: s3:o.id; mail: s3:c.email"
    assert [column.name for column in seen.inputs["s3:o"].columns] == list(TABLES["o"])
    assert {seen.short(source) for source in seen.outputs["out"].origins.followed} == {"s3:o", "s3:c"}


@pytest.mark.parametrize(
    "unpack",
    [
        lambda s3: io.BytesIO(gzip.decompress(s3.body("gz").read())),
        lambda s3: gzip.GzipFile(fileobj=s3.body("gz")),
        lambda s3: zipfile.ZipFile(s3.buffer("zip")).open("c.csv"),  # noqa: SIM115
    ],
)
def test_a_download_is_followed_through_unpacking(s3, tmp_path, unpack):
    text, archive = s3.body("c").read(), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packing:
        packing.writestr("c.csv", text)
    s3.put("gz", gzip.compress(text))
    s3.put("zip", archive.getvalue())
    with traced(tmp_path) as seen:
        pd.read_csv(unpack(s3))[["email"]].to_csv("out", index=False)
    (source,) = seen.inputs
    assert lineage(seen) == f"email: {source}.email"


def through_buffer(s3, key, frame):
    buffer = io.BytesIO()
    frame.to_parquet(buffer)
    buffer.seek(0)
    s3.client.upload_fileobj(buffer, s3.bucket, key)


def through_text_buffer(s3, key, frame):
    buffer = io.StringIO()
    frame.to_csv(buffer, index=False)
    s3.put(key, buffer.getvalue().encode())


@pytest.mark.parametrize(
    "upload", [lambda s3, key, frame: s3.put(key, frame.to_csv(index=False)), through_buffer, through_text_buffer]
)
def test_two_copies_through_buffers_stay_unrelated(s3, tmp_path, upload):
    with traced(tmp_path) as seen:
        orders, customers = pd.read_csv(s3.buffer("o")), pd.read_csv(s3.buffer("c"))
        upload(s3, "a", orders[["id"]])
        upload(s3, "b", customers[["id"]])
    assert (lineage(seen, "s3:a"), lineage(seen, "s3:b")) == ("id: s3:o.id", "id: s3:c.id")
    assert not seen.outputs["s3:a"].origins.escaped


def test_bytes_that_the_program_changed_are_of_unknown_origin(s3, tmp_path):
    with traced(tmp_path) as seen:
        text = s3.body("c").read().decode().replace("name,email", "email,name")
        pd.read_csv(io.StringIO(text))[["email"]].to_csv("out", index=False)
    assert (lineage(seen), escaped(seen)) == ("email: ?", {"s3:c.*"})


def test_a_buffer_with_more_than_one_frame_gives_no_edge(s3, tmp_path):
    with traced(tmp_path) as seen:
        buffer = io.StringIO()
        for key in ("o", "c"):
            pd.read_csv(s3.body(key))[["id"]].to_csv(buffer, index=False)
        s3.put("out", buffer.getvalue())
    assert (seen.columns, escaped(seen, "s3:out")) == (set(), {"s3:o.id", "s3:c.id"})


def test_bytes_that_the_program_holds_may_feed_what_it_writes_by_hand(s3, tmp_path):
    with traced(tmp_path) as seen:
        content = s3.body("c").read()
        pd.read_csv(io.BytesIO(content), usecols=["id"])
        Path("out").write_bytes(content[:40])
    assert escaped(seen) == {"s3:c.***"}


def test_equal_downloads_give_no_guess(s3, tmp_path):
    s3.put("twin", s3.body("c").read())
    with traced(tmp_path) as seen:
        first, _ = s3.buffer("c"), s3.buffer("twin")
        pd.read_csv(first)[["id"]].to_csv("out", index=False)
    assert (seen.columns, escaped(seen)) == (set(), {"s3:c.*", "s3:twin.*"})
