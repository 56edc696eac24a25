"""Count how often each tag, alias and hidden name was withdrawn, and keep what each origin declares apart."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"

_NUMBER = BigInteger().with_variant(Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "contrail_withdrawals",
        Column("id", _NUMBER, primary_key=True, autoincrement=False),
        Column("times", _NUMBER, nullable=False),
        Column("is_carried", Boolean, nullable=False),
    )
    op.create_table(
        "contrail_consumers",
        Column("job_id", _NUMBER, primary_key=True, autoincrement=False),
        Column("origin", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("body", LargeBinary),
    )
    _create_origins()
    _key_aliases_by_origin()


def _create_origins() -> None:
    op.create_table("contrail_origins", Column("origin", Text, primary_key=True))
    op.execute(
        "INSERT INTO contrail_origins (origin)"
        " SELECT origin FROM contrail_labels WHERE origin = 'catalog'"
        " UNION SELECT origin FROM contrail_aliases WHERE origin = 'catalog'"
        " UNION SELECT namespace FROM contrail_jobs WHERE namespace = 'catalog' AND integration = 'CONTRAIL'"
    )


def _key_aliases_by_origin() -> None:
    """SQLite cannot change a primary key, so the table is made again."""
    columns = "name_id, namespace, name, target_namespace, target_name, origin"
    op.execute(f"CREATE TABLE contrail_old_aliases AS SELECT {columns} FROM contrail_aliases")
    op.drop_table("contrail_aliases")
    op.create_table(
        "contrail_aliases",
        Column("name_id", _NUMBER, primary_key=True, autoincrement=False),
        Column("namespace", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("target_namespace", Text, nullable=False),
        Column("target_name", Text, nullable=False),
        Column("origin", Text, primary_key=True),
    )
    op.execute(f"INSERT INTO contrail_aliases ({columns}) SELECT {columns} FROM contrail_old_aliases")
    op.drop_table("contrail_old_aliases")
