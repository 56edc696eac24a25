"""Base paths, and the names of the objects below them."""

import hashlib
import posixpath
import re
import uuid
from dataclasses import dataclass, field
from typing import NamedTuple

from contrail.xcom.errors import XComError

# Not urlsplit: a run id may hold `#` or `?`, and the stock backend leaves them as they are.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(?:([^/]*)@)?([^/@]*)(.*)", re.DOTALL)
_SCHEME_ALIASES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfss": "abfs", "adl": "abfs", "az": "abfs", "local": "file"}

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SUFFIX = r"(?:\.(?:gz|zst|lz4|bz2|xz|lzma|zip))?"
_OWN_FILE = re.compile(r"[0-9a-f]{32}(?:\.(?P<owner>[0-9a-f]{12}-[0-9a-f]{6}))?\.xcom")
# The second form is the stock backend's from Airflow 3.4 on.
_STOCK_FILE = re.compile(rf"(?<=/)(?:{_UUID}(?:\.json)?|(?:ti|write)-{_UUID}/[^/]+\.json){_SUFFIX}\Z")
_OBJECT_ID = re.compile(rf"{_UUID}|[0-9a-f]{{32}}")

_NEEDS_ESCAPE = re.compile(rb"[^A-Za-z0-9_.:+-]|\A\.|\.\Z")
_MAX_SEGMENT = 200
_SHORTENED = "=="


class Origin(NamedTuple):
    """The task that an XCom belongs to."""

    dag_id: str
    run_id: str
    task_id: str


@dataclass(frozen=True)
class BasePath:
    """A folder of XCom objects. `root` is `bucket/prefix`, or an absolute path for `file`."""

    scheme: str
    root: str
    conn_id: str | None = None
    as_written: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str) -> "BasePath":
        text = f"file://{text}" if text.startswith("/") else text
        if not (match := _URL.fullmatch(text)):
            raise XComError("must be a URL, such as s3://conn_id@bucket/xcom or file:///var/lib/xcom")
        if re.search(r"\s[#;]", text):
            raise XComError("ends in a comment, which Airflow takes as part of the value. Put it on a line of its own")
        scheme, conn_id, host, path = match.groups()
        scheme = _canonical_scheme(scheme)
        if ":" in (conn_id or "") + host:
            raise XComError("must hold no password or port: name an Airflow connection, as in s3://conn_id@bucket/xcom")
        if scheme == "file":
            if host or not path:
                raise XComError("must be absolute, with three slashes, as in file:///var/lib/xcom")
        elif not host:
            raise XComError(f"must name a bucket, as in {scheme}://bucket/xcom")
        elif ".." in path.split("/"):
            raise XComError("must not hold `..`")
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
        if not (match := _URL.fullmatch(url)) or _canonical_scheme(match[1]) != self.scheme:
            return None
        path = match[3] + match[4]
        return path[len(self.root) + 1 :] if path.startswith(f"{self.root}/") else None


class ObjectName(NamedTuple):
    """What the name of an XCom object tells. `origin` is None where the name does not give the task for certain."""

    origin: Origin | None
    owner: str | None
    depth: int  # folders above the file: three, unless it belongs to another base path further down

    @classmethod
    def parse(cls, name: str) -> "ObjectName | None":
        """None for a file that is no XCom."""
        *folders, file = name.split("/")
        if own := _OWN_FILE.fullmatch(file):
            is_certain = len(folders) == 3 and not any(_SHORTENED in folder for folder in folders)
            return cls(Origin(*map(_unescape, folders)) if is_certain else None, own["owner"], len(folders))
        if stock := _STOCK_FILE.search(name):
            folders = name[: stock.start() - 1].split("/")
            return cls(Origin(*folders) if len(folders) == 3 else None, None, len(folders))
        return None


def owner_mark(deployment_id: str, base_url: str) -> str:
    return f"{deployment_id}-{hashlib.sha256(base_url.rstrip('/').encode()).hexdigest()[:6]}"


def new_name(origin: Origin, owner: str | None) -> str:
    return f"{folder_of(origin)}/{uuid.uuid4().hex}{f'.{owner}' if owner else ''}.xcom"


def folder_of(origin: Origin) -> str:
    return "/".join(map(escape, origin))


def belongs_to(name: str, origin: Origin) -> bool:
    """Whether the object is in the task's folder, as this backend or the stock one spells it."""
    return name.startswith((f"{folder_of(origin)}/", f"{'/'.join(origin)}/"))


def is_object_name(name: str) -> bool:
    return bool(_OWN_FILE.fullmatch(name.rpartition("/")[2]) or _STOCK_FILE.search(name))


def is_contained(name: str) -> bool:
    """Whether the name, joined to a base path, stays below it."""
    return "\0" not in name and not {"", ".", ".."} & set(name.split("/"))


def looks_like_stock_url(text: str) -> bool:
    return len(text) < 4096 and bool(_URL.match(text) and _STOCK_FILE.search(text))


def object_ids(text: str) -> list[str]:
    """The random ids in a name or URL. The last tells an object from all others, however its path is spelled."""
    stock = _STOCK_FILE.search(text)
    return _OBJECT_ID.findall(stock[0])[:1] if stock else _OBJECT_ID.findall(text)


def escape(identifier: str) -> str:
    """An id as one folder name that every store takes as it is. `=` escapes, since some clients would re-encode `%`."""
    raw = identifier.encode(errors="surrogatepass")
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"=%02X" % match[0][0], raw).decode()
    if 0 < len(escaped) <= _MAX_SEGMENT:
        return escaped
    return f"{escaped[: _MAX_SEGMENT - 18]}{_SHORTENED}{hashlib.sha256(raw).hexdigest()[:16]}"


def _unescape(folder: str) -> str:
    raw = re.sub(rb"=([0-9A-F]{2})", lambda match: bytes([int(match[1], 16)]), folder.encode(errors="replace"))
    return raw.decode(errors="replace")


def _canonical_scheme(scheme: str) -> str:
    return _SCHEME_ALIASES.get(scheme.lower(), scheme.lower())
