"""The columns that a program has loaded, so that those which it writes can be matched to them by name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from contrail.capture import origins
from contrail.capture.reports import Origin
from contrail.model.lineage import Column, ColumnEdge, DatasetId

MAX_NAMES = 60_000
MAX_ORIGINS = 100


@dataclass
class Memory:
    uses_frames: bool = False
    """Without frames, equal names are too weak a sign."""
    downloaded: DatasetId | None = None
    """The object that was fetched last, which a frame read from a buffer is taken to come from."""
    buffered: Sequence[Column] = ()
    """A frame that was written to a buffer, which the next upload is taken to hold."""
    _origins: dict[str, set[Origin]] = field(default_factory=dict)
    _used: set[str] = field(default_factory=set)

    def load(self, columns: Iterable[tuple[str, Origin]], *, replacing: bool = False) -> None:
        """With `replacing`, a column takes the place of one of its name that has been written out already."""
        for name, origin in columns:
            key = name.lower()
            if replacing and key in self._used:
                self._used.remove(key)
                del self._origins[key]
            if len(self._origins) < MAX_NAMES and len(known := self._origins.setdefault(key, set())) < MAX_ORIGINS:
                known.add(origin)

    def edges_into(self, target: DatasetId, names: Sequence[str]) -> set[ColumnEdge[DatasetId]]:
        """A matching name rules out no other source, so every column is also marked as the program's."""
        known = [name for name in names if self.uses_frames and name.lower() in self._origins]
        self._used.update(name.lower() for name in known)
        return origins.marks(target, names, "program") | {
            ColumnEdge(source, column, target, name, how.type, how.subtype, how.masking, inferred=True)
            for name in known
            for source, column, how in self._origins[name.lower()]
            if source != target
        }
