"""The store's tables: the log, what users state themselves, and what is derived from the two.

Times are microseconds since the epoch. An `id` is a 63-bit hash of what it names (see `ids`), so it is the same in
every store, whatever the order of events.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# Only a primary key declared as INTEGER is SQLite's own row key, which needs no index.
Int = BigInteger().with_variant(Integer(), "sqlite")


def _table(name: str, *parts: Any, indexes: tuple[str, ...] = ()) -> Table:
    # The prefix lets the store share a database with Airflow.
    name = f"contrail_{name}"
    named = [Index(f"{name}_by_{columns.split()[0]}", *columns.split()) for columns in indexes]
    return Table(name, metadata, *parts, *named)


def _key(name: str, kind: Any = Int) -> "Column[Any]":
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Int) -> "Column[Any]":
    return Column(name, kind, nullable=False)


def _optional(name: str, kind: Any = Int) -> "Column[Any]":
    return Column(name, kind)


# The log

events = _table(
    "events",
    _key("at"),
    _key("digest"),
    _required("job_id"),  # for a dataset event, the id of the dataset's name
    _required("piece_id"),  # its summary
    _required("dictionary_id"),
    _optional("run_id", Text),
    _required("body", LargeBinary),  # zstd, against the dictionary
    indexes=("run_id",),
)
dictionaries = _table("dictionaries", _key("id"), _required("body", LargeBinary))
pruned = _table(
    "pruned",  # the totals of the runs that retention removed
    _key("subject_id"),  # a name, or the job itself
    _key("role", Text),  # read, write or run
    _key("job_id"),
    _required("runs"),
    _required("duration"),
    _required("last_at"),
)

pruned_events = _table("pruned_events", _key("at"), _key("digest"))  # see `duplicates`
undated = _table(
    "undated",  # see `derive.undated`
    _key("at"),
    _key("digest"),
    _required("received_at"),
    _optional("shape_id"),
    indexes=("shape_id received_at",),
)
sweep = _table(
    "sweep",  # one row: how far retention has come in the log, or when it is to start over
    _key("id"),
    _optional("at"),
    _optional("digest"),
    _required("resume_at"),
)

# What users state

aliases = _table(
    "aliases",
    _key("name_id"),
    _required("namespace", Text),
    _required("name", Text),
    _required("target_namespace", Text),
    _required("target_name", Text),
    _key("origin", Text),
)
origins = _table("origins", _key("origin", Text))  # those that have made a declaration, even an empty one
consumers = _table(
    "consumers",
    _key("job_id"),
    _key("origin", Text),
    _required("name", Text),
    _optional("body", LargeBinary),  # JSON, or none once the origin has withdrawn it
)
separations = _table("separations", _key("id"), _required("namespace", Text), _required("name", Text))
hidden = _table(
    "hidden",
    _key("subject_id"),  # a name, a job or a namespace
    _required("origin", Text),
    _required("until_seen", Boolean),
    indexes=("until_seen",),
)
labels = _table(
    "labels",
    _key("id"),
    _required("subject_id"),  # a name, a job or a namespace
    _required("kind", Text),  # see `labels.Kind`
    _optional("column_name", Text),
    _required("value", Text),
    _optional("detail", Text),  # a tag facet's value, or an owner's type
    _required("origin", Text),  # see `origins`; a rebuild derives those from facets again
    _required("value_key"),
    _optional("detail_key"),
    indexes=("subject_id", "value_key", "detail_key"),
)
withdrawals = _table(
    "withdrawals",
    _key("id"),  # the key of a label, an alias, a split or a hidden name
    _required("times"),
    _required("is_carried", Boolean),  # whether it holds because an export brought it
)
tag_definitions = _table("tag_definitions", _key("id"), _required("name", Text), _optional("description", Text))
tokens = _table(
    "tokens",
    _key("hash", Text),
    _required("name", Text),
    _required("scope", Text),
    _required("created_at"),
    _optional("revoked_at"),
)
namespaces = _table(
    "namespaces",
    _key("id"),
    _required("name", Text),
    _required("first_at"),
    _optional("stated_at"),  # when a user last created or changed it; a rebuild derives the others again
)
scans = _table("scans", _key("origin", Text), _required("at"), _required("body", LargeBinary))  # see `stated.scans`
receivers = _table("receivers", _key("id"), _key("origin", Text), _required("body", LargeBinary))

# What rounds of alerts keep, see `store.alerting`

changed = _table("changed", _key("subject_id"))  # a job, a name or a dataset, since the last round
watched = _table(
    "watched",
    _key("subject_id"),
    _required("check_at"),  # when it may go wrong without any event
    _required("is_suspect", Boolean),  # see `changed.note_suspects`
    indexes=("check_at", "is_suspect"),
)
incidents = _table(
    "incidents",
    _key("id"),
    _required("cause_key"),
    _required("cleared_at"),
    _required("body", LargeBinary),  # see `read.incidents.Record`
    indexes=("cause_key", "cleared_at"),
)
messages = _table(
    "messages",  # see `read.alerts.Message`
    _key("incident_id"),
    _key("receiver_id"),
    _key("kind", Text),
    _required("is_sent", Boolean),
    _required("not_before"),
    _required("attempts"),
    _required("retry_at"),
    _required("claimed_until"),
    _optional("error", Text),
    indexes=("is_sent",),
)
alert_rounds = _table(
    "alert_rounds",  # one row, see `read.alerts.LastRound`
    _key("id"),
    _required("number"),
    _required("held_until"),
    _optional("ended_at"),
    _optional("last_heard"),
    _optional("behind_since"),
)

# Derived

documents = _table("documents", _key("id"), _required("body", LargeBinary))
# The summaries of events, as `parse.summaries` has them.
pieces = _table("pieces", _key("id"), _required("dictionary_id"), _required("body", LargeBinary))
names = _table(
    "names",
    _key("id"),
    _required("dataset_id"),
    _required("is_merged", Boolean),
    _optional("first_at"),  # none where no event names it
    _required("is_root", Boolean),
    _required("namespace", Text),
    _required("name", Text),
    _required("ending", LargeBinary),
    indexes=("dataset_id", "ending"),
)
# Apart from `names`, since every run rewrites some at random, and narrow rows make that fewer pages.
name_facets = _table("name_facets", _key("id"), _required("facets", LargeBinary))
merges = _table(
    "merges",
    _key("name_id"),
    _key("kind", Text),  # alias, symlink or root
    _key("other_id"),
    indexes=("other_id",),
)
locations = _table(
    "locations",  # see `derive.locations`
    _key("folder_id"),
    _key("table_id"),
    _required("catalog_id"),
    _required("first_at"),
    _required("last_at"),
    _required("is_written", Boolean),
    indexes=("table_id last_at",),
)
possible_roots = _table("possible_roots", _key("root_id"), _key("name_id"))
datasets = _table(
    "datasets",
    _key("id"),  # that of the name which it is shown by
    _required("namespace_id"),
    _required("hidden", Boolean),
    _required("namespace", Text),
    _required("name", Text),
    _optional("schema_id"),
    _optional("type", Text),
    _optional("lifecycle", Text),
    _optional("source_name", Text),
    _optional("source_url", Text),
    _optional("described"),  # a hash of the facets that the above were read from
    indexes=("namespace_id",),
)
columns = _table(
    "columns",
    _key("dataset_id"),
    _key("position"),
    _required("name_key"),
    _required("name", Text),
    _optional("type", Text),
    _optional("description", Text),
    indexes=("name_key",),
)
jobs = _table(
    "jobs",
    _key("id"),
    _required("first_at"),
    _required("last_at"),
    _optional("last_run_at"),
    _optional("last_run_id", Text),
    _optional("state", Text),  # see `states`
    _optional("due_at"),  # see `job_status`
    _required("facets", LargeBinary),
    _required("namespace_id"),
    _required("namespace", Text),
    _required("name", Text),
    _required("ending", LargeBinary),
    _required("hidden", Boolean),
    _required("removed", Boolean),  # from its DAG
    _optional("parent_id"),
    _optional("own_dag_id", Text),
    _optional("dag_id", Text),  # its own, or else its nearest ancestor's
    _optional("task_id", Text),
    _optional("type", Text),
    _optional("integration", Text),
    _optional("processing_type", Text),
    _optional("coverage", Text),
    _optional("reasons", Text),  # a JSON list
    indexes=("namespace_id", "parent_id", "ending", "state", "due_at", "coverage", "dag_id"),
)
runs = _table(
    "runs",
    _required("shape_id"),
    _required("round_at"),  # when its execution began, see `executions`
    _required("first_at"),
    _required("last_at"),
    _optional("named_at"),  # when it first named a dataset
    _optional("started_at"),
    _optional("ended_at"),
    _optional("nominal_start"),
    _optional("nominal_end"),
    _optional("map_index"),
    _optional("try_number"),
    _optional("settled_id"),  # of a sound map index: the shape that it takes if it stands for its like
    _key("run_id", Text),
    _key("job_id"),
    _optional("parent_run_id", Text),
    _required("state", Text),  # NEW, RUNNING, COMPLETED, ABORTED or FAILED
    _required("ever_failed", Boolean),
    _optional("coverage", Text),
    _required("pieces", LargeBinary),  # the summaries of its events
    indexes=("job_id last_at", "shape_id round_at", "parent_run_id job_id map_index first_at"),
)
shapes = _table(
    "shapes",  # the runs of one job that share their datasets, schemas, column mappings, code and outcome
    _key("id"),
    _required("job_id"),
    _required("outcome", Text),
    _optional("code"),
    _optional("tasks_id"),
    _required("runs"),
    _required("duration"),
    _optional("first_at"),
    _optional("round_at"),
    _optional("last_at"),
    _optional("idle_since"),  # `last_at` again, since an index on that would lure the planner away from better ones
    _optional("source"),  # this and the next two: see `versions`
    _optional("sql_hash"),
    _optional("parts_id"),
    _optional("gaps_id"),
    _optional("is_sound", Boolean),  # its runs succeeded without ever failing
    _optional("stands_in", Boolean),  # for the map indexes of an execution
    _optional("origin_id"),  # of the scan that stands for its events
    indexes=("job_id outcome round_at", "idle_since", "gaps_id"),
)
scope_entries = _table("scope_entries", _key("id"), _required("entry", Text))
gap_scopes = _table("gap_scopes", _key("scope_key"), _key("gaps_id"))  # see `gap_lists`
task_orders = _table("task_orders", _key("job_id"), _required("body", LargeBinary))  # see `derive.task_order`
dag_links = _table("dag_links", _key("link_key"), _key("job_id"), indexes=("job_id",))
links = _table(
    "links",
    _key("flow_id"),  # within a flow, what is written derives from what is read
    _key("role", Text),  # read or write
    _key("name_id"),
    _required("dataset_id"),
    _required("job_id"),
    _required("shape_id"),
    _required("evidence", Text),
    _optional("schema_id"),
    _optional("mapping_id"),
    _required("retired", Boolean),
    _required("is_offloaded", Boolean),  # an XCom that went to object storage
    _optional("replaces", Boolean),  # a write that leaves nothing of what the dataset held
    _optional("is_corrected", Boolean),  # see `succession.Verdict`
    indexes=("dataset_id role retired job_id", "job_id role retired", "shape_id"),
)
readership = _table(
    "readership",  # the datasets that have been written, but for dropped and hidden ones and ordinary XComs
    _key("dataset_id"),
    _required("week"),  # the last since whose start two DAGs have read it; for an XCom, one
    _required("is_xcom", Boolean),
    _required("readers", LargeBinary),  # the last two
    indexes=("week",),
)
scanned = _table(
    "scanned",  # the last that each origin has said of each subject, see `derive.scanned`
    _key("subject_id"),  # a name or a job
    _key("origin_id"),
    _required("is_job", Boolean),
    _required("at"),
    _optional("digest", Text),  # none once it is withdrawn
    _required("body", LargeBinary),  # the scan facet
    indexes=("origin_id",),
)
terms = _table("terms", _key("kind", Text), _key("term", LargeBinary), _key("subject_id"))
listed = _table(
    "listed",  # the datasets and jobs that are not hidden, see `derive.listing`
    _key("subject_id"),
    _required("is_job", Boolean),
    _required("place_id"),
    _required("sort_key", LargeBinary),
    indexes=("is_job sort_key subject_id", "place_id sort_key subject_id"),
)
places = _table(
    "places",
    _key("id"),
    _required("kind", Text),  # dataset, or a kind of job
    _required("system", Text),
    _required("namespace", Text),
    _required("database_name", Text),
    _required("schema_name", Text),
    _required("members"),
)

DERIVED = (
    *(documents, pieces, names, name_facets, merges, locations, possible_roots, datasets, columns, jobs),
    *(
        runs,
        shapes,
        links,
        scope_entries,
        gap_scopes,
        task_orders,
        dag_links,
        readership,
        scanned,
        terms,
        listed,
        places,
    ),
)
