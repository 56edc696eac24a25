import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrail.model.paths import fold_path

UUID = "3f2b8c1e-9a4d-4c57-8e21-0b6f5d7a9c10"


@pytest.mark.parametrize(
    ("path", "name", "partition"),
    [
        ("ev/dt=2026-05-12/part-0.parquet", "ev", "dt=2026-05-12"),
        ("/lake/ev/dt=2026-05-12/", "/lake/ev", "dt=2026-05-12"),
        ("ev/dt=2026-05-12/orders.parquet", "ev/orders.parquet", "dt=2026-05-12"),
        ("ev/ds=20260512/0.parquet", "ev", "ds=20260512"),
        ("ev/ts=2026-05-12 07%3A00%3A00/data_0.csv", "ev", "ts=2026-05-12 07%3A00%3A00"),
        ("ev/year=2026/month=5/day=12/hour=07/x.csv", "ev/x.csv", "year=2026/month=5/day=12/hour=07"),
        ("ev/dt=__HIVE_DEFAULT_PARTITION__/000000_0", "ev", "dt=__HIVE_DEFAULT_PARTITION__"),
        ("ev/2026/05/12/x.csv", "ev/x.csv", "2026/05/12"),
        ("ev/2026/05/12/07/part-0.csv", "ev", "2026/05/12/07"),
        ("ev/2026/05/x.csv", "ev/x.csv", "2026/05"),
        ("ev/20260512/x.csv", "ev/x.csv", "20260512"),
        ("ev/2026-05-12.csv", "ev", "2026-05-12"),
        ("ev/2026-05-12T07:00:00+00:00/x.csv", "ev/x.csv", "2026-05-12T07:00:00+00:00"),
        ("out/orders_2026-05-12.csv", "out/orders_*.csv", "2026-05-12"),
        ("out/orders_20260512T070000.csv.gz", "out/orders_*.csv.gz", "20260512T070000"),
        ("ev/country=DE/dt=2026-05-12/part-0.parquet", "ev/country=DE", "dt=2026-05-12"),
        ("dt=2026-05-12/part-0.parquet", "/", "dt=2026-05-12"),
        ("ev/*/*.parquet", "ev", None),
        ("ev/**/*", "ev", None),
        ("ev/dt=*/country=*/part-*.parquet", "ev", None),
        ("ev/*/orders.parquet", "ev/orders.parquet", None),
        (f"ev/{UUID}.parquet", "ev", "uuid=*"),
        (f"ev/{UUID}.parquet/part-0.parquet", "ev", "uuid=*"),
        (f"out/orders-{UUID.upper()}.CSV", "out/orders-*.CSV", "uuid=*"),
        (f"out/orders_{UUID.replace('-', '')}.json.gz", "out/orders_*.json.gz", "uuid=*"),
        (f"out/orders_20260512{UUID[8:]}.csv", "out/orders_*.csv", "uuid=*"),
        (f"out/orders_2026-05-12_{UUID}.csv", "out/orders_*_*.csv", "2026-05-12/uuid=*"),
        (f"out/export_{UUID}", "out/export_*", "uuid=*"),
        (f"out/runs/{UUID}/orders.csv", "out/runs/orders.csv", "uuid=*"),
        (f"ev/run_id={UUID}/part-0.parquet", "ev", "run_id=*"),
        ("ev/ts=1780000000/x.csv", "ev/x.csv", "ts=*"),
        ("ev/1780000000/x.csv", "ev/x.csv", "time=*"),
        ("ev/1780000000123.json", "ev", "time=*"),
        ("out/orders_1780000000.csv", "out/orders_*.csv", "time=*"),
        ("out/orders_1780000000.123456.csv", "out/orders_*.csv", "time=*"),
        ("out/store_42_1780000000.csv", "out/store_42_*.csv", "time=*"),
        ("out/orders_000123.csv", "out/orders_*.csv", "number=*"),
        ("out/batch_1234567.csv", "out/batch_*.csv", "number=*"),
        ("out/export_20260512.csv", "out/export_*.csv", "20260512"),
    ],
)
def test_partitions_fold_into_their_dataset(path, name, partition):
    assert fold_path(path) == (name, partition)


@pytest.mark.parametrize(
    "part",
    [
        f"part-00000-{UUID}-c000.snappy.parquet",
        f"part-00000-{UUID}.c000.snappy.parquet",
        f".part-00000-{UUID}-c000.csv.crc",
        "part-r-00001",
        "part-0.parquet",
        "part.12.parquet",
        "03.part",
        f"{UUID.replace('-', '')}-0.parquet",
        "00000000.parquet",
        "data_0.parquet",
        f"data_{UUID}.parquet",
        "_SUCCESS",
    ],
)
def test_part_files_fold_into_their_folder(part):
    assert fold_path(f"ev/{part}") == ("ev", None)


@pytest.mark.parametrize(
    "path",
    [
        "ev/dt=2026-02-30/x.csv",
        "ev/2026/02/30/x.csv",
        "ev/2026/13/01",
        "ev/month=13",
        "ev/20261345/x.csv",
        "ev/customer=20260512/x.csv",
        "ev/country=DE/x.csv",
        "reports/2026/summary.csv",
        "orders/120260512.json",
        "hr/part-time.csv",
        "hr/parts.csv",
        "customers/42.csv",
        "survey/data_1.csv",
        "out/orders_*.csv",
        f"metastore/{UUID}/tables/{UUID}",
        f"warehouse/orders-{UUID.replace('-', '')}/data",
        f"tenants/{UUID}/orders.csv",
        f"out/customer_{UUID}.csv",
        f"out/customerId-{UUID}.csv",
        f"out/tenant_{UUID[:24]}000000000123.csv",
        f"ev/tenant={UUID}/x.csv",
        "ev/account=1780000000/x.csv",
        "customers/1780000000/orders.csv",
        "out/account_id_1780000000.csv",
        "out/store_000123.csv",
        "out/orders_1234567.csv",
        "out/export_2025.csv",
        "out/region_01.csv",
        "prices/000001.csv",
        "a//b",
        "ev/part-0" + "-c1" * 500 + "!",
    ],
)
def test_what_may_be_other_data_is_kept(path):
    assert fold_path(path) == (path, None)


def test_other_keys_fold_only_below_the_root_and_their_values_are_masked():
    path = "/lake/env=prod/ev/email=a@b.example/dt=2026-05-12/0.parquet"
    assert fold_path(path, root="/lake/env=prod/ev/") == ("/lake/env=prod/ev", "email=*/dt=2026-05-12")
    assert fold_path(path, root="/lake/env=prod/e").name == "/lake/env=prod/ev/email=a@b.example"


SEGMENTS = ["ev", "k=v", "dt=2026-05-12", "a_20260512.csv", "*", "%", "é\n", "runs", "users", UUID, "1780000000"]


@given(st.lists(st.sampled_from([*SEGMENTS, f"{UUID}.csv", f"{UUID}_000123.csv", "a_000123_000124.csv"]), min_size=1))
def test_a_folded_name_folds_to_itself(segments):
    name = fold_path("/".join(segments)).name
    assert fold_path(name) == (name, None)
