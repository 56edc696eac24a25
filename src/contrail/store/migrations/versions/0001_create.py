"""Create the log, what users state, and the derived tables."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

_TYPES: dict[str, Any] = {
    "int": BigInteger().with_variant(Integer(), "sqlite"),
    "text": Text,
    "bytes": LargeBinary,
    "bool": Boolean,
}

# SQLite stores these in the order of their key, which saves an index that would hold most of each row.
_KEYED_ROWS = (
    "contrail_columns",
    "contrail_merges",
    "contrail_possible_roots",
    "contrail_pruned",
    "contrail_pruned_events",
    "contrail_terms",
)

# For each table: its columns, its primary key, and its indexes. A type that ends in `?` allows NULL.
_TABLES = {
    "contrail_events": (
        "at:int digest:int job_id:int piece_id:int dictionary_id:int run_id:text? body:bytes",
        "at digest",
        ["run_id"],
    ),
    "contrail_dictionaries": ("id:int body:bytes", "id", []),
    "contrail_pruned": (
        "subject_id:int role:text job_id:int runs:int duration:int last_at:int",
        "subject_id role job_id",
        [],
    ),
    "contrail_pruned_events": ("at:int digest:int", "at digest", []),
    "contrail_sweep": ("id:int at:int? digest:int? resume_at:int", "id", []),
    "contrail_aliases": (
        "name_id:int namespace:text name:text target_namespace:text target_name:text origin:text",
        "name_id",
        [],
    ),
    "contrail_separations": ("id:int namespace:text name:text", "id", []),
    "contrail_hidden": ("subject_id:int origin:text until_seen:bool", "subject_id", ["until_seen"]),
    "contrail_labels": (
        "id:int subject_id:int kind:text column_name:text? value:text detail:text? origin:text value_key:int "
        "detail_key:int?",
        "id",
        ["detail_key", "subject_id", "value_key"],
    ),
    "contrail_tag_definitions": ("id:int name:text description:text?", "id", []),
    "contrail_tokens": ("hash:text name:text scope:text created_at:int revoked_at:int?", "hash", []),
    "contrail_namespaces": ("id:int name:text first_at:int stated_at:int?", "id", []),
    "contrail_documents": ("id:int body:bytes", "id", []),
    "contrail_pieces": ("id:int dictionary_id:int body:bytes", "id", []),
    "contrail_names": (
        "id:int dataset_id:int is_merged:bool first_at:int? is_root:bool namespace:text name:text ending:bytes",
        "id",
        ["dataset_id", "ending"],
    ),
    "contrail_name_facets": ("id:int facets:bytes", "id", []),
    "contrail_merges": ("name_id:int kind:text other_id:int", "name_id kind other_id", ["other_id"]),
    "contrail_possible_roots": ("root_id:int name_id:int", "root_id name_id", []),
    "contrail_datasets": (
        "id:int namespace_id:int hidden:bool namespace:text name:text schema_id:int? type:text? lifecycle:text? "
        "source_name:text? source_url:text? described:int?",
        "id",
        ["namespace_id"],
    ),
    "contrail_columns": (
        "dataset_id:int position:int name_key:int name:text type:text? description:text?",
        "dataset_id position",
        ["name_key"],
    ),
    "contrail_jobs": (
        "id:int first_at:int last_at:int last_run_at:int? last_run_id:text? state:text? due_at:int? facets:bytes "
        "namespace_id:int namespace:text name:text ending:bytes hidden:bool removed:bool parent_id:int? "
        "own_dag_id:text? dag_id:text? task_id:text? type:text? integration:text? processing_type:text? "
        "coverage:text? reasons:text?",
        "id",
        ["coverage", "due_at", "ending", "namespace_id", "parent_id", "state"],
    ),
    "contrail_runs": (
        "shape_id:int round_at:int first_at:int last_at:int named_at:int? started_at:int? ended_at:int? "
        "nominal_start:int? nominal_end:int? map_index:int? try_number:int? settled_id:int? run_id:text job_id:int "
        "parent_run_id:text? state:text ever_failed:bool coverage:text? pieces:bytes",
        "run_id job_id",
        ["job_id last_at", "parent_run_id job_id map_index first_at", "shape_id round_at"],
    ),
    "contrail_shapes": (
        "id:int job_id:int outcome:text code:int? tasks_id:int? runs:int duration:int first_at:int? round_at:int? "
        "last_at:int? idle_since:int?",
        "id",
        ["idle_since", "job_id"],
    ),
    "contrail_links": (
        "flow_id:int role:text name_id:int dataset_id:int job_id:int shape_id:int evidence:text schema_id:int? "
        "mapping_id:int? retired:bool is_offloaded:bool",
        "flow_id role name_id",
        ["dataset_id role retired job_id", "job_id role retired", "shape_id"],
    ),
    "contrail_readership": ("dataset_id:int week:int is_xcom:bool readers:bytes", "dataset_id", ["week"]),
    "contrail_terms": ("kind:text term:bytes subject_id:int", "kind term subject_id", []),
}


def upgrade() -> None:
    for table, (columns, key, indexes) in _TABLES.items():
        parts: list[Column[Any]] = [
            Column(
                name,
                _TYPES[kind.rstrip("?")],
                nullable=kind.endswith("?"),
                primary_key=name in key.split(),
                autoincrement=False,
            )
            for name, kind in (column.split(":") for column in columns.split())
        ]
        op.create_table(table, *parts, sqlite_with_rowid=table not in _KEYED_ROWS)
        for index in indexes:
            op.create_index(f"{table}_by_{index.split()[0]}", table, index.split())
