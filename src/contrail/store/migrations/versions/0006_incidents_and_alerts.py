"""Keep incidents, the receivers of alerts, and what has been sent to them."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text

revision = "0006"
down_revision = "0005"

_NUMBER = BigInteger().with_variant(Integer(), "sqlite")


def upgrade() -> None:
    op.create_table("contrail_receivers", _key("id"), _key("origin", Text), _required("body", LargeBinary))
    op.create_table("contrail_changed", _key("subject_id"))
    op.create_table("contrail_watched", _key("subject_id"), _required("check_at"), _required("is_suspect", Boolean))
    op.create_table(
        "contrail_incidents",
        _key("id"),
        _required("cause_key"),
        _required("cleared_at"),
        _required("body", LargeBinary),
    )
    op.create_table(
        "contrail_messages",
        _key("incident_id"),
        _key("receiver_id"),
        _key("kind", Text),
        _required("is_sent", Boolean),
        _required("not_before"),
        _required("attempts"),
        _required("retry_at"),
        _required("claimed_until"),
        Column("error", Text),
    )
    op.create_table(
        "contrail_alert_rounds",
        _key("id"),
        _required("number"),
        _required("held_until"),
        Column("ended_at", _NUMBER),
        Column("last_heard", _NUMBER),
        Column("behind_since", _NUMBER),
    )
    indexes = {
        "watched": ("check_at", "is_suspect"),
        "incidents": ("cause_key", "cleared_at"),
        "messages": ("is_sent",),
    }
    for table, columns in indexes.items():
        for column in columns:
            op.create_index(f"contrail_{table}_by_{column}", f"contrail_{table}", [column])
    op.execute("INSERT INTO contrail_changed SELECT id FROM contrail_jobs")


def _key(name: str, kind: Any = _NUMBER) -> "Column[Any]":
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = _NUMBER) -> "Column[Any]":
    return Column(name, kind, nullable=False)
