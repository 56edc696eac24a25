"""Add what a container saw to what the task's own processes did."""

from contrail.capture.observation import Access, Observation


def merge(seen: Observation, other: Observation) -> None:
    """Whatever one of the two has read may have been handed to the other."""
    if seen.inputs or seen.gaps:
        _open_to_other_inputs(other)
    if other.inputs:
        _open_to_other_inputs(seen)
    for own, others in ((seen.inputs, other.inputs), (seen.outputs, other.outputs)):
        for name, access in others.items():
            own[name] = _of_both(own[name], access) if name in own else access
    seen.columns |= other.columns
    seen.definitions += other.definitions
    seen.code_elsewhere |= other.code_elsewhere
    seen.tool_code += other.tool_code
    if other.queries:
        seen.is_sql_generated = other.is_sql_generated and (seen.is_sql_generated or not seen.queries)
        seen.queries += other.queries


def _open_to_other_inputs(seen: Observation) -> None:
    for output in seen.outputs.values():
        output.sources = None
        output.origins.followed.clear()
        output.origins.unknown.update(output.origins.constant)


def _of_both(first: Access, second: Access) -> Access:
    first.columns = second.columns or first.columns
    first.lifecycle = second.lifecycle or first.lifecycle
    first.rows = first.size = first.sources = None
    first.partitions |= second.partitions
    first.origins.unknown |= second.origins.unknown
    first.origins.followed.clear()
    return first
