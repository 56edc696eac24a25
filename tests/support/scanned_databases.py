"""Scan a database into a store, and read the result with short names."""

from contrail.capture.run_lineage import RunLineage
from contrail.model import facets
from contrail.model.definitions import JOB_SUFFIX
from contrail.model.times import format_time, now
from contrail.scan.facts import Dataset, Definition, Job, Reader
from contrail.scan.scanning import Context
from contrail.scan.sources.database.source import Options, source
from contrail.scan.sources.database.target import Target
from contrail.store.database import tables as t
from tests.support import events
from tests.support.scans import OnStore, scan


def scan_database(store, url, **options):
    with source(Target.at(url), Options(**options)) as opened:
        return scan(store, opened)


class Found:
    """The facts of a scan, by the last part of each name."""

    def __init__(self, store, url, **options):
        with source(Target.at(url), Options(**options)) as opened:
            self.facts = list(opened.read(Context(OnStore(store))))
        self.datasets = {short(fact.id): fact for fact in self.of(Dataset)}
        self.definitions = {short(fact.dataset): fact for fact in self.of(Definition)}

    def of(self, kind):
        return [fact for fact in self.facts if isinstance(fact, kind)]

    def edges(self, name):
        edges = (edge for edge in self.definitions[name].step.columns if edge.type == "DIRECT")
        return {f"{short(edge.source)}.{edge.source_column} > {edge.target_column}" for edge in edges}

    @property
    def readers(self):
        return {
            reader.name.split()[0]: {short(name): sorted(columns) for name, columns in reader.reads.items()}
            for reader in self.of(Reader)
        }

    @property
    def writers(self):
        return {job.name.split()[0]: sorted(map(_flow, job.steps)) for job in self.of(Job)}


def short(dataset):
    return dataset.name.rpartition(".")[2]


def _flow(step):
    return " ".join([*sorted(map(short, step.reads)), ">", *sorted(map(short, step.writes))])


def load_as_task(store, seen, name="load"):
    """Store what capture saw, as a task's run."""
    import contrail.sql
    from contrail.capture.observed_facets import definitions_facet, observation_facet, sql_facet

    observation, lineage = seen.observation, RunLineage(seen.observation)
    run_facets = {
        facets.OBSERVATION: observation_facet(observation.gaps, saw_data=True),
        facets.DEFINITIONS: definitions_facet(observation.definitions),
    }
    job_facets = {"sql": sql_facet(observation.queries, contrail.sql.mask)}
    run = events.run_id(name, now())
    event = events.event("COMPLETE", name, format_time(now()), run, run_facets=run_facets, job_facets=job_facets)
    events.load(store, [event | {side: lineage.datasets(side) for side in ("inputs", "outputs")}])


def nodes(store):
    """The datasets and definitions."""
    jobs = {row for row in events.rows(store, t.jobs, "namespace", "name") if row[1].endswith(JOB_SUFFIX)}
    return events.rows(store, t.datasets, "namespace", "name") | jobs


def all_text(store):
    return b"\n".join(store.events()).decode() + repr(events.rows(store, t.scans))
