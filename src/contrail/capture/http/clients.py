"""Tell from the packages that made a request whether its endpoint is all that it touched."""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from contrail.capture import callers
from contrail.capture.probe import is_within
from contrail.privacy.words import word_set

MAX_FILES_OF_A_PACKAGE = 200
HTTP_CLIENTS = ("requests", "urllib3", "httpx", "httpx2", "aiohttp", "httplib2", "tenacity")
"""With what retries for them. They only carry out the requests of others."""

_RUN_WORK_ELSEWHERE = word_set(
    """
    aiodocker docker podman python_on_whales kubernetes kubernetes_asyncio kr8s pykube lightkube hera nomad
    databricks databricks_cli databricks_api livy pylivy dbtc dbt_cloud airbyte airbyte_api fivetran fivetran_provider
    fivetran_provider_async airflow_provider_fivetran airflow_provider_hightouch airflow_provider_census astronomer
    jenkins jenkinsapi prefect dagster_graphql ray anyscale modal kfp sagemaker mlflow nipyapi winrm pypsrp
    tableauserverclient looker_sdk google.cloud azure oci ibm_cloud_sdk_core yandexcloud alibabacloud_tea_openapi
    trino prestodb pyhive impala clickhouse_connect clickhouse_driver pydruid pinotdb pydrill dremio firebolt
    tdclient pytd odps teradatasql thrift snowflake dbt
    """
)
"""What they ask of a server may read and write anything."""

# Their data has other names than the URLs that they use.
_NAME_DATA_OTHERWISE = frozenset(
    {"fsspec", "gcsfs", "adlfs", "s3fs", "minio", "oss2", "hdfs", "pywebhdfs", "pyiceberg", "sqlalchemy", "pip"}
)
# Any other provider of Airflow's may be one that starts work elsewhere.
_PROVIDERS_OF_APIS = frozenset(
    f"airflow.providers.{name}"
    for name in (
        *("http", "standard", "common.compat", "airtable", "asana", "atlassian", "cohere", "facebook", "github"),
        *("openai", "salesforce", "segment", "zendesk", "google.suite", "amazon.aws.transfers.http_to_s3"),
        "google.cloud.transfers.http_to_gcs",
    )
)
_RUN_A_TASK = ("airflow.sdk.execution_time", "airflow.models.taskinstance", "contrail.cli")
_PLUMBING = frozenset({"contrail", "airflow", *HTTP_CLIENTS, *sys.stdlib_module_names})


def within_the_task(modules: Sequence[str]) -> list[str]:
    """Below a task lie the frames of the executor that forked it."""
    return list(takewhile(lambda module: not is_within(module, _RUN_A_TASK), modules))


def runs_work_elsewhere(module: str) -> bool:
    if module.startswith("airflow.providers."):
        return not is_within(module, _PROVIDERS_OF_APIS)
    return _is_installed(module) and is_within(module, _RUN_WORK_ELSEWHERE)


def hides_its_data(module: str) -> bool:
    """Whether an endpoint would be the wrong dataset for this module's requests."""
    if runs_work_elsewhere(module):
        return True
    return _is_installed(module) and (is_within(module, _NAME_DATA_OTHERWISE) or _is_database_driver(module))


def _is_installed(module: str) -> bool:
    file = _file_of(module)
    return bool(file) and callers.is_installed(module, file)


def _file_of(module: str) -> str:
    return str(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "")


def _is_database_driver(module: str) -> bool:
    package = module.partition(".")[0]
    homes = (module, module.rpartition(".")[0], package, f"{package}.dbapi", f"{package}.db")
    return any("paramstyle" in getattr(sys.modules.get(home), "__dict__", ()) for home in homes)


def files_of(modules: Sequence[str]) -> tuple[str, ...]:
    """Those of the installed clients among some callers, in which the paths of their API are spelled out."""
    calling = [module for module in modules if _is_client(module)]
    packages = {module.partition(".")[0] for module in calling} - _PLUMBING
    loaded = [module for package in packages for module in islice(_loaded_of(package), MAX_FILES_OF_A_PACKAGE)]
    return tuple(sorted({file for file in map(_file_of, [*calling, *loaded]) if file.endswith(".py")}))


def _is_client(module: str) -> bool:
    is_plumbing = module.partition(".")[0] in _PLUMBING and not module.startswith("airflow.providers.")
    return not is_plumbing and _is_installed(module)


def _loaded_of(package: str) -> Iterator[str]:
    return (module for module in list(sys.modules) if module.partition(".")[0] == package)
