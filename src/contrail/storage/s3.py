"""Choose how to reach S3: obstore, which is several times quicker, wherever it would act just as boto3 does.

boto3 finds the credentials, the region and the endpoint for both, unless all of them are plainly stated.
"""

import functools
import importlib.util
import os
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from contrail.storage import Store
from contrail.storage.boto_client import BotoStore, client_config
from contrail.storage.connections import Connection, Connections
from contrail.storage.errors import StorageError
from contrail.storage.obstore_client import can_run_here, open_bucket
from contrail.storage.paths import BasePath
from contrail.storage.retries import Limits
from contrail.support.settings import setting

_SIMPLE_EXTRAS = {"aws_access_key_id", "aws_secret_access_key", "aws_session_token", "region_name", "endpoint_url"}
_CONFIG_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
_CERTIFICATE_VARIABLES = ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE")
# boto3 reaches directory buckets and access points on Outposts by rules of their own.
_SPECIAL_BUCKETS = ("--x-s3", "--xa-s3", "--op-s3")


class _Keys(NamedTuple):
    key: str
    secret: str
    token: str | None


def open_s3(base: BasePath, connection: Connection | None, airflow: Connections | None, limits: Limits) -> Store:
    extra = {}
    keys = None
    if connection and airflow:
        extra = {name: value for name, value in connection.extra.items() if value not in (None, "")}
        if extra.keys() - _SIMPLE_EXTRAS or setting("session_factory", "aws"):
            return BotoStore(base, limits, airflow.s3_client(connection.conn_id, client_config(limits)))
        keys = _connection_keys(connection, extra)
    region = extra.get("region_name") or _environment("AWS_DEFAULT_REGION", "AWS_REGION")

    known_keys = keys or _environment_keys()
    endpoint = extra.get("endpoint_url") or _environment("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    if known_keys and endpoint and not _has_more_settings() and _suits_obstore(base, endpoint):
        # Everything is stated, so boto3, which takes a third of a second to start, is not needed.
        return open_bucket(base, limits, endpoint, region or "us-east-1", functools.partial(_credential, known_keys))
    return _open_as_boto3_does(base, limits, keys, region, extra.get("endpoint_url"))


def _open_as_boto3_does(
    base: BasePath, limits: Limits, keys: _Keys | None, region: str | None, endpoint: str | None
) -> Store:
    import botocore.session

    session = botocore.session.Session()
    if keys:
        session.set_credentials(*keys)
    if region:  # in the session, where the client that assumes a role finds it too
        session.set_config_variable("region", region)
    credentials = session.get_credentials()
    if credentials is None:
        raise StorageError(f"Cannot open {base}: there are no AWS credentials")

    client = session.create_client("s3", endpoint_url=endpoint, config=client_config(limits))
    through_boto = BotoStore(base, limits, client)
    if _is_tuned(session, client) or not _suits_obstore(base, client.meta.endpoint_url):
        return through_boto
    # boto3 follows a bucket to its region, and obstore does not.
    region = through_boto.region()
    if not region:
        return through_boto
    if region != client.meta.region_name:
        client = session.create_client("s3", region, endpoint_url=endpoint)
    renewed = functools.partial(_renewed_credential, credentials)
    return open_bucket(base, limits, client.meta.endpoint_url, region, renewed)


def _has_more_settings() -> bool:
    """Whether boto3 would read anything beside the keys, the endpoint and the region."""
    for variable, default in _CONFIG_FILES.items():
        if os.path.isfile(os.path.expanduser(os.path.expandvars(os.environ.get(variable, default)))):
            return True
    return any(name.startswith(("AWS_S3_", "AWS_USE_", "AWS_IGNORE_")) for name in os.environ)


def _is_tuned(session: Any, client: Any) -> bool:
    """Whether a profile or a variable changes how requests are addressed, signed or trusted."""
    config = client.meta.config
    if session.get_scoped_config().get("ca_bundle") or config.signature_version != "s3v4":
        return True
    if session.get_config_variable("use_fips_endpoint") or session.get_config_variable("use_dualstack_endpoint"):
        return True
    return bool(set(config.s3 or ()) - {"us_east_1_regional_endpoint"})


def _suits_obstore(base: BasePath, endpoint: str) -> bool:
    if not importlib.util.find_spec("obstore") or not can_run_here() or base.bucket.endswith(_SPECIAL_BUCKETS):
        return False
    # obstore refuses certificates that boto3 accepts, such as the usual self-signed one.
    if endpoint.startswith("https:") and _environment(*_CERTIFICATE_VARIABLES):
        return False
    return not _may_use_proxy(endpoint)


def _may_use_proxy(endpoint: str) -> bool:
    """The two clients read these variables differently, but agree on a host that `no_proxy` names in full."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        return False
    exempt = (_environment("no_proxy", "NO_PROXY") or "").replace(" ", "").split(",")
    return urlsplit(endpoint).hostname not in exempt


def _connection_keys(connection: Connection, extra: dict[str, Any]) -> _Keys | None:
    """None for a connection that holds no keys, which in Airflow stands for the default credentials."""
    for key, secret in (
        (connection.login, connection.password),
        (extra.get("aws_access_key_id"), extra.get("aws_secret_access_key")),
    ):
        if key and secret:
            return _Keys(key, secret, extra.get("aws_session_token"))
    return None


def _environment_keys() -> _Keys | None:
    key = _environment("AWS_ACCESS_KEY_ID")
    secret = _environment("AWS_SECRET_ACCESS_KEY")
    if not key or not secret:
        return None
    return _Keys(key, secret, _environment("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"))


def _environment(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _credential(keys: _Keys, expires: datetime | None = None) -> dict[str, Any]:
    return {"access_key_id": keys.key, "secret_access_key": keys.secret, "token": keys.token, "expires_at": expires}


def _renewed_credential(credentials: Any) -> dict[str, Any]:
    # Only botocore knows when they expire, so obstore is made to ask it again at once.
    frozen = credentials.get_frozen_credentials()
    expires = datetime.now(timezone.utc) + timedelta(seconds=1)
    return _credential(_Keys(frozen.access_key, frozen.secret_key, frozen.token), expires)
