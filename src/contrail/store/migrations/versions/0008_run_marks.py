"""Give one name to the files that differ only in a run's UUID, epoch time or counter."""

from contrail.store.migrations import names_have_changed

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    names_have_changed()
