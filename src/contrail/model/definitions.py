"""What a database's catalog says a dataset is made of: a view's query, generated columns, or a partition's table.

That lineage belongs to no task. A run's event lists the definitions that the run met, and each stands for a job
event of a job that never runs. The store and other OpenLineage backends get those job events.
"""

from typing import Annotated, Final

import msgspec

from contrail.model import facets
from contrail.model.facets import Json
from contrail.model.lineage import TableKind
from contrail.model.times import SECOND, format_time, parse_time

INTEGRATION: Final = "DATABASE_CATALOG"
"""In the `jobType` facet, this tells a definition's job from all others."""
JOB_SUFFIX: Final = " (definition)"
"""The job has its dataset's namespace, and its name with this after it."""

JOB_EVENT: Final = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/JobEvent"
_JOB_TYPE: Final = "https://openlineage.io/spec/facets/2-0-3/JobTypeJobFacet.json#/$defs/JobTypeJobFacet"
_YEAR_IN_SECONDS: Final = 366 * 24 * 3600


class _Listed(msgspec.Struct, rename="camel"):
    namespace: str
    name: str
    kind: TableKind
    age_seconds: Annotated[float, msgspec.Meta(ge=0, le=_YEAR_IN_SECONDS)]
    inputs: list[Json]
    outputs: list[Json]


class _Facet(msgspec.Struct):
    definitions: list[_Listed]


def job_events(event: Json) -> list[Json]:
    """One for each definition in a run's event. A facet that does not fit its schema gives none."""
    run = event.get("run") or {}
    facet = (run.get("facets") or {}).get(facets.DEFINITIONS)
    try:
        listed = msgspec.convert(facet, _Facet).definitions
    except msgspec.ValidationError:
        return []
    sent_at = parse_time(event["eventTime"])
    return [_job_event(definition, sent_at, run["runId"]) for definition in listed]


def job_type_facet(integration: str, job_type: str, processing_type: str = "BATCH") -> Json:
    content = {"processingType": processing_type, "integration": integration, "jobType": job_type}
    return {"_producer": facets.PRODUCER, "_schemaURL": _JOB_TYPE, **content}


def _job_event(definition: _Listed, sent_at: int, run_id: str) -> Json:
    job_facets = {
        "jobType": job_type_facet(INTEGRATION, definition.kind),
        facets.SEEN_BY: facets.facet(facets.SEEN_BY, runId=run_id),
    }
    return {
        # A long run must not bring back a definition that a shorter one has since seen replaced.
        "eventTime": format_time(max(sent_at - int(definition.age_seconds * SECOND), 0)),
        "producer": facets.PRODUCER,
        "schemaURL": JOB_EVENT,
        "job": {"namespace": definition.namespace, "name": definition.name + JOB_SUFFIX, "facets": job_facets},
        "inputs": definition.inputs,
        "outputs": definition.outputs,
    }
