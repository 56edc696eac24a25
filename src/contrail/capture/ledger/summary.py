"""Turn a recording's single files and tables into the datasets that last."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from itertools import pairwise

from contrail.capture import file_names
from contrail.capture.labels.sightings import Sightings
from contrail.capture.ledger.datasets import Datasets
from contrail.capture.ledger.definitions import as_sent, without_data_labels
from contrail.capture.ledger.followed import Followed
from contrail.capture.ledger.labelling import Labelling, is_table
from contrail.capture.ledger.notes import Notes
from contrail.capture.locations import folders_of
from contrail.capture.observation import Access, Observation
from contrail.capture.origins import take_marks
from contrail.model.endpoints import is_endpoint
from contrail.model.facets import WITHHELD
from contrail.model.gaps import Gap
from contrail.model.lineage import ColumnEdge, DatasetId, FileId
from contrail.model.paths import fold_path
from contrail.model.slots import STAR, is_stand_in

MAX_DATASETS = 2_000
MAX_PARTITIONS = 1_000

# These keys tell different datasets apart, where others tell rows apart.
_NAMING_SEGMENT = re.compile(
    r"(?:env|environment|stage|layer|zone|region|db|database|schema|table|dataset|entity|topic|source|type|format|version|v)"
    r"=[a-z0-9][a-z0-9_.-]{0,40}"
)


def fold_file(file: DatasetId, roots: Collection[DatasetId]) -> tuple[FileId, str | None]:
    """A file's dataset and partition, below the outermost root.

    A root is a folder that was named as one, or that holds `key=value` folders whose values may be data.
    """
    if not roots and "=" not in file.name:
        name, partition = fold_path(file.name)
        return FileId(file.namespace, name), partition
    folders = list(folders_of(file.name))
    root = next(
        (
            folder
            for folder, inner in pairwise(["", *folders])
            if (file.namespace, folder) in roots or _may_hold_data(inner.rpartition("/")[2])
        ),
        None,
    )
    name, partition = fold_path(file.name, root=root)
    return FileId(file.namespace, name), partition


def _may_hold_data(segment: str) -> bool:
    return "=" in segment[1:] and not _NAMING_SEGMENT.fullmatch(segment) and fold_path(f"_/{segment}").name != "_"


def summarise(datasets: Datasets, sightings: Sightings, seen: Observation) -> Observation:
    flow, notes, catalog = datasets.flow, datasets.notes, datasets.catalog
    net = flow.result()
    unfollowed = datasets.memory.take_unfollowed(net)
    has_loaded = seen.loads_data and bool(unfollowed.whole or unfollowed.rows)
    origins = take_marks(net, has_loaded=has_loaded or bool(seen.gaps))
    writes = {node for node in net.writes if notes[node].written or net.lifecycle.get(node) == "DROP"}
    seen.passed_through -= {node for node in writes if notes[node].written}
    left_out = seen.passed_through | {node for node in net.reads | writes if _is_no_data(node, notes[node])}
    writes -= left_out
    defined = catalog.behind(net.reads | writes)
    lasting = replace(net, reads=net.reads.union(*(definition.step.reads for definition in defined)))

    @cache
    def fold(file: DatasetId) -> tuple[FileId, str | None]:
        sent_as = notes[file].sent_as if file in notes else None
        return (sent_as, None) if sent_as else fold_file(file, seen.roots)

    labelling = Labelling(lasting, notes, sightings, seen, lambda file: fold(file)[0])
    labels = labelling.labels

    def is_name(node: DatasetId, label: str | None) -> bool:
        return not is_stand_in(label) and labels.is_name(label, of_table=is_table(node, notes[node]))

    edges = {edge for edge in net.columns if edge.target in writes and edge.source not in left_out}
    edges = {edge for edge in edges if edge.target_column != STAR}  # which only led through scratch tables
    # A dataset that the run wrote is an input only if its earlier content was used, or if it fed another output.
    feeders = {edge.source for edge in edges if edge.source != edge.target}
    tables = [node for node in writes if not isinstance(node, FileId)]
    feeders |= {source for node in tables for source in flow.sources(node) if source != node}
    if any(map(is_endpoint, writes)):  # whatever the run has read back may have been sent
        feeders |= net.reads
    reads = {node for node in net.reads if node not in writes or node in feeders or notes[node].read_first}
    reads -= left_out

    edges = {without_data_labels(edge, is_name) for edge in edges}

    # The flow does not know a file's other name, so it cannot tell which input fed which output.
    has_other_names = _add_other_names(reads, writes, edges, notes)
    folded = {node: fold(node) for node in lasting.reads | reads | writes if isinstance(node, FileId)}

    def dataset_of(node: DatasetId) -> DatasetId:
        return folded[node][0] if node in folded else node

    def described(node: DatasetId) -> Access:
        columns = labels.sent(notes[node].columns, of_table=is_table(node, notes[node]))
        symlinks = {name: facet for name, facet in notes[node].facets.items() if name == "symlinks"}
        return Access(columns=columns, kind=catalog.kinds.get(node), facets=symlinks)

    seen.definitions = [as_sent(definition, dataset_of, described, is_name) for definition in defined]

    previous_names = {new: old for old, new in net.renames.items()}
    for nodes, accesses in ((reads, seen.inputs), (writes, seen.outputs)):
        for node in sorted(nodes):
            dataset, own = dataset_of(node), notes[node]
            if dataset not in accesses and len(accesses) >= MAX_DATASETS:
                seen.gaps.append(Gap(f"touched more than {MAX_DATASETS:,} datasets", "limit"))
                break
            access = described(node)
            access.evidence = "observed" if own.observed else "inferred"
            access.rows, access.size = own.rows_read, own.size
            if accesses is seen.outputs:
                access.rows, access.facets = None if own.uncounted else own.rows_written, own.facets
                if own.write_may_have_failed:
                    access.evidence = "inferred"
                elif node not in folded and not (own.ensured and net.lifecycle.get(node) == "CREATE"):
                    access.lifecycle, access.previous_name = net.lifecycle.get(node), previous_names.get(node)
            if node in folded:
                access.files = int(own.size is not None)
                access.partitions = {partition} if (partition := folded[node][1]) else set()
                access.is_root = node in seen.roots and dataset == node and own.size is None
                is_replaced = own.emptied or (own.replaced and _is_one_file(dataset, access))
                if accesses is seen.outputs and dataset == node and is_replaced:
                    access.lifecycle = "OVERWRITE"
            accesses[dataset] = _combine(accesses[dataset], access) if dataset in accesses else access

    for edge in edges:
        if (target := dataset_of(edge.target)) in seen.outputs:
            seen.columns.add(replace(edge, source=dataset_of(edge.source), target=target))

    for node in writes & origins.keys():
        if output := seen.outputs.get(dataset_of(node)):
            output.origins.unknown.update(name if is_name(node, name) else WITHHELD for name in origins[node].unknown)
            output.origins.constant.update(name for name in origins[node].constant if is_name(node, name))
            output.origins.has_untraced_sql |= origins[node].has_untraced_sql

    def column_of(node: DatasetId, label: str) -> str:
        return label if is_name(node, label) else WITHHELD

    sent = {node: dataset_of(node) for node in writes if dataset_of(node) in seen.outputs}
    feeding = {node: set(map(dataset_of, flow.sources(node) & reads)) for node in sent}
    if datasets.memory.has_followed and not seen.gaps and not has_other_names:
        Followed(unfollowed, dataset_of, column_of).add_to(seen, sent, feeding, notes)
    elif len(seen.outputs) > 1:
        is_all_traced = not seen.loads_data and not seen.gaps and not has_other_names
        for node, dataset in sent.items():
            if is_all_traced or notes[node].by_sql_alone:
                seen.outputs[dataset].sources = (seen.outputs[dataset].sources or set()) | feeding[node]

    table_names = {part for node in notes if is_table(node, notes[node]) for part in node.name.casefold().split(".")}
    labelling.leave_word(writes)
    seen.queries = [(labels.sent_sql(sql, table_names), dialect) for sql, dialect in seen.queries]
    return seen


def _add_other_names(
    reads: set[DatasetId],
    writes: set[DatasetId],
    edges: set[ColumnEdge[DatasetId]],
    notes: dict[DatasetId, Notes],
) -> bool:
    """What happened to a file under a link's name has happened to it under its own. Returns whether there is any."""
    others = {node: name for node in reads | writes if (name := notes[node].other_name)}
    if not others:
        return False
    for node, other in others.items():
        notes.setdefault(other, notes[node])
    for nodes in (reads, writes):
        nodes.update([others[node] for node in nodes if node in others])
    edges.update([replace(edge, source=others[edge.source]) for edge in edges if edge.source in others])
    edges.update([replace(edge, target=others[edge.target]) for edge in edges if edge.target in others])
    return True


def _is_one_file(dataset: DatasetId, access: Access) -> bool:
    """A write to a folder may leave its other files as they are, and a service may keep all that it was ever sent."""
    if is_endpoint(dataset):
        return False
    if access.size is not None or dataset.namespace == "file":
        return access.size is not None
    return "." in dataset.name.rpartition("/")[2] or not access.is_root


def _is_no_data(node: DatasetId, notes: Notes) -> bool:
    """Most local files were judged as they were reported."""
    if notes.is_cached:
        return True
    is_object = isinstance(node, FileId) and not node.is_local and not (is_endpoint(node) and notes.written)
    return is_object and not notes.holds_frame and file_names.is_never_data(f"/{node.name}")


def _combine(total: Access, part: Access) -> Access:
    """Add one more file, or the folder that holds them, to its dataset."""
    if part.evidence == "observed":
        total.evidence = "observed"
    total.columns = total.columns or part.columns
    total.rows = _sum(total.rows, part.rows)
    total.size = _sum(total.size, part.size)
    total.files += part.files
    total.is_root |= part.is_root
    if len(total.partitions) < MAX_PARTITIONS:
        total.partitions |= part.partitions
    return total


def _sum(first: int | None, second: int | None) -> int | None:
    return None if first is None and second is None else (first or 0) + (second or 0)
