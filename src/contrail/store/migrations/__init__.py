"""Bring a store's tables to this release's format, with Alembic."""

from pathlib import Path

from sqlalchemy import column, inspect, select, table

from contrail.store import rebuild, renaming
from contrail.store.database.db import Db
from contrail.support.errors import ContrailError

VERSION_TABLE = "contrail_version"
# Each file is named `<revision>_<what it does>.py`. Knowing that spares every start the import of Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in (Path(__file__).parent / "versions").glob("[0-9]*.py"))
_NAMES_HAVE_CHANGED = "names_have_changed"
_NEEDS_REBUILD = "needs_rebuild"


def has_begun(db: Db) -> bool:
    """Whether the database holds a store, of any format."""
    return bool(inspect(db.connection).has_table(VERSION_TABLE))


def is_current(db: Db) -> bool:
    if not has_begun(db):
        return False
    found = db.values(select(column("version_num")).select_from(table(VERSION_TABLE)))
    if unknown := set(found).difference(REVISIONS):
        raise ContrailError(f"the store has format {min(unknown)}, from a later release: upgrade Contrail to open it")
    return found == REVISIONS[-1:]


def upgrade(db: Db) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db.connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
    is_rebuilt = False
    if config.attributes.get(_NAMES_HAVE_CHANGED):
        is_rebuilt = renaming.apply(db)
    if config.attributes.get(_NEEDS_REBUILD) and not is_rebuilt:
        rebuild.rebuild(db)


def needs_rebuild() -> None:
    """For a migration to call, if its release derives more from the events than the one before."""
    from alembic import context

    context.config.attributes[_NEEDS_REBUILD] = True


def names_have_changed() -> None:
    """For a migration to call, if its release spells or folds some dataset's name in another way than the one before.

    The names are changed after the last migration, since the code that does it knows only the latest tables.
    """
    from alembic import context

    context.config.attributes[_NAMES_HAVE_CHANGED] = True
