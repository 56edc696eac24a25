"""Turn a recording's single files and tables into the datasets that last."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from contrail.capture.locations import FileId
from contrail.capture.observation import Access, Observation
from contrail.model.facets import Json
from contrail.model.flow import Flow
from contrail.model.lineage import Column, DatasetId
from contrail.model.paths import fold_path

MAX_DATASETS = 2_000
MAX_PARTITIONS = 1_000


@dataclass(slots=True)
class Notes:
    """What is known of one file or table, beside its place in the flow."""

    observed: bool = False
    written: bool = False
    read_first: bool = False
    """Read on its own before any write, so its earlier content is an input."""
    fresh: bool = False
    """Made during the recording by something that was not watched."""
    folded: bool = False
    columns: tuple[Column, ...] = ()
    rows_read: int | None = None
    rows_written: int | None = None
    uncounted: bool = False
    size: int | None = None
    unless_still: tuple[int, int] | None = None
    copy_of: DatasetId | None = None
    facets: Json = field(default_factory=dict)


def fold_file(file: DatasetId, roots: Collection[DatasetId]) -> tuple[FileId, str | None]:
    """A file's dataset and partition, below the outermost root that was named."""
    segments = file.name.split("/")
    folders = ("/".join(segments[:depth]) for depth in range(1, len(segments))) if roots else ()
    root = next((folder for folder in folders if (file.namespace, folder) in roots), None)
    name, partition = fold_path(file.name, root=root)
    return FileId(file.namespace, name), partition


def summarise(flow: Flow[DatasetId], notes: dict[DatasetId, Notes], seen: Observation) -> Observation:
    net = flow.result()
    writes = {node for node in net.writes if notes[node].written or net.lifecycle.get(node) == "DROP"}
    seen.passed_through -= writes
    edges = {edge for edge in net.columns if edge.target in writes and edge.source not in seen.passed_through}
    # A dataset that the run wrote is an input only if its earlier content was used, or if it fed another output.
    feeders = {edge.source for edge in edges if edge.source != edge.target}
    tables = [node for node in writes if not isinstance(node, FileId)]
    feeders |= {source for node in tables for source in flow.sources(node) if source != node}
    reads = {node for node in net.reads if node not in writes or node in feeders or notes[node].read_first}
    reads -= seen.passed_through

    folded = {node: fold_file(node, seen.roots) for node in reads | writes if isinstance(node, FileId)}

    def dataset_of(node: DatasetId) -> DatasetId:
        return folded[node][0] if node in folded else node

    previous_names = {new: old for old, new in net.renames.items()}
    for nodes, accesses in ((reads, seen.inputs), (writes, seen.outputs)):
        for node in sorted(nodes):
            dataset, own = dataset_of(node), notes[node]
            if dataset not in accesses and len(accesses) >= MAX_DATASETS:
                seen.gaps.append(f"touched more than {MAX_DATASETS:,} datasets")
                break
            access = Access("observed" if own.observed else "inferred", own.columns, own.rows_read, own.size)
            if accesses is seen.outputs:
                access.rows, access.facets = None if own.uncounted else own.rows_written, own.facets
                if node not in folded:
                    access.lifecycle, access.previous_name = net.lifecycle.get(node), previous_names.get(node)
            if node in folded:
                access.files = int(own.size is not None)
                access.partitions = {partition} if (partition := folded[node][1]) else set()
                access.is_root = node in seen.roots and dataset == node and own.size is None
            accesses[dataset] = _combine(accesses[dataset], access) if dataset in accesses else access

    if not seen.loads_data and not seen.gaps and len(seen.outputs) > 1:
        for node in writes:
            if output := seen.outputs.get(dataset_of(node)):
                output.sources = (output.sources or set()) | set(map(dataset_of, flow.sources(node) & reads))

    for edge in edges:
        if (target := dataset_of(edge.target)) in seen.outputs:
            seen.columns.add(replace(edge, source=dataset_of(edge.source), target=target))
    return seen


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
