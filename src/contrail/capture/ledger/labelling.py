"""Tell the judge of labels what a finished recording read, and leave word of what it wrote."""

from collections.abc import Callable

from contrail.capture.frames import samples
from contrail.capture.frames.labels import MAX_FILES_LOOKED_AT, Labels
from contrail.capture.frames.sightings import Sightings
from contrail.capture.ledger.notes import Notes
from contrail.capture.observation import Observation
from contrail.capture.reports import Heading
from contrail.model.lineage import DatasetId, FileId, Step


def is_table(node: DatasetId, notes: Notes) -> bool:
    return not isinstance(node, FileId) and not notes.holds_frame


def judge_of_labels(
    net: Step[DatasetId],
    notes: dict[DatasetId, Notes],
    sightings: Sightings,
    seen: Observation,
    folded: Callable[[FileId], FileId],
) -> Labels:
    """One that knows every source of names that the run had."""
    labels = Labels(sightings, seen, lambda node: folded(node) if isinstance(node, FileId) else node)
    made = {node for node in notes if notes[node].written} | seen.passed_through
    for heading, places in sightings.read.items():
        may_hold_cells = sightings.has_unknown_cells and places <= made
        labels.add_source(Heading(heading.labels) if may_hold_cells else heading, places)
    labels.add_records(
        sightings.record_keys, sorted(node for node in net.reads - made if _is_local(node, ".csv", ".tsv"))
    )

    files = [node for node in notes if isinstance(node, FileId) and not notes[node].holds_frame]
    has_labels = seen.uses_frames or any(samples.form_of(file.name) != "schema" for file in files)
    for file in files:
        own, path = notes[file], file.name if file.is_local else None
        if own.copy_of or (sightings.has_unknown_cells and file in made):
            continue
        if own.columns and file in made and file in seen.roots and samples.form_of(file.name) == "schema":
            labels.add_defined_table(own.columns, from_labels=has_labels)  # by this run's own SQL
        elif own.columns:  # as DuckDB described it
            labels.add_source(samples.heading_of(samples.form_of(file.name), own.columns, None, path), {file})
        elif path and (own.read_first or file in net.reads):
            labels.add_plain_file(file)

    lasting = net.reads | net.writes
    for node, own in notes.items():
        if not is_table(node, own) or not own.columns:
            continue
        is_defined = own.ensured or net.lifecycle.get(node) not in (None, "TRUNCATE") or node not in lasting
        if is_defined:
            labels.add_defined_table(own.columns, from_labels=has_labels and node.namespace.startswith("duckdb:"))
        else:
            labels.add_table(node, own.columns)
    return labels


def remember_labels(
    labels: Labels, reads: set[DatasetId], writes: set[DatasetId], notes: dict[DatasetId, Notes], seen: Observation
) -> None:
    labels.remember_frames()
    for node in writes:
        own = notes[node]
        if own.columns:
            labels.remember_dataset(node, own.columns, of_table=is_table(node, own))
        elif node in seen.roots and not own.holds_frame:
            labels.remember_unseen(node)

    for file in _with_own_header(reads, writes, notes, seen):
        labels.remember_header(file)
    labels.save()


def _with_own_header(
    reads: set[DatasetId], writes: set[DatasetId], notes: dict[DatasetId, Notes], seen: Observation
) -> list[DatasetId]:
    """The local files whose first row the program made without a frame."""
    plain = [node for node in writes - seen.roots if node.namespace == "file" and not notes[node].columns]
    files = [file for file in plain if notes[file].holds_rows]

    # Other text may be a download with a true header, unless each source of the run has told its names.
    untold = [node for node in reads if not notes[node].columns]
    can_be_asked = all(_is_local(node, ".csv", ".tsv", ".json", ".jsonl") for node in untold)
    if not seen.gaps and can_be_asked and len(untold) <= MAX_FILES_LOOKED_AT:
        texts = [file for file in plain if _is_local(file, ".csv", ".tsv") and not notes[file].holds_rows]
        files += sorted(file for file in texts if file not in reads and not notes[file].copy_of)[:MAX_FILES_LOOKED_AT]
    return files


def _is_local(node: DatasetId, *suffixes: str) -> bool:
    return node.namespace == "file" and node.name.endswith(suffixes)
