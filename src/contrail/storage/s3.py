"""Choose how to reach S3: obstore, which is several times quicker, wherever it would act just as boto3 does."""

import functools
import importlib.util
import os
from datetime import datetime, timedelta, timezone
from typing import Any

from contrail.storage import Store
from contrail.storage.s3_boto import BotoStore, client_config
from contrail.storage.s3_obstore import ObstoreStore, can_run_here
from contrail.support.settings import setting
from contrail.xcom.errors import StorageError
from contrail.xcom.host import Connection, Host
from contrail.xcom.locations import BasePath

_SIMPLE_EXTRAS = {"aws_access_key_id", "aws_secret_access_key", "aws_session_token", "region_name", "endpoint_url"}


def open_s3(base: BasePath, connection: Connection | None, host: Host) -> Store:
    extra = {name: value for name, value in (connection.extra if connection else {}).items() if value not in (None, "")}
    if connection and (extra.keys() - _SIMPLE_EXTRAS or setting("session_factory", "aws")):
        return BotoStore(base, host.s3_client(connection.conn_id))

    keys = _connection_keys(connection, extra) if connection else None
    endpoint = extra.get("endpoint_url") or _environment("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    region = extra.get("region_name") or _environment("AWS_DEFAULT_REGION", "AWS_REGION")
    may_use_obstore = importlib.util.find_spec("obstore") and can_run_here()
    if may_use_obstore and endpoint and (known := keys or _environment_keys()):
        # Everything is stated, so boto3, which takes a third of a second to start, is not needed.
        return ObstoreStore(base, endpoint, region or "us-east-1", lambda: _credential(*known))

    import boto3

    session = boto3.Session(*(keys or ()), region_name=region)
    if (credentials := session.get_credentials()) is None:
        raise StorageError(
            f"Cannot open {base}: there are no AWS credentials. Name a connection, as in s3://conn_id@bucket"
        )
    client = session.client("s3", endpoint_url=endpoint, config=client_config())
    if not may_use_obstore or not (found := _find_region(client, base.bucket)):
        return BotoStore(base, client)
    if found != client.meta.region_name:
        client = session.client("s3", found, endpoint_url=endpoint)
    return ObstoreStore(base, client.meta.endpoint_url, found, functools.partial(_renewed_credential, credentials))


def _connection_keys(connection: Connection, extra: dict[str, Any]) -> tuple[str, str, str | None] | None:
    """None for a connection that holds no keys, which in Airflow stands for the default credentials."""
    for key, secret in (
        (connection.login, connection.password),
        (extra.get("aws_access_key_id"), extra.get("aws_secret_access_key")),
    ):
        if key and secret:
            return key, secret, extra.get("aws_session_token")
    return None


def _environment_keys() -> tuple[str, str, str | None] | None:
    key, secret = _environment("AWS_ACCESS_KEY_ID"), _environment("AWS_SECRET_ACCESS_KEY")
    return (key, secret, _environment("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")) if key and secret else None


def _environment(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _find_region(client: Any, bucket: str) -> str | None:
    """boto3 follows a bucket to its region and obstore does not. S3 names the region even when it refuses."""
    try:
        response = client.head_bucket(Bucket=bucket)
    except client.exceptions.ClientError as error:
        response = error.response
    metadata = response["ResponseMetadata"]
    region = metadata["HTTPHeaders"].get("x-amz-bucket-region")
    return str(region or client.meta.region_name) if region or metadata["HTTPStatusCode"] == 200 else None


def _credential(key: str, secret: str, token: str | None, expires: datetime | None = None) -> dict[str, Any]:
    return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": expires}


def _renewed_credential(credentials: Any) -> dict[str, Any]:
    # botocore renews credentials that have less than ten minutes left.
    frozen = credentials.get_frozen_credentials()
    return _credential(
        frozen.access_key, frozen.secret_key, frozen.token, datetime.now(timezone.utc) + timedelta(minutes=9)
    )
