"""Turn hosts and URLs into the entries of a gap's scope, which `gaps.py` describes."""

import re

from contrail.model import systems
from contrail.model.gaps import ANYWHERE, LOCAL_FILES
from contrail.model.names import standard_namespace

# These systems name their data without the host that serves it.
_SERVED_AT = {
    r"(?:.*\.)?s3[.-](?:.*\.)?amazonaws\.com(?:\.cn)?": "s3://",
    r"athena\..*\.amazonaws\.com(?:\.cn)?": "awsathena://",
    r"redshift-data\..*\.amazonaws\.com(?:\.cn)?": "redshift://",
    r"(?:.*\.)?storage\.googleapis\.com": "gs://",
    r"bigquery\w*\.googleapis\.com": "bigquery://",
    r".*\.(?:blob|dfs)\.core\.windows\.net": "abfss://",
    r".*\.snowflakecomputing\.com": "snowflake://",
}
_AUTHORITY = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d{1,5}))?")


def of_endpoint(host: str, port: int | None) -> list[str]:
    """
    >>> of_endpoint("storage.googleapis.com", 443)
    ['//storage.googleapis.com:443', 'gs://']
    """
    host = host.lower().removesuffix(".")
    served = [kind for pattern, kind in _SERVED_AT.items() if re.fullmatch(pattern, host)]
    if ":" in host:
        host = f"[{host}]"
    return [f"//{host}:{port or ANYWHERE}", *served]


def of_url(url: str) -> list[str]:
    """Without its user and password.

    >>> of_url("postgresql://me:secret@db/shop"), of_url("s3a://lake/a.csv")
    (['//db:5432'], ['s3://lake'])
    """
    scheme, _, rest = url.partition("://")
    system = systems.of_client(scheme)
    authority = re.split("[/?#]", rest)[0]
    if system is systems.FILE or system.address == "path":
        return [LOCAL_FILES]
    if system.address != "host":
        return [f"{system.scheme}://"]
    address = _AUTHORITY.fullmatch(authority.rpartition("@")[2])
    if address is None:
        return [f"{system.scheme}://"] if system in systems.SYSTEMS else [ANYWHERE]
    if system.kind == "bucket":
        return [standard_namespace(f"{system.scheme}://{address[0]}")]
    port = int(address["port"]) if address["port"] else system.port
    return of_endpoint(address["host"] or address["ipv6"], port)


def host_of(entry: str) -> str | None:
    """The host or bucket that an entry tells, if it tells one."""
    address = _AUTHORITY.match(entry.partition("//")[2])
    if address is None:
        return None
    return address["host"] or address["ipv6"]


def without_host(entry: str) -> str:
    """
    >>> without_host("//db:5432"), without_host("s3://lake")
    ('//*:5432', 's3://')
    """
    if entry.startswith("//"):
        return f"//{ANYWHERE}:{entry.rpartition(':')[2]}"
    return f"{entry.partition('://')[0]}://"
