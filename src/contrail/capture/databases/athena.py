"""Athena's catalog, read through Glue's and Athena's own APIs. That runs no query, and so scans and costs nothing."""

import base64
import functools
import json
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from contrail.capture import locations, recorder, reports
from contrail.capture.databases.base import ANSWER_SECONDS, CATALOG_SECONDS, Table
from contrail.capture.databases.warehouse import Name, Warehouse
from contrail.capture.observed_facets import standard_facet
from contrail.model import systems
from contrail.model.lineage import Column, DatasetId
from contrail.sql.types import TableInfo, TableName

GLUE = "awsdatacatalog"

_ENCODED_VIEW = re.compile(r"/\* Presto View: (\S+) \*/")
_NOT_SHOWN = ("EntityNotFoundException", "AccessDeniedException", "MetadataException")


class Athena(Warehouse):
    def __init__(self, client: Any, catalog: str | None, database: str | None) -> None:
        """`client` is the task's own, of botocore."""
        region = client.meta.region_name
        domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
        namespace = f"awsathena://athena.{region}.{domain}"
        super().__init__(systems.of_scheme("awsathena"), namespace, catalog or GLUE, database or "default")
        self._client = client
        self._known = self.answers().others

    def describe(self, names: Sequence[Name]) -> Iterator[Table]:
        for name in names:
            try:
                yield self._from_glue(name) if name[0] == GLUE else self._from_athena(name)
            except sys.modules["botocore.exceptions"].ClientError as error:
                if error.response["Error"]["Code"] not in _NOT_SHOWN:
                    raise

    def table(self, name: TableName) -> TableInfo | None:
        """A table and its folder are one dataset, so that what writes the files is upstream of what queries them."""
        info = super().table(name)
        folder = info and self._known.get(info.name.parts)
        dataset = info and self.dataset(info.name)
        if isinstance(folder, DatasetId) and dataset and recorder.current:
            facet = standard_facet("symlinks", identifiers=[folder._asdict() | {"type": "LOCATION"}])
            recorder.current.add(reports.Described(dataset, self.tables[name].columns, {"symlinks": facet}))
        return info

    def _from_glue(self, name: Name) -> Table:
        found = self._own_client("glue").get_table(DatabaseName=name[1], Name=name[2])["Table"]
        storage = found.get("StorageDescriptor", {})
        table = Table(name, _columns(storage.get("Columns", []) + found.get("PartitionKeys", [])))
        if found.get("TableType") == "VIRTUAL_VIEW":
            return table._replace(view_kind="VIEW", query=_view_query(found.get("ViewOriginalText")))
        if "TargetTable" in found:
            return table._replace(gap=self.gap("used a link to a table of another account", also_reaches=["s3://"]))
        if storage.get("Location", "").startswith("s3"):
            self._known[name] = locations.locate(storage["Location"])
        return table

    def _from_athena(self, name: Name) -> Table:
        athena = self._own_client("athena")
        found = athena.get_table_metadata(CatalogName=name[0], DatabaseName=name[1], TableName=name[2])["TableMetadata"]
        table = Table(name, _columns(found.get("Columns", []) + found.get("PartitionKeys", [])))
        return table._replace(view_kind="VIEW") if "VIEW" in found.get("TableType", "") else table

    def _own_client(self, service: str) -> Any:
        if (service, self._client) not in self._known:
            self._known[service, self._client] = own_client(self._client, service)
        return self._known[service, self._client]


def own_client(tasks_client: Any, service: str) -> Any:
    """With the task's keys, but without its event handlers, stubs and retries."""
    meta = tasks_client.meta
    keys = tasks_client._request_signer._credentials.get_frozen_credentials()
    config = sys.modules["botocore.config"].Config(
        connect_timeout=CATALOG_SECONDS,
        read_timeout=ANSWER_SECONDS,
        retries={"total_max_attempts": 1},
        proxies=meta.config.proxies,
    )
    # Where the task talks to something in AWS's place, nothing of ours may go to AWS.
    is_at_aws = re.search(r"\.(?:amazonaws\.com(?:\.cn)?|api\.aws)/?$", meta.endpoint_url)
    keeps_endpoint = not is_at_aws or service == meta.service_model.service_name
    return _own_session().create_client(
        service,
        region_name=meta.region_name,
        endpoint_url=meta.endpoint_url if keeps_endpoint else None,
        aws_access_key_id=keys.access_key,
        aws_secret_access_key=keys.secret_key,
        aws_session_token=keys.token,
        config=config,
    )


@functools.cache
def _own_session() -> Any:
    """Each session reads the services' descriptions anew, which is slow."""
    return sys.modules["botocore.session"].Session()


def _columns(listed: list[dict[str, str]]) -> tuple[Column, ...]:
    return tuple(Column(column["Name"], column.get("Type")) for column in listed)


def _view_query(text: str | None) -> str | None:
    encoded = _ENCODED_VIEW.match(text or "")
    return str(json.loads(base64.b64decode(encoded[1]))["originalSql"]) if encoded else text
