import pytest

from contrail.capture.databases.remote import Remote
from contrail.sql import TableName


@pytest.mark.parametrize(
    ("url", "dataset"),
    [
        (("snowflake", "acme-prod", 443, "dwh/raw", None), ("snowflake://acme-prod", "DWH.RAW.t")),
        (("bigquery", "project", None, "sales", None), ("bigquery", "project.sales.t")),
        (("trino", "Trino.local", None, "hive/web", None), ("trino://trino.local:8080", "hive.web.t")),
        (("mssql", "db", None, "shop", None), ("mssql://db:1433", "shop.dbo.t")),
        (("mariadb", "db", None, "shop", "shop"), ("mysql://db:3306", "shop.t")),
        (("db2", "db", 50000, "shop", "etl"), ("db2://db:50000", "shop.etl.t")),
    ],
)
def test_other_databases_are_named_as_openlineage_names_them(url, dataset):
    assert Remote.at(*url).dataset(TableName(("t",))) == dataset
