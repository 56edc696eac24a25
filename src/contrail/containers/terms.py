"""What a container is told. None of it is a credential for anything."""

import json
from typing import NamedTuple

from contrail.capture import locations
from contrail.model.lineage import DatasetId, FileId

FOLDER = "/.contrail"
WORK_FOLDER = f"{FOLDER}-work"
TERMS_FILE = "terms.json"
REPORT_FILE = "report"


class Mount(NamedTuple):
    target: str
    namespace: str | None = None
    """That of its source. None for a source that does not outlast the task."""
    source: str = ""


class Terms(NamedTuple):
    key: str
    """Seals the lines that come back."""
    uses_log: bool
    """Whether those go to the container's log, for want of a way to fetch a file."""
    command: list[str] | None
    """None where only the image knows it."""
    folder: str | None
    mounts: list[Mount]
    given_variables: list[str]
    """Those that the task has set. Their values may have come from data, so they vouch for no name."""
    written: list[str]
    """The task's command and arguments, as its DAG spells them."""
    decisions: str | None
    """See `privacy/decisions.py`. None where they could not be fetched."""

    def as_text(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_text(cls, text: str) -> "Terms":
        terms = cls(**json.loads(text))
        return terms._replace(mounts=[Mount(*mount) for mount in terms.mounts])

    def source_of(self, path: str) -> FileId | None:
        """The name that a file of the container has outside it. Scratch has none."""
        around = [mount for mount in self.mounts if f"{path}/".startswith(f"{mount.target.rstrip('/')}/")]
        mount = max(around, key=lambda mount: len(mount.target), default=None)
        if mount is None or mount.namespace is None:
            return None
        name = mount.source.rstrip("/") + path.removeprefix(mount.target.rstrip("/"))
        if not mount.namespace.startswith("file"):  # a bucket
            name = name.lstrip("/")
        return FileId(mount.namespace, name or "/")

    def name_outside(self, dataset: DatasetId) -> DatasetId | None:
        """Also for a table in a database file."""
        path = locations.local_path(dataset)
        if path is None:
            return dataset
        source = self.source_of(path)
        if source is None or dataset.namespace == "file":
            return source
        if not source.is_local:  # a database's namespace has room only for a path
            place = source.namespace.partition("://")[2]
            source = FileId("file", f"/{place}/{source.name.lstrip('/')}")
        return locations.after_move(dataset, FileId("file", path), source)
