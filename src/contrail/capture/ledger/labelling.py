"""Tell the judge of labels what a finished recording read, and leave word of what it wrote."""

import re
from collections.abc import Callable, Collection
from functools import cache, cached_property

from contrail.capture.labels import samples
from contrail.capture.labels.judge import MAX_FILES_LOOKED_AT, Labels
from contrail.capture.labels.sightings import Places, Sightings
from contrail.capture.ledger.notes import Notes
from contrail.capture.ledger.scratch import before_glob
from contrail.capture.locations import folders_of
from contrail.capture.observation import Observation
from contrail.capture.reports import Heading
from contrail.model.endpoints import is_endpoint
from contrail.model.lineage import DatasetId, FileId, Step

MAX_COPIES = 20

_MAY_HOLD_LABELS = re.compile(
    r"(?i)(?:^|/)[^./]*$|\.(?:[ctp]sv|txt|dat|(?:nd)?jsonl?|xlsx?|parquet|pq|avro|orc|feather|arrow|zip|tar|tgz)\b[^/]*$"
)
_PLAIN_TEXT = (".csv", ".tsv", ".psv", ".txt", ".dat")
_PLAIN_JSON = (".json", ".jsonl", ".ndjson")


def is_table(node: DatasetId, notes: Notes) -> bool:
    return not isinstance(node, FileId) and not notes.holds_frame


class Labelling:
    """A *plain* file is one that was read or written without a frame, so that no library told its labels."""

    def __init__(
        self,
        net: Step[DatasetId],
        notes: dict[DatasetId, Notes],
        sightings: Sightings,
        seen: Observation,
        folded: Callable[[FileId], FileId],
    ) -> None:
        self._net = net
        self._notes = notes
        self._sightings = sightings
        self._seen = seen
        self._folded = folded
        self._made = {node for node in notes if notes[node].written} | seen.passed_through
        self._sources = net.reads - self._made
        self._plain_sources = [node for node in self._sources if not (notes[node].columns or notes[node].holds_frame)]
        self._may_have_downloaded = bool(seen.gaps) or any(map(is_endpoint, net.reads))
        self._is_noted = cache(seen.decisions.may_hold_cells)  # many files share their folders
        self.labels = Labels(sightings, seen)
        """Knows every source of names that the run had."""
        self._add_frames()
        self._add_files()
        self._add_tables()
        self._add_records()

    # What was read

    def _add_frames(self) -> None:
        for heading, places in self._sightings.read.items():
            has_unknown_cells = self._sightings.has_unknown_cells and places <= self._made
            if has_unknown_cells or any(map(self._has_header_by_hand, places)):
                heading = Heading(heading.labels)
            self.labels.add_source(heading, may_hold_cells=self._any_holds_cells(places))

    def _add_files(self) -> None:
        files = [node for node in self._notes if isinstance(node, FileId) and not self._notes[node].holds_frame]
        for file in files:
            own = self._notes[file]
            path = file.name if file.is_local else None
            form = samples.form_of(file.name)
            if own.copy_of or (self._sightings.has_unknown_cells and file in self._made):
                continue
            if own.columns and file in self._made and file in self._seen.roots and form == "schema":
                self.labels.add_defined_table(own.columns, from_labels=self._has_labels)  # by this run's own SQL
            elif own.columns:  # as DuckDB described it
                heading = samples.heading_of(form, own.columns, None, path)
                if self._has_header_by_hand(file):
                    heading = Heading(heading.labels)
                self.labels.add_source(heading, may_hold_cells=self._any_holds_cells({file}))
            elif path and (own.read_first or file in self._net.reads):
                self.labels.add_plain_file(file, self._holds_cells)

    def _add_tables(self) -> None:
        lasting = self._net.reads | self._net.writes
        for node, own in self._notes.items():
            if not is_table(node, own) or not own.columns:
                continue
            if own.ensured or self._net.lifecycle.get(node) not in (None, "TRUNCATE") or node not in lasting:
                from_labels = node.namespace.startswith("duckdb:") and self._has_labels
                self.labels.add_defined_table(own.columns, from_labels=from_labels)
            else:
                self.labels.add_table(own.columns, may_hold_cells=self._holds_cells(node))

    def _add_records(self) -> None:
        """The keys that records share are names only if the records may have come with them."""
        keys = self._sightings.record_keys
        if keys and not self._knows_every_name and not self._seen.code.running.makes_keys:
            may_hold_cells = any(map(self._holds_cells, self._plain_sources))
            self.labels.add_records(keys, self._local_cells, may_hold_cells=may_hold_cells)

    @cached_property
    def _has_labels(self) -> bool:
        files = (node for node in self._notes if isinstance(node, FileId))
        return self._seen.uses_frames or any(samples.form_of(file.name) != "schema" for file in files)

    @cached_property
    def _knows_every_name(self) -> bool:
        """Whether each source of the run tells its names, so that any other label was made from cells."""
        plain = self._plain_sources
        if self._seen.gaps or not self._sources or len(plain) > MAX_FILES_LOOKED_AT:
            return False
        if not all(_is_local(node, ".csv", ".tsv") for node in plain):
            return False
        kinds = {column.type or "" for node in self._sources for column in self._notes[node].columns}
        return not any("json" in kind.lower() for kind in kinds) and not self._seen.code.running.parses_json

    @cached_property
    def _local_cells(self) -> set[str]:
        files = sorted(node for node in self._sources if _is_local(node, ".csv", ".tsv"))
        return {cell for file in files[:MAX_FILES_LOOKED_AT] for cell in samples.cells_of_file(file.name)}

    def _has_header_by_hand(self, file: DatasetId | None) -> bool:
        """For a file that the run wrote and then read."""
        if file is None or file not in self._made or file in self._written_by_frames or self._notes[file].copy_of:
            return False
        is_no_download = self._notes[file].holds_rows or not self._may_have_downloaded
        return is_no_download and samples.form_of(file.name) != "schema" and self._makes_labels(file)

    @cached_property
    def _written_by_frames(self) -> Places:
        return set().union(*self._sightings.written.values())

    def _makes_labels(self, file: DatasetId) -> bool:
        code = self._seen.code.running
        return code.makes_keys if samples.form_of(file.name) == "json" else code.makes_header

    # What earlier writers have said

    def _holds_cells(self, node: DatasetId) -> bool:
        subjects = [self._subject(node)]
        if isinstance(node, FileId):
            subjects += [f"{node.namespace}/{folder}" for folder in folders_of(node.name)]  # written as one dataset
        if isinstance(node, FileId) and node in self._seen.roots:
            folder = before_glob(node.name).rstrip("/")
            below = node.name.removeprefix(folder).strip("/")
            depth = "*" if below and "/" not in below else "**"
            subjects.append(f"{node.namespace}/{folder}/{depth}")
        return any(map(self._is_noted, subjects))

    def _any_holds_cells(self, places: Places) -> bool:
        for place in places:
            origin = place and self._origin(place)
            if origin is None or (origin in self._made and not self._was_read_first(origin)):
                if self._passes_on_cells:
                    return True
            elif self._holds_cells(origin):
                return True
        return False

    def _was_read_first(self, node: DatasetId) -> bool:
        return node in self._notes and self._notes[node].read_first

    @cached_property
    def _passes_on_cells(self) -> bool:
        """Whether it read plain data whose labels may be cells. Beside a download, a small JSON file only steers."""
        sources = self._plain_sources
        if self._may_have_downloaded:
            sources = [node for node in sources if isinstance(node, FileId) and samples.form_of(node.name) != "json"]
        return any(map(self._holds_cells, sources))

    def _origin(self, node: DatasetId) -> DatasetId:
        for _ in range(MAX_COPIES):
            original = self._notes[node].copy_of if node in self._notes else None
            if original is None:
                break
            node = original
        return node

    def _subject(self, node: DatasetId) -> str:
        return "/".join(self._folded(node) if isinstance(node, FileId) else node)

    # What was written

    def leave_word(self, writes: Collection[DatasetId]) -> None:
        self.labels.note_frames()
        plain = []
        for node in sorted(writes):
            own = self._notes[node]
            if own.columns:
                self.labels.note_dataset(self._subject(node), own.columns, of_table=is_table(node, own))
            elif node in self._sightings.in_values:
                self._note_value(node)
            elif is_endpoint(node) and "." not in node.name.rpartition("/")[2]:
                continue  # an API does not hand back the document that it was sent
            elif isinstance(node, FileId) and not own.holds_frame:
                plain.append(node)
        self._note_plain_files(plain)
        for node in writes:
            if isinstance(node, FileId) and self._subject(node) in self.labels.noted:
                self._note_folders(self._folded(node))
        self._seen.decisions.save()

    def _note_folders(self, file: FileId) -> None:
        """For those who read it through a glob, or with its whole folder."""
        own_folder = file.name.rpartition("/")[0]
        self._seen.decisions.note_cells(f"{file.namespace}/{own_folder}/*")
        for folder in ("", *folders_of(own_folder)):
            self._seen.decisions.note_cells(f"{file.namespace}/{folder}/**")

    def _note_value(self, xcom: DatasetId) -> None:
        code = self._seen.code.running
        if self._knows_every_name or self._passes_on_cells or code.makes_keys or code.makes_header:
            self.labels.note_labels(self._subject(xcom), self._sightings.in_values[xcom])

    def _note_plain_files(self, files: list[FileId]) -> None:
        looks = 0
        found_cells = False
        for file in files:
            origin = self._origin(file)
            holds_rows = self._notes[origin].holds_rows
            if origin not in self._made:
                is_suspect = self._holds_cells(origin)
            elif file in self._seen.roots:  # SQL wrote it
                is_suspect = self.labels.has_cells or self._passes_on_cells
            elif not holds_rows and not _MAY_HOLD_LABELS.search(file.name):
                continue
            elif not holds_rows and looks >= MAX_FILES_LOOKED_AT:
                is_suspect = found_cells  # the files of one task are mostly alike
            elif (labels := _labels_in(origin, holds_rows)) is None:
                is_suspect = self._may_have_made_labels(file)
            else:
                looks += 1
                if holds_rows or self._has_made(labels, file):
                    found_cells |= self.labels.note_labels(self._subject(file), labels)
                continue
            if is_suspect:
                self.labels.note_unseen(self._subject(file))

    def _has_made(self, labels: Collection[str], file: FileId) -> bool:
        """Other labels came with a download."""
        if not labels:
            return False
        if self._knows_every_name or self._passes_on_cells or self._makes_labels(file):
            return True
        return any(label.casefold() in self._local_cells or self.labels.has_withheld(label) for label in labels)

    def _may_have_made_labels(self, file: FileId) -> bool:
        """For a file that cannot be looked at, such as an upload from memory."""
        if self.labels.has_cells or self._passes_on_cells or self._makes_labels(file):
            return True
        if None in self._written_by_frames or self._plain_sources:  # it has the labels of that frame or file
            return False
        return self._knows_every_name and not self._seen.code.running.is_empty


def _labels_in(file: DatasetId, holds_rows: bool) -> tuple[str, ...] | None:
    """None where it cannot be looked at."""
    if not samples.can_look_at(file):
        return None
    if holds_rows or file.name.endswith((".csv", ".tsv")):
        return samples.first_row_of(file.name)
    if file.name.endswith(_PLAIN_JSON):
        return samples.heading_of_file(file.name).labels
    if file.name.endswith(_PLAIN_TEXT) or "." not in file.name.rpartition("/")[2]:
        row = samples.first_row_of(file.name)
        return row if len(row) > 1 else ()
    return None


def _is_local(node: DatasetId, *suffixes: str) -> bool:
    return node.namespace == "file" and node.name.endswith(suffixes)
