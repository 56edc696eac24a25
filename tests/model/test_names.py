import pytest

from contrail.model.names import canonical, readings, uri


@pytest.mark.parametrize(
    ("sent", "wanted"),
    [
        (("s3a://b", "/k"), ("s3://b", "k")),
        (("S3N://B/", "k/"), ("s3://b", "k")),
        (("s3://b/raw", "k"), ("s3://b", "raw/k")),
        (("s3://b", "s3a://b/k"), ("s3://b", "k")),
        (("s3://b", "/"), ("s3://b", "/")),
        (("gcs://b", "ev/dt=2026-05-12/part-0.parquet"), ("gs://b", "ev")),
        (("abfs://box@account.dfs.core.windows.net", "/k"), ("abfss://box@account.dfs.core.windows.net", "k")),
        (("postgresql://DB", "shop.public.t"), ("postgres://db:5432", "shop.public.t")),
        (("postgresql+psycopg2://me:p@ss@db:6432/", "t"), ("postgres://db:6432", "t")),
        (("postgres://[::1]", "t"), ("postgres://[::1]:5432", "t")),
        (("snowflake://Org-Account.snowflakecomputing.com:443", "db.s.t"), ("snowflake://org-account", "DB.S.T")),
        (("snowflake://a", 'db."S"."mixed.Case"'), ("snowflake://a", 'DB.S."mixed.Case"')),
        (("hdfs://node:8020", "warehouse//t/"), ("hdfs://node", "/warehouse/t")),
        (("file://", "/a/./b/../c"), ("file", "/a/c")),
        (("file://localhost", "/a"), ("file", "/a")),
        (("file", "file:///a"), ("file", "/a")),
    ],
)
def test_spellings_are_merged(sent, wanted):
    assert canonical(*sent).dataset == canonical(*wanted).dataset == wanted


@pytest.mark.parametrize(
    "name",
    [
        ("s3://b", "Key"),
        ("s3://b", "a//b"),
        ("postgres://db:5432", "Shop.events_20260512"),
        ("sqlite:///Data/dt=2026-05-12/shop.db", "orders"),
        ("xcom://Prod", "dag.task.2026-05-12"),
        ("file://host", "/a"),
        ("My Namespace", "/a/2026-05-12"),
    ],
)
def test_other_names_are_left_alone_and_can_be_read_back_from_their_uri(name):
    assert canonical(*name).dataset == name
    assert name in set(readings(uri(*name)))
