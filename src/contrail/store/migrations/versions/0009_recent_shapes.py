"""Find a job's recent and unfinished shapes without reading its others."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.drop_index("contrail_shapes_by_job_id", "contrail_shapes")
    op.create_index("contrail_shapes_by_job_id", "contrail_shapes", ["job_id", "outcome", "round_at"])
