"""Collect the datasets of one event, with their schemas, column lineage and symlinks, under canonical names."""

import functools

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from contrail.model import facet_types as f
from contrail.model.events import Dataset, Event, Facets
from contrail.model.facets import XCOM, Evidence
from contrail.model.lineage import DatasetId
from contrail.model.names import holds_files
from contrail.store.database import documents, ids
from contrail.store.database.documents import Document
from contrail.store.parse import derivations, summaries, symlinks
from contrail.store.parse.derivations import Derivation
from contrail.store.parse.memo import Memo
from contrail.store.parse.naming import Naming
from contrail.store.parse.summaries import Mention
from contrail.store.parse.symlinks import Location

_MOST_PARTS = 4
_SCHEMAS = Memo(lambda text: documents.of_schema(f.SCHEMA.parse(text)))


class _Sent(Struct, array_like=True, gc=False):
    """A dataset of an event, without its partition and statistics, which differ from run to run."""

    id: int
    name: DatasetId
    is_root: bool
    evidence: Evidence | None
    facets: Facets | None
    is_offloaded: bool = False
    is_part: bool = False


class Mentions(Struct, frozen=True, gc=False):
    """Shared by all events that say the same about their datasets, so nothing in it may be changed."""

    naming: Naming
    names: dict[int, DatasetId]
    reads: dict[int, Mention]
    writes: dict[int, Mention]
    implied: tuple[int, ...]
    """Names that a facet gave as a source."""
    symlinks: tuple[int, ...]
    """Hashes of the `locations`."""
    locations: dict[tuple[int, int], Location]
    """By the ids of the table and the folder."""
    digest: int
    roots: tuple[int, ...]
    facets: dict[int, Facets]
    documents: dict[int, bytes]
    tasks_id: int | None


class _Collector(Struct, gc=False):
    naming: Naming
    names: dict[int, DatasetId] = {}
    reads: dict[int, Mention] = {}
    writes: dict[int, Mention] = {}
    facets: dict[int, Facets] = {}
    documents: dict[int, bytes] = {}
    roots: list[int] = []
    locations: dict[tuple[int, int], Location] = {}
    tables: dict[int, int] = {}
    """For each folder that stands for a table, that table."""
    implied: list[int] = []
    endings: dict[tuple[str, str], list[int]] = {}

    def locate(self, dataset: _Sent, *, is_written: bool) -> _Sent:
        """Note a dataset's symlinks, and return it under the name that it stands for."""
        for location in symlinks.locations(dataset.name, dataset.facets, self.naming):
            self.locations[location.key] = location._replace(is_written=is_written)
            self.names.update(zip(location.key, (location.table, location.folder), strict=True))
        table = symlinks.name_meant(dataset.name, dataset.facets, self.naming)
        if table == dataset.name:
            return dataset
        if dataset.is_root:
            self.roots.append(dataset.id)
        self.tables[dataset.id] = ids.name_id(*table)
        return replace(dataset, id=self.tables[dataset.id], name=table, is_root=False, is_part=_is_part(dataset))

    def add_output(self, dataset: _Sent) -> None:
        name_id = dataset.id
        self.add(dataset, self.writes)
        facets = dataset.facets
        if not facets:
            return
        for facet in (f.COLUMN_LINEAGE, f.DATASET_LINEAGE):
            if facet.name not in facets:
                continue
            derivation = derivations.reader(self.naming).get(facets[facet.name])
            if derivation:
                self._add_derivation(name_id, derivation)

        change = f.LIFECYCLE.read(facets)
        if change and _replaces(dataset, change):
            self.writes[name_id].replaces = True
        # A renamed dataset derives from its former name.
        if change and change.previous_identifier:
            previous = change.previous_identifier
            previous_id = self._refer(previous.namespace, previous.name)
            if previous_id and previous_id != name_id:
                self.implied.append(previous_id)

    def add_stated_lineage(self, stated: f.JobLineage) -> None:
        for entry in stated.entries:
            if entry.type != "DATASET":
                continue
            name_id = self._refer(entry.namespace, entry.name)
            if name_id:
                name_id = self.tables.get(name_id, name_id)
                self.writes.setdefault(name_id, Mention())
                self._add_derivation(name_id, derivations.derive(entry, self.naming))

    def add_document(self, document: Document) -> int:
        self.documents[document.id] = document.body
        return document.id

    def add(self, dataset: _Sent, side: dict[int, Mention]) -> None:
        name_id = dataset.id
        self.names[name_id] = dataset.name
        mention = side.setdefault(name_id, Mention())
        mention.evidence = dataset.evidence or mention.evidence
        mention.is_offloaded |= dataset.is_offloaded
        if dataset.is_root:
            mention.is_root = True
            self.roots.append(name_id)
        if dataset.facets:
            self._add_facets(name_id, mention, dataset.facets)

    def _add_facets(self, name_id: int, mention: Mention, facets: Facets) -> None:
        if name_id in self.facets:
            self.facets[name_id] = self.facets[name_id] | facets
        else:
            self.facets[name_id] = facets
        if f.SCHEMA.name in facets:
            schema = _SCHEMAS.get(facets[f.SCHEMA.name])
            if schema:
                mention.schema_id = self.add_document(schema)

    def _refer(self, namespace: str | None, name: str | None) -> int | None:
        found = self.naming.refer(namespace, name)
        if not found:
            return None
        self.names[found.id] = found.dataset
        return found.id

    def _full_names(self, sources: dict[int, DatasetId]) -> dict[int, int]:
        """A parser may call a table as the query did, such as `orders` for the event's input `shop.public.orders`."""
        full_ids = {}
        for source_id, (namespace, name) in sources.items():
            if source_id in self.reads or source_id in self.writes or holds_files(namespace):
                continue
            fitting = self._inputs_by_ending().get((namespace, name.casefold()), [])
            if len(fitting) == 1:
                full_ids[source_id] = fitting[0]
        return full_ids

    def _inputs_by_ending(self) -> dict[tuple[str, str], list[int]]:
        if not self.endings:
            for name_id in self.reads:
                namespace, name = self.names[name_id]
                parts = name.casefold().split(".")[-_MOST_PARTS:]
                for start in range(1, len(parts)):
                    self.endings.setdefault((namespace, ".".join(parts[start:])), []).append(name_id)
        return self.endings

    def _add_derivation(self, name_id: int, derivation: Derivation) -> None:
        mention = self.writes[name_id]
        derivation = derivations.renamed(derivation, self.tables, self.names)
        derivation = derivations.renamed(derivation, self._full_names(derivation.sources), self.names)
        sources = derivation.sources
        mapping = derivation.mapping
        if mapping and derivation.has_slots:
            mapping = derivations.with_target(mapping, name_id)
        for source_id in sources.keys() - self.reads.keys() - {name_id}:
            self.names[source_id] = sources[source_id]
            self.implied.append(source_id)
        if derivation.is_complete:
            mention.sources = sorted({*sources, *(mention.sources or ())})
        if mapping and mention.mapping_id and mention.mapping_id != mapping.id:
            mapping = derivations.joined(self.documents[mention.mapping_id], mapping.body)
        if mapping:
            mention.mapping_id = self.add_document(mapping)


_encode = msgspec.json.encode
_decode = msgspec.json.Decoder(tuple[list[_Sent], list[_Sent], Raw, Raw]).decode


def of_event(event: Event, naming: Naming) -> Mentions:
    """A dataset event's dataset counts as an output."""
    if event.job:
        inputs = [_sent(dataset, dataset.input_facets, naming) for dataset in event.inputs or ()]
        outputs = [_sent(dataset, dataset.output_facets, naming) for dataset in event.outputs or ()]
        facets = event.job.facets or {}
    else:
        assert event.dataset
        inputs = []
        outputs = [_sent(event.dataset, event.dataset.output_facets, naming)]
        facets = {}
    stated = facets.get(f.JOB_LINEAGE.name)
    dag = facets.get(f.AIRFLOW_DAG.name)
    # Most runs say what the run before said, so this text is the key of a result that is read only once.
    return _reader(naming).get(_encode((inputs, outputs, stated, dag)))


def _sent(dataset: Dataset, own_facets: Facets | None, naming: Naming) -> _Sent:
    name_id, name, partition, is_root = naming.resolve(dataset.namespace, dataset.name)
    sent = _Sent(name_id, name, is_root, None, dataset.facets, is_part=bool(partition))
    if own_facets:
        sent.is_offloaded = XCOM in own_facets
        access = f.ACCESS.read(own_facets)
        if access:
            sent.is_root, sent.evidence = access.root, access.evidence
            sent.is_part |= bool(access.partitions)
    return sent


def _is_part(dataset: _Sent) -> bool:
    """Also a `key=value` folder, and a name with a placeholder, which stands for many."""
    namespace, name = dataset.name
    return dataset.is_part or "{" in name or "*" in name or ("=" in name and holds_files(namespace))


def _replaces(dataset: _Sent, change: f.Lifecycle) -> bool:
    if _is_part(dataset):
        return False
    if change.lifecycle_state_change == "CREATE":
        return dataset.evidence == "observed"  # Spark says CREATE for an append too
    return change.lifecycle_state_change in ("OVERWRITE", "TRUNCATE", "DROP", "RENAME")


@functools.lru_cache(maxsize=2)
def _reader(naming: Naming) -> Memo[Mentions]:
    return Memo(functools.partial(_read, naming), megabytes=48)


def _read(naming: Naming, text: bytes) -> Mentions:
    inputs, outputs, lineage_facet, airflow_facet = _decode(text)
    found = _Collector(naming)
    inputs = [found.locate(dataset, is_written=False) for dataset in inputs]
    outputs = [found.locate(dataset, is_written=True) for dataset in outputs]
    for dataset in inputs:
        found.add(dataset, found.reads)
    for dataset in outputs:
        found.add_output(dataset)
    stated = f.JOB_LINEAGE.parse(lineage_facet)
    if stated:
        found.add_stated_lineage(stated)
    dag = f.AIRFLOW_DAG.parse(airflow_facet)
    tasks_id = None
    if dag and dag.tasks:
        tasks_id = found.add_document(Document.of(sorted(dag.tasks)))

    # A fixed order gives events that say the same one digest.
    reads = summaries.in_order(found.reads)
    writes = summaries.in_order(found.writes)
    implied = tuple(sorted(set(found.implied)))
    located = tuple(sorted(map(ids.key, found.locations.values())))
    return Mentions(
        naming=naming,
        names=found.names,
        reads=reads,
        writes=writes,
        implied=implied,
        symlinks=located,
        locations=found.locations,
        digest=summaries.digest_of(reads, writes, implied, located),
        roots=tuple(found.roots),
        facets=found.facets,
        documents=found.documents,
        tasks_id=tasks_id,
    )
