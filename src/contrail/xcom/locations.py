"""The names of the XCom objects below a base path.

    <dag>/<run>/<task>/<random id>.<mark>.xcom

In the three ids, `=XX` stands for any byte but a letter, a digit or one of `_.:+-`, and for a dot at either end.
`ownership` explains the mark.
"""

import hashlib
import re
import uuid
from typing import NamedTuple

from contrail.storage.paths import URL

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SUFFIX = r"(?:\.(?:gz|zst|lz4|bz2|xz|lzma|zip))?"
_OWN_FILE = re.compile(r"[0-9a-f]{32}(?:\.(?P<owner>[0-9a-f]{12}-[0-9a-f]{6}))?\.xcom")
# The second form is the stock backend's from Airflow 3.4 on.
_STOCK_FILE = re.compile(rf"(?<=/)(?:{_UUID}(?:\.json)?|(?:ti|write)-{_UUID}/[^/]+\.json){_SUFFIX}\Z")
_OBJECT_ID = re.compile(rf"{_UUID}|[0-9a-f]{{32}}")

_NEEDS_ESCAPE = re.compile(rb"[^A-Za-z0-9_.:+-]|\A\.|\.\Z")
_MAX_SEGMENT = 200
_SHORTENED = "=="

TASK_DEPTH = 3
"""An object is in the folder `dag/run/task`. One that lies deeper belongs to another base path further down."""


class Origin(NamedTuple):
    """The task that an XCom belongs to."""

    dag_id: str
    run_id: str
    task_id: str

    @property
    def run(self) -> tuple[str, str]:
        return self.dag_id, self.run_id


class ObjectName(NamedTuple):
    """What the name of an XCom object tells. `origin` is None where the name does not give the task for certain."""

    origin: Origin | None
    owner: str | None
    depth: int  # folders above the file

    @classmethod
    def parse(cls, name: str) -> "ObjectName | None":
        """None for a file that is no XCom."""
        *folders, file = name.split("/")
        origin = None
        if own := _OWN_FILE.fullmatch(file):
            is_shortened = any(_SHORTENED in folder for folder in folders)
            if len(folders) == TASK_DEPTH and not is_shortened:
                origin = Origin(*map(_unescape, folders))
            return cls(origin, own["owner"], len(folders))
        if stock := _STOCK_FILE.search(name):
            folders = name[: stock.start() - 1].split("/")
            if len(folders) == TASK_DEPTH:
                origin = Origin(*folders)
            return cls(origin, None, len(folders))
        return None


def owner_mark(deployment_id: str, base_url: str) -> str:
    site = hashlib.sha256(base_url.rstrip("/").encode()).hexdigest()[:6]
    return f"{deployment_id}-{site}"


def new_name(origin: Origin, owner: str | None) -> str:
    mark = f".{owner}" if owner else ""
    return f"{folder_of(origin)}/{uuid.uuid4().hex}{mark}.xcom"


def folder_of(origin: Origin) -> str:
    return "/".join(map(escape, origin))


def belongs_to(name: str, origin: Origin) -> bool:
    """Whether the object is in the task's folder, as this backend or the stock one spells it."""
    return name.startswith((f"{folder_of(origin)}/", f"{'/'.join(origin)}/"))


def is_object_name(name: str) -> bool:
    return bool(_OWN_FILE.fullmatch(name.rpartition("/")[2]) or _STOCK_FILE.search(name))


def looks_like_stock_url(text: str) -> bool:
    return len(text) < 4096 and bool(URL.match(text) and _STOCK_FILE.search(text))


def object_ids(text: str) -> list[str]:
    """The random ids in a name or URL. The last tells an object from all others, however its path is spelled."""
    if stock := _STOCK_FILE.search(text):
        return _OBJECT_ID.findall(stock[0])[:1]
    return _OBJECT_ID.findall(text)


def escape(identifier: str) -> str:
    """An id as one folder name that every store takes as it is. `=` escapes, since some clients would re-encode `%`."""
    raw = identifier.encode(errors="surrogatepass")
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"=%02X" % match[0][0], raw).decode()
    if 0 < len(escaped) <= _MAX_SEGMENT:
        return escaped
    ending = _SHORTENED + hashlib.sha256(raw).hexdigest()[:16]
    return escaped[: _MAX_SEGMENT - len(ending)] + ending


def _unescape(folder: str) -> str:
    raw = re.sub(rb"=([0-9A-F]{2})", lambda match: bytes([int(match[1], 16)]), folder.encode(errors="replace"))
    return raw.decode(errors="replace")
