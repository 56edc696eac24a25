"""Keep gaps, the order of tasks, the parts of code, overwrites, undated events and the folders of tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text

from contrail.store.migrations import names_have_changed, needs_rebuild

revision = "0004"
down_revision = "0003"

_NUMBER = BigInteger().with_variant(Integer(), "sqlite")


def upgrade() -> None:
    for name in ("source", "sql_hash", "parts_id", "gaps_id"):
        op.add_column("contrail_shapes", Column(name, _NUMBER))
    for name in ("is_sound", "stands_in"):
        op.add_column("contrail_shapes", Column(name, Boolean))
    op.create_index("contrail_shapes_by_gaps_id", "contrail_shapes", ["gaps_id"])
    op.create_table(
        "contrail_scope_entries",
        Column("id", _NUMBER, primary_key=True, autoincrement=False),
        Column("entry", Text, nullable=False),
    )
    op.create_table(
        "contrail_gap_scopes",
        Column("scope_key", _NUMBER, primary_key=True, autoincrement=False),
        Column("gaps_id", _NUMBER, primary_key=True, autoincrement=False),
    )
    op.create_table(
        "contrail_task_orders",
        Column("job_id", _NUMBER, primary_key=True, autoincrement=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "contrail_dag_links",
        Column("link_key", _NUMBER, primary_key=True, autoincrement=False),
        Column("job_id", _NUMBER, primary_key=True, autoincrement=False),
    )
    op.create_index("contrail_dag_links_by_job_id", "contrail_dag_links", ["job_id"])
    op.add_column("contrail_links", Column("replaces", Boolean))
    op.add_column("contrail_links", Column("is_corrected", Boolean))
    op.create_table(
        "contrail_undated",
        Column("at", _NUMBER, primary_key=True, autoincrement=False),
        Column("digest", _NUMBER, primary_key=True, autoincrement=False),
        Column("received_at", _NUMBER, nullable=False),
        Column("shape_id", _NUMBER),
    )
    op.create_index("contrail_undated_by_shape_id", "contrail_undated", ["shape_id", "received_at"])
    op.create_table(
        "contrail_locations",
        Column("folder_id", _NUMBER, primary_key=True, autoincrement=False),
        Column("table_id", _NUMBER, primary_key=True, autoincrement=False),
        *(Column(name, _NUMBER, nullable=False) for name in ("catalog_id", "first_at", "last_at")),
        Column("is_written", Boolean, nullable=False),
    )
    op.create_index("contrail_locations_by_table_id", "contrail_locations", ["table_id", "last_at"])
    names_have_changed()
    needs_rebuild()
