"""Keep datasets and jobs in the order of a list with their totals, and let a search find labels and descriptions."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text

from contrail.store.migrations import needs_rebuild

revision = "0007"
down_revision = "0006"

_NUMBER = BigInteger().with_variant(Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "contrail_listed",
        Column("subject_id", _NUMBER, primary_key=True, autoincrement=False),
        Column("is_job", Boolean, nullable=False),
        Column("place_id", _NUMBER, nullable=False),
        Column("sort_key", LargeBinary, nullable=False),
    )
    op.create_index("contrail_listed_by_is_job", "contrail_listed", ["is_job", "sort_key", "subject_id"])
    op.create_index("contrail_listed_by_place_id", "contrail_listed", ["place_id", "sort_key", "subject_id"])
    op.create_table(
        "contrail_places",
        Column("id", _NUMBER, primary_key=True, autoincrement=False),
        *(Column(name, Text, nullable=False) for name in ("kind", "system", "namespace")),
        *(Column(name, Text, nullable=False) for name in ("database_name", "schema_name")),
        Column("members", _NUMBER, nullable=False),
    )
    op.create_index("contrail_jobs_by_dag_id", "contrail_jobs", ["dag_id"])
    needs_rebuild()
