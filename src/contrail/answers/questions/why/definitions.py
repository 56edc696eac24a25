"""Where the walk goes on from a dataset that a database makes of others, such as a view."""

from contrail.answers.nodes import Nodes
from contrail.store.read.definitions import is_definition
from contrail.store.read.graph import WRITE, Graph
from contrail.store.read.rows import SUCCEEDED, JobRow


def sources(nodes: Nodes, graph: Graph, dataset_id: int, *, has_producers: bool) -> dict[int, JobRow]:
    """The datasets whose rows it shows, each with the definition that says so."""
    defined = graph.defined_from(dataset_id)
    nodes.load(set().union(*defined.values()), defined)
    found: dict[int, JobRow] = {}
    for job in filter(is_definition, (nodes.jobs[key] for key in defined)):
        if job.type == "MATERIALIZED_VIEW" and has_producers:
            continue  # it holds what its last refresh read
        found |= dict.fromkeys(defined[job.id] - {dataset_id}, job)
    for key in _left_behind(graph, [key for key, job in found.items() if job.type == "PARTITION"]):
        del found[key]
    return found


def _left_behind(graph: Graph, partitions: list[int]) -> set[int]:
    """A loader moves on from one partition to the next, which is no fault."""
    writes = [edge for edge in graph.of_datasets(WRITE, partitions) if edge.outcome in SUCCEEDED]
    newest = {edge.job_id: edge.last_at for edge in sorted(writes, key=lambda edge: edge.last_at)}
    current = {edge.dataset_id for edge in writes if edge.last_at == newest[edge.job_id]}
    return {edge.dataset_id for edge in writes} - current
