"""The URL of a folder of objects."""

import posixpath
import re
from dataclasses import dataclass, field

from contrail.storage.errors import StorageError

# Not urlsplit: a run id may hold `#` or `?`, and the stock backend leaves them as they are.
URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(?:([^/]*)@)?([^/@]*)(.*)", re.DOTALL)
_SCHEME_ALIASES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfss": "abfs", "adl": "abfs", "az": "abfs", "local": "file"}


@dataclass(frozen=True)
class BasePath:
    """A folder of objects. `root` is `bucket/prefix`, or an absolute path for `file`."""

    scheme: str
    root: str
    conn_id: str | None = None
    as_written: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str) -> "BasePath":
        if text.startswith("/"):
            text = f"file://{text}"
        match = URL.fullmatch(text)
        if not match:
            raise StorageError("must be a URL, such as s3://conn_id@bucket/xcom or file:///var/lib/xcom")
        if re.search(r"\s[#;]", text):
            raise StorageError(
                "ends in a comment, which Airflow takes as part of the value. Put it on a line of its own"
            )
        scheme, conn_id, host, path = match.groups()
        scheme = _canonical_scheme(scheme)
        if ":" in (conn_id or "") + host:
            raise StorageError(
                "must hold no password or port: name an Airflow connection, as in s3://conn_id@bucket/xcom"
            )
        if scheme == "file":
            if host or not path:
                raise StorageError("must be absolute, with three slashes, as in file:///var/lib/xcom")
        elif not host:
            raise StorageError(f"must name a bucket, as in {scheme}://bucket/xcom")
        elif ".." in path.split("/"):
            raise StorageError("must not hold `..`")
        return cls(scheme, host + posixpath.normpath(f"/{path.lstrip('/')}").rstrip("/"), conn_id or None, text)

    @property
    def bucket(self) -> str:
        return self.root.partition("/")[0]

    @property
    def prefix(self) -> str:
        """What every key in the bucket starts with: nothing, or a path that ends in a slash."""
        return f"{self.root}/".partition("/")[2]

    def __str__(self) -> str:
        return f"{self.scheme}://{self.root}"

    def url(self, name: str) -> str:
        return f"{self}/{name}"

    def name_of(self, url: str) -> str | None:
        """The part of the URL after this path, whichever connection it names, or None if it starts elsewhere."""
        match = URL.fullmatch(url)
        if not match or _canonical_scheme(match[1]) != self.scheme:
            return None
        path = match[3] + match[4]
        return path[len(self.root) + 1 :] if path.startswith(f"{self.root}/") else None


def is_contained(name: str) -> bool:
    """Whether the name, joined to a base path, stays below it."""
    return "\0" not in name and not {"", ".", ".."} & set(name.split("/"))


def _canonical_scheme(scheme: str) -> str:
    return _SCHEME_ALIASES.get(scheme.lower(), scheme.lower())
