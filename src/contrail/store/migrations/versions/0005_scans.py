"""Keep what scans have found."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text

revision = "0005"
down_revision = "0004"

_NUMBER = BigInteger().with_variant(Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("contrail_shapes", Column("origin_id", _NUMBER))
    op.create_table(
        "contrail_scans",
        Column("origin", Text, primary_key=True),
        Column("at", _NUMBER, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "contrail_scanned",
        Column("subject_id", _NUMBER, primary_key=True, autoincrement=False),
        Column("origin_id", _NUMBER, primary_key=True, autoincrement=False),
        Column("is_job", Boolean, nullable=False),
        Column("at", _NUMBER, nullable=False),
        Column("digest", Text),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_index("contrail_scanned_by_origin_id", "contrail_scanned", ["origin_id"])
