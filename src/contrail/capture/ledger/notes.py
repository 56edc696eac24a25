"""What the ledger knows of each file and table."""

from dataclasses import dataclass, field

from contrail.model.facets import Json
from contrail.model.lineage import Column, DatasetId, FileId


@dataclass(slots=True)
class Notes:
    """What is known of one file or table, beside its place in the flow."""

    observed: bool = False
    written: bool = False
    write_may_have_failed: bool = False
    replaced: bool = False
    """A file that was written anew, and not added to."""
    emptied: bool = False
    """The same for a table's folder, of which a replaced file says nothing."""
    read_first: bool = False
    """Read on its own before any write, so its earlier content is an input."""
    fresh: bool = False
    """Made during the recording by something that was not watched."""
    folded: bool = False
    gathered: bool = False
    """A folder or a glob that counts as written only to pass its files through, should they go."""
    ensured: bool = False
    by_sql_alone: bool = False
    """Last written by a tool's statements, which nothing in the task's memory could reach."""
    plain_reads: int = 0
    plain_writes: int = 0
    """How often the program itself has opened it, for another purpose than to hand it to a frame's reader or writer."""
    is_traced: bool = False
    """A traced frame was written to it."""
    holds_frame: bool = False
    holds_rows: bool = False
    """Written by the `csv` module."""
    columns: tuple[Column, ...] = ()
    rows_read: int | None = None
    rows_written: int | None = None
    uncounted: bool = False
    size: int | None = None
    unless_still: tuple[int, int] | None = None
    copy_of: DatasetId | None = None
    is_cached: bool = False
    """In a folder that a tool has tagged as its cache."""
    other_name: FileId | None = None
    """Where the file really lies, if its path leads through a symbolic link."""
    sent_as: FileId | None = None
    """An endpoint's name, without the parts that may be data."""
    facets: Json = field(default_factory=dict)

    def forget_rows(self) -> None:
        """The dataset was emptied, so the count of its written rows begins again."""
        self.rows_written = None
        self.uncounted = False
