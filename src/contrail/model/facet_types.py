"""The parts of each facet that Contrail understands. A facet that does not fit is kept, but not understood."""

from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from contrail.model import facets as own
from contrail.model.events import Facets
from contrail.model.lineage import TableKind

Content = TypeVar("Content")
Count = Annotated[int, Meta(ge=-1, lt=1 << 31)]
_NULL = Raw(b"null")


class _Part(Struct, rename="camel", gc=False):
    pass


class Identifier(_Part):
    namespace: str
    name: str
    type: str | None = None


class Field(_Part):
    name: str
    type: str | None = None
    description: str | None = None
    fields: "list[Field] | None" = None


class Schema(_Part):
    fields: list[Field]


class Transformation(_Part):
    type: str | None = None
    subtype: str | None = None
    description: str | None = None
    masking: bool | None = None


class Source(_Part):
    namespace: str | None = None
    name: str | None = None
    field: str | None = None
    type: str | None = None
    transformations: list[Transformation] | None = None


class FieldLineage(_Part):
    input_fields: list[Source] | None = None
    inputs: list[Source] | None = None
    transformation_type: str | None = None


class Origins(_Part):
    unknown: list[str] | None = None
    unknown_rows: bool = False
    constant: list[str] | None = None
    followed: list[Source] | None = None
    escaped: list[Source] | None = None


class SelectItem(_Part):
    position: int
    input_fields: list[Source]
    left_out: tuple[str, ...] = msgspec.field(default=(), name="except")


class SelectList(_Part):
    width: Annotated[int, Meta(ge=1, le=20_000)]
    items: list[SelectItem]
    stars: tuple[int, ...] = ()
    by_name: bool = False
    columns: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    may_stop_early: bool = False
    is_traced: bool = False


class Lineage(_Part):
    """The `columnLineage` facet, the `lineage` facet of a dataset, or one entry in that of a job."""

    fields: dict[str, FieldLineage] | None = None
    dataset: list[Source] | None = None
    inputs: list[Source] | None = None
    namespace: str | None = None
    name: str | None = None
    type: str | None = None
    origins: Origins | None = msgspec.field(default=None, name=own.ORIGINS)
    positions: list[SelectList] | None = msgspec.field(default=None, name=own.POSITIONS)


class JobLineage(_Part):
    entries: list[Lineage]


class Symlinks(_Part):
    identifiers: list[Identifier]


class Lifecycle(_Part):
    lifecycle_state_change: str
    previous_identifier: Identifier | None = None


class Tag(_Part):
    key: str
    value: str | bool | int | None = None
    field: str | None = None


class Tags(_Part):
    tags: list[Tag]


class Owner(_Part):
    name: str
    type: str | None = None


class Ownership(_Part):
    owners: list[Owner]


class Documentation(_Part):
    description: str


class DataSource(_Part):
    name: str | None = None
    uri: str | None = None


class DatasetType(_Part):
    dataset_type: str
    sub_type: str | None = None


class JobType(_Part):
    processing_type: str | None = None
    integration: str | None = None
    job_type: str | None = None


class Sql(_Part):
    query: str


class SourceCode(_Part):
    source_code: str


class SourceCodeLocation(_Part):
    version: str


class ParentRun(_Part):
    run_id: str


class Parent(_Part):
    run: ParentRun
    job: Identifier


class NominalTime(_Part):
    nominal_start_time: str | None = None
    nominal_end_time: str | None = None


class ExtractionError(_Part):
    failed_tasks: int = 0


class AirflowIds(Struct, gc=False):
    dag_id: str | None = None
    map_index: Count | None = None
    try_number: Count | None = None
    timetable: Raw = _NULL


class AirflowTask(Struct, omit_defaults=True, gc=False):
    """What orders a task among others stays as it was sent, so that no form of it spoils the ids."""

    task_id: str | None = None
    operator_class: Raw = _NULL
    upstream_task_ids: Raw = _NULL
    downstream_task_ids: Raw = _NULL
    outlets: Raw = _NULL
    trigger_dag_id: Raw = _NULL
    external_dag_id: Raw = _NULL
    external_task_id: Raw = _NULL
    external_task_ids: Raw = _NULL
    external_task_group_id: Raw = _NULL


class AirflowRun(_Part):
    dag: AirflowIds | None = None
    task: AirflowTask | None = None
    task_instance: AirflowIds | None = None


class AirflowDag(_Part):
    tasks: dict[str, Raw]


class Observation(_Part):
    coverage: own.Coverage
    reasons: list[Any] | None = None
    gaps: Any = None


class Access(_Part):
    evidence: own.Evidence | None = None
    partitions: list[str] | None = None
    root: bool = False


class Code(_Part):
    hash: str
    parts: dict[str, str] | None = None
    covers_sql: bool = False


class ScannedColumn(_Part):
    name: str
    type: str | None = None
    description: str | None = None
    tags: list[str] | None = None


class Scan(_Part):
    origin: Annotated[str, Meta(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
    digest: str | None = None
    """A hash of all that the origin says of this subject. None once it says nothing."""
    is_live: bool = False
    """Whether it was read from the system that holds the data, so that it is as good as a run of its time."""
    description: str | None = None
    owners: list[str] | None = None
    tags: list[str] | None = None
    columns: list[ScannedColumn] | None = None
    lost_columns: dict[str, Annotated[int, Meta(ge=0)]] | None = None
    """Those that were known before, each with the microsecond at which a live scan first missed it."""
    kind: TableKind | None = None
    dag: str | None = None
    task: str | None = None
    parent: tuple[str, str] | None = None


class Facet(Generic[Content]):
    """A facet's name, and how to read it."""

    def __init__(self, name: str, content: type[Content]) -> None:
        self.name = name
        self._decode = msgspec.json.Decoder(content).decode

    def read(self, facets: Facets | None) -> Content | None:
        return self.parse(facets[self.name]) if facets and self.name in facets else None

    def parse(self, text: Raw | bytes) -> Content | None:
        try:
            return self._decode(text)
        except msgspec.ValidationError:
            return None


SCHEMA = Facet("schema", Schema)
COLUMN_LINEAGE = Facet("columnLineage", Lineage)
DATASET_LINEAGE = Facet("lineage", Lineage)
JOB_LINEAGE = Facet("lineage", JobLineage)
SYMLINKS = Facet("symlinks", Symlinks)
LIFECYCLE = Facet("lifecycleStateChange", Lifecycle)
TAGS = Facet("tags", Tags)
OWNERSHIP = Facet("ownership", Ownership)
DOCUMENTATION = Facet("documentation", Documentation)
DATA_SOURCE = Facet("dataSource", DataSource)
DATASET_TYPE = Facet("datasetType", DatasetType)
JOB_TYPE = Facet("jobType", JobType)
SQL = Facet("sql", Sql)
SOURCE_CODE = Facet("sourceCode", SourceCode)
SOURCE_CODE_LOCATION = Facet("sourceCodeLocation", SourceCodeLocation)
PARENT = Facet("parent", Parent)
NOMINAL_TIME = Facet("nominalTime", NominalTime)
EXTRACTION_ERROR = Facet("extractionError", ExtractionError)
AIRFLOW_TASK_RUN = Facet("airflow", AirflowRun)
AIRFLOW_DAG_RUN = Facet("airflowDagRun", AirflowRun)
AIRFLOW_DAG = Facet("airflow", AirflowDag)
OBSERVATION = Facet(own.OBSERVATION, Observation)
ACCESS = Facet(own.ACCESS, Access)
CODE = Facet(own.CODE, Code)
SCAN = Facet(own.SCAN, Scan)
