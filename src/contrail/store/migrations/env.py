"""Alembic runs this inside the store's own write transaction."""

from alembic import context

from contrail.store.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
