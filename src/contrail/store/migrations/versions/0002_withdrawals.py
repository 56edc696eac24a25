"""Count how often each tag, alias and hidden name was withdrawn."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    number = BigInteger().with_variant(Integer(), "sqlite")
    op.create_table(
        "contrail_withdrawals",
        Column("id", number, primary_key=True, autoincrement=False),
        Column("times", number, nullable=False),
        Column("is_carried", Boolean, nullable=False),
    )
