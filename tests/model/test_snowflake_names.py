"""One name for a Snowflake account.

OpenLineage's naming page gives `organization-account`, or `locator(.compliance)(.region)(.cloud)`. The spellings of
Airflow's provider and of dbt are those of `fix_account_name` in their source.
"""

import pytest

from contrail.model.names import standard_namespace

ACCOUNTS = {
    # The name: the connector's and Spark's host, SQLAlchemy's URL, and what the provider and dbt send.
    "acme-prod": ["ACME-prod.snowflakecomputing.com:443", "acme-prod", "acme-prod.eu-central-1.aws"],
    "acme-data-lake": ["acme-data-lake.snowflakecomputing.com", "acme-data_lake"],
    "acme-private": ["acme-private.privatelink.snowflakecomputing.com", "acme-private.privatelink.aws"],
    "acme-aws-prod": ["acme-aws-prod.snowflakecomputing.com", "acme.prod.aws"],
    "xy12345": ["xy12345.snowflakecomputing.com", "xy12345.us-west-2", "xy12345.us-west-1.aws"],
    "xy12345.eu-central-1.aws": [
        "xy12345.eu-central-1.snowflakecomputing.com",
        "xy12345.eu-central-1",
        "xy12345.eu-central-1.privatelink",
    ],
    "xy12345.us-east-2.aws": ["xy12345.us-east-2.aws.snowflakecomputing.com", "xy12345.us-east-2"],
    "xy12345.east-us-2.azure": ["xy12345.east-us-2.azure.snowflakecomputing.com"],
    "xy12345.us-central1.gcp": ["xy12345.us-central1.gcp.snowflakecomputing.com"],
    "xy12345.fhplus.us-gov-west-1.aws": ["xy12345.fhplus.us-gov-west-1.aws.snowflakecomputing.com"],
    "xy12345.cn-northwest-1.aws": ["xy12345.cn-northwest-1.aws.snowflakecomputing.cn"],
}


@pytest.mark.parametrize("name", ACCOUNTS)
def test_each_spelling_of_an_account_has_its_name(name):
    spellings = [name, *ACCOUNTS[name]]
    assert {standard_namespace(f"snowflake://{each}") for each in spellings} == {f"snowflake://{name}"}
