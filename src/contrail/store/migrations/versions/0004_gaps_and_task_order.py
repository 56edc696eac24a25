"""Keep the gaps of runs, and the order of tasks."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text

from contrail.store.migrations import needs_rebuild

revision = "0004"
down_revision = "0003"

_NUMBER = BigInteger().with_variant(Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("contrail_shapes", Column("source", _NUMBER))
    op.add_column("contrail_shapes", Column("gaps_id", _NUMBER))
    op.add_column("contrail_shapes", Column("is_sound", Boolean))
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
    needs_rebuild()
