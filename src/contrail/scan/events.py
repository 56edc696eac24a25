"""Facts as OpenLineage's job and dataset events. The store gives them their time."""

from collections import defaultdict
from collections.abc import Sequence

import contrail.sql
from contrail.capture.ledger.definitions import as_sent
from contrail.capture.observation import Access
from contrail.capture.observed_facets import definition_json, observation_facet, observed_dataset, sql_facet
from contrail.capture.origins import Origins
from contrail.capture.reports import Defined
from contrail.model import definitions, facets
from contrail.model.facets import Json
from contrail.model.gaps import Gap
from contrail.model.lineage import ColumnEdge, DatasetId
from contrail.scan.facts import Column, Dataset, Definition, Job, Labelled, Reader


def event_of(fact: Dataset | Definition | Job | Reader) -> Json:
    match fact:
        case Dataset():
            return _dataset(fact)
        case Definition():
            return _definition(fact)
        case Job():
            return _job(fact)
        case Reader():
            return _reader(fact)


def _dataset(dataset: Dataset) -> Json:
    columns = [_column(column) for column in dataset.columns]
    said = _said(dataset, columns=columns, kind=dataset.kind, isLive=dataset.is_live)
    return {"dataset": {**dataset.id._asdict(), "facets": {facets.SCAN: said}}}


def _column(column: Column) -> Json:
    content: Json = {"name": column.name}
    if column.type:
        content["type"] = column.type
    if column.description:
        content["description"] = column.description
    if column.tags:
        content["tags"] = sorted(set(column.tags))
    return content


def _definition(definition: Definition) -> Json:
    defined = Defined(definition.dataset, definition.kind, definition.step, 0, definition.is_traced)
    sent = as_sent(defined, lambda name: name, lambda _: Access("declared"), lambda *_: True)
    if not definition.is_traced:
        sent.outputs[definition.dataset].origins.unknown.add("*")
    listed = definition_json(sent)
    job_facets = {
        "jobType": definitions.job_type_facet(definitions.INTEGRATION, definition.kind),
        facets.SCAN: {"isLive": True},
    }
    namespace, name = definition.dataset
    job = _job_json(namespace, name + definitions.JOB_SUFFIX, job_facets, definition.gaps)
    return {"job": job, "inputs": listed["inputs"], "outputs": listed["outputs"]}


def _job(job: Job) -> Json:
    sources: dict[DatasetId, set[DatasetId]] = defaultdict(set)
    edges: dict[DatasetId, set[ColumnEdge[DatasetId]]] = defaultdict(set)
    for step in job.steps:
        for output in step.writes:
            sources[output] |= step.reads
        for edge in step.columns:
            edges[edge.target].add(edge)
    outputs = []
    for output in sorted(sources):
        access = Access("declared", sources=sources[output], origins=Origins(set(job.unknown.get(output, ()))))
        outputs.append(observed_dataset(output, access, "outputs", edges[output]))

    job_facets = {
        **job.facets,
        "jobType": definitions.job_type_facet(job.integration, job.type),
        facets.SCAN: _said(job, dag=job.dag, task=job.task, parent=job.parent),
    }
    if job.sql:
        job_facets["sql"] = sql_facet(list(job.sql), contrail.sql.mask)
    inputs = _inputs({name for step in job.steps for name in step.reads})
    return {"job": _job_json(job.namespace, job.name, job_facets, job.gaps), "inputs": inputs, "outputs": outputs}


def _reader(reader: Reader) -> Json:
    reads = [{**name._asdict(), "columns": sorted(set(reader.reads[name]))} for name in sorted(reader.reads)]
    job_facets = {
        "jobType": definitions.job_type_facet(facets.CONSUMER_INTEGRATION, reader.type, "SERVICE"),
        facets.CONSUMER: facets.facet(facets.CONSUMER, type=reader.type, reads=reads, url=reader.url, origins=["scan"]),
        facets.SCAN: _said(reader),
    }
    if reader.sql:
        job_facets["sql"] = sql_facet(list(reader.sql), contrail.sql.mask)
    job = _job_json(reader.namespace, reader.name, job_facets, reader.gaps)
    return {"job": job, "inputs": _inputs(set(reader.reads))}


def _inputs(names: set[DatasetId]) -> list[Json]:
    return [observed_dataset(name, Access("declared"), "inputs", ()) for name in sorted(names)]


def _job_json(namespace: str, name: str, job_facets: Json, gaps: Sequence[Gap]) -> Json:
    if gaps:
        job_facets[facets.OBSERVATION] = observation_facet(sorted(set(gaps), key=repr), saw_data=True)
    return {"namespace": namespace, "name": name, "facets": job_facets}


def _said(fact: Labelled, **more: object) -> Json:
    """The content of a scan facet. It is sorted, so that the same facts make the same event."""
    content = {"description": fact.description, "owners": sorted(set(fact.owners)), "tags": sorted(set(fact.tags))}
    return {key: value for key, value in (content | more).items() if value}
