import io
import tempfile

import boto3
import fsspec
import obstore.store
import pandas as pd
import polars as pl
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from boto3.s3.transfer import TransferConfig

from contrail.capture import recorder
from tests.support.recording import record

CSV = b"id,amount\n1,2\n"


@pytest.fixture
def s3(bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client = boto3.Session().client("s3")
    client.put_object(Bucket=bucket, Key="in.csv", Body=CSV)
    return client


def test_boto3_calls(s3, bucket):
    with record() as seen:
        s3.put_object(Bucket=bucket, Key="put.csv", Body=s3.get_object(Bucket=bucket, Key="in.csv")["Body"].read())
        s3.copy_object(Bucket=bucket, Key="copy of.csv", CopySource=f"{bucket}/in.csv")
        s3.put_object(Bucket=bucket, Key="folder/")
        s3.list_objects_v2(Bucket=bucket)
        with pytest.raises(s3.exceptions.NoSuchKey):
            s3.get_object(Bucket=bucket, Key="missing")
    assert seen.flow == "s3:in.csv > s3:copy of.csv s3:put.csv"
    assert {name.namespace for name in seen.observation.inputs} == {f"s3://{bucket}"}
    assert (seen.inputs["s3:in.csv"].size, seen.outputs["s3:put.csv"].size) == (len(CSV), len(CSV))


def test_multipart_uploads_and_copies(s3, bucket):
    parts = TransferConfig(multipart_threshold=1, multipart_chunksize=5 << 20)
    with record() as seen:
        s3.upload_fileobj(io.BytesIO(b"x" * (6 << 20)), bucket, "big", Config=parts)
        s3.copy({"Bucket": bucket, "Key": "in.csv"}, bucket, "copied", Config=parts)
        upload = s3.create_multipart_upload(Bucket=bucket, Key="abandoned")
        s3.abort_multipart_upload(Bucket=bucket, Key="abandoned", UploadId=upload["UploadId"])
    assert seen.flow == "s3:in.csv > s3:big s3:copied"


def test_columns_pass_through_downloads_and_uploads(s3, bucket):
    with record() as seen, tempfile.TemporaryDirectory() as scratch:
        s3.download_file(bucket, "in.csv", f"{scratch}/a.csv")
        pd.read_csv(f"{scratch}/a.csv")[["id"]].to_parquet(f"{scratch}/b.parquet")
        s3.upload_file(f"{scratch}/b.parquet", bucket, "out.parquet")
    assert (seen.flow, seen.columns) == ("s3:in.csv > s3:out.parquet", {"s3:in.csv.id > s3:out.parquet.id"})


def test_s3fs_and_a_staged_object(s3, bucket):
    filesystem = fsspec.filesystem("s3", skip_instance_cache=True)
    with record() as seen:
        with filesystem.open(f"{bucket}/_tmp/out.csv", "wb") as target:
            target.write(filesystem.cat(f"{bucket}/in.csv"))
        filesystem.mv(f"{bucket}/_tmp/out.csv", f"{bucket}/out.csv")
    assert seen.flow == "s3:in.csv > s3:out.csv"


def test_arrows_own_streams_on_s3(s3, bucket, minio):
    with record() as seen:
        native = pyarrow.fs.S3FileSystem(endpoint_override=minio.endpoint, region="us-east-1")
        with native.open_output_stream(f"{bucket}/out.tmp") as stream:
            stream.write(native.open_input_file(f"{bucket}/in.csv").read())
        native.move(f"{bucket}/out.tmp", f"{bucket}/out.csv")
    assert seen.flow == "s3:in.csv > s3:out.csv"


def test_a_native_client_is_a_gap(s3, bucket):
    store = obstore.store.from_url(f"s3://{bucket}", client_options={"allow_http": True})
    with record() as seen:
        assert store.get("in.csv").bytes() == CSV
    assert seen.observation.reasons == ["used native code of obstore"]


def test_frame_libraries_on_s3(s3, bucket, minio):
    native = pyarrow.fs.S3FileSystem(endpoint_override=minio.endpoint, region="us-east-1")
    with record() as seen:
        frame = pd.read_csv(f"s3://{bucket}/in.csv", storage_options={"skip_instance_cache": True})
        pl.from_pandas(frame).write_parquet(f"s3://{bucket}/polars.parquet", storage_options={"aws_allow_http": "true"})
        pq.write_to_dataset(pl.from_pandas(frame).to_arrow(), f"{bucket}/arrow", ["id"], filesystem=native)
        frame.to_parquet(f"s3://{bucket}/pandas", partition_cols=["id"], storage_options={"skip_instance_cache": True})
    assert seen.flow == "s3:in.csv > s3:arrow s3:pandas s3:polars.parquet"


def test_paused_uploads_stay_unseen_in_their_threads(s3, bucket):
    with record() as seen, recorder.paused():
        s3.upload_fileobj(io.BytesIO(CSV), bucket, "hidden")
    assert seen.flow == ">"


def test_google_cloud_storage(gcs, tmp_path):
    import gcsfs
    from google.cloud.storage import transfer_manager

    name = gcs.create_bucket()
    bucket = gcs.client().bucket(name)
    bucket.blob("in.csv").upload_from_string(CSV)
    bucket.blob("other.csv").upload_from_string(CSV)
    with record(tmp_path) as seen:
        bucket.blob("staged").upload_from_string(bucket.blob("in.csv").download_as_text())
        bucket.rename_blob(bucket.blob("staged"), "out.csv")
        bucket.blob("in.csv").download_to_filename(str(tmp_path / "local.csv"))
    assert seen.flow == "gs:in.csv > gs:out.csv local.csv"

    with record(tmp_path) as seen:
        pairs = [(bucket.blob(key), str(tmp_path / key)) for key in ("in.csv", "absent.csv")]
        transfer_manager.download_many(pairs, worker_type="thread")
        transfer_manager.upload_many([(str(tmp_path / "local.csv"), bucket.blob("up.csv"))], worker_type="thread")
    assert seen.flow == "gs:in.csv local.csv > gs:up.csv in.csv"

    filesystem = gcsfs.GCSFileSystem(**gcs.storage_options, skip_instance_cache=True)
    with record(tmp_path) as seen, filesystem.open(f"{name}/other.csv") as source:
        filesystem.pipe(f"{name}/piped.csv", source.read())
    assert seen.flow == "gs:other.csv > gs:piped.csv"


def test_azure(azurite, tmp_path):
    name = azurite.create_container()
    container = azurite.client().get_container_client(name)
    container.upload_blob("in.csv", CSV)
    options = {"connection_string": azurite.connection_string}
    with record(tmp_path) as seen:
        container.upload_blob("out.csv", container.download_blob("in.csv").readall())
        container.get_blob_client("copy.csv").start_copy_from_url(container.get_blob_client("in.csv").url)
        pd.read_csv(f"abfs://{name}/in.csv", storage_options=options).to_csv(
            f"abfs://{name}/pandas.csv", storage_options=options
        )
    assert seen.flow == "abfss:in.csv > abfss:copy.csv abfss:out.csv abfss:pandas.csv"
    assert {dataset.namespace for dataset in seen.observation.outputs} == {
        f"abfss://{name}@{azurite.account}.dfs.core.windows.net"
    }


def test_columns_pass_through_buffers(s3, bucket):
    s3.put_object(Bucket=bucket, Key="ca.pem", Body=b"-")
    with record() as seen:
        s3.get_object(Bucket=bucket, Key="ca.pem")
        frame = pd.read_csv(s3.get_object(Bucket=bucket, Key="in.csv")["Body"])
        s3.put_object(Bucket=bucket, Key="out.csv", Body=frame[["id"]].to_csv())
    assert (seen.flow, seen.columns) == ("s3:in.csv > s3:out.csv", {"s3:in.csv.id > s3:out.csv.id"})


def test_an_object_is_data_whatever_its_suffix(s3, bucket):
    s3.put_object(Bucket=bucket, Key="dump.sql", Body=b"INSERT INTO t VALUES (1)")
    with record() as seen:
        dump = s3.get_object(Bucket=bucket, Key="dump.sql")["Body"].read()
        for key in ("rows.yaml", "user_settings.json", "audit.log", "job.py"):
            s3.put_object(Bucket=bucket, Key=key, Body=dump)
    assert seen.flow == "s3:dump.sql > s3:audit.log s3:rows.yaml s3:user_settings.json"


@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_the_copies_in_a_cache_are_no_datasets(bucket, minio, cache):
    minio.client().put_object(Bucket=bucket, Key="in.csv", Body=b"id")
    options = {"s3": {"skip_instance_cache": True}}
    with record() as seen:
        with fsspec.open(f"{cache}::s3://{bucket}/in.csv", **options) as source:
            content = source.read()
        with fsspec.open(f"{cache}::s3://{bucket}/out.csv", "wb", **options) as target:
            target.write(content)
    assert seen.flow == "s3:in.csv > s3:out.csv"
