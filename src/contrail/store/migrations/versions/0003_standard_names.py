"""Give one name to a dataset that had several, as `trino://db` and `trino://db:8080`."""

from contrail.store.migrations import names_have_changed

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    names_have_changed()
