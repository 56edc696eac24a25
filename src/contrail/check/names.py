"""The names of tables, as SQL spells them and as the store does."""

from collections.abc import Collection, Iterable

from contrail.answers.questions.tables import Table, tables
from contrail.client.typed import Asked, ask
from contrail.code.scripts import has_stand_in
from contrail.model.facets import WITHHELD
from contrail.sql import FileRef
from contrail.sql.types import SqlNode


def key_of(node: SqlNode) -> str:
    return str(node) if isinstance(node, FileRef) else str(node).lower()


def known_ending(key: str) -> str:
    """`orders` of `{schema}.orders`. Empty where the table's own name is not known."""
    if "/" in key:
        return "" if has_stand_in(key) else key
    parts = key.split(".")
    return ".".join(parts[max((at + 1 for at, part in enumerate(parts) if has_stand_in(part)), default=0) :])


def last_word(key: str) -> str:
    """The word by which any SQL names this table or file."""
    name = known_ending(key)
    return name.rpartition("/" if "/" in name else ".")[2]


def counterpart(key: str, others: Collection[str], own: Collection[str] = ()) -> str | None:
    """The same table among others, where it may be qualified more or less. Those in `own` are tables of their own."""
    if key in others:
        return key
    ending = f".{known_ending(key)}"
    endings = ((other, f".{known_ending(other)}") for other in others if other not in own)
    return next((other for other, end in endings if "." not in (ending, end) and _ends_alike(ending, end)), None)


def _ends_alike(one: str, other: str) -> bool:
    return one.endswith(other) or other.endswith(one)


class KnownTables:
    """What the store knows of the tables that the SQL names."""

    def __init__(self, store: Asked, keys: Iterable[str]) -> None:
        self._store = store
        self._tables: dict[str, list[Table]] = {}
        self.is_empty = False
        self._ask(set(map(known_ending, keys)))

    def _ask(self, endings: set[str]) -> None:
        answer = ask(self._store, tables, names=sorted(filter(None, endings)))
        self.is_empty = answer["is_empty"]
        self._tables |= answer["tables"]

    def datasets(self, key: str, task_ids: Collection[str | None] = ()) -> list[Table]:
        """Of several that fit, those that these tasks are known to write, if there are any."""
        ending = known_ending(key)
        if ending and ending not in self._tables and not self.is_empty:
            self._ask({ending})
        fitting = self._tables.get(ending, [])
        endings = tuple(f".{task_id}" for task_id in task_ids if task_id)
        return [each for each in fitting if any(job.endswith(endings) for job in each["writers"])] or fitting

    def columns(self, key: str) -> list[str]:
        """Empty unless all that fit agree, and are known in full."""
        schemas = {tuple(each["columns"]) for each in self.datasets(key)}
        if len(schemas) != 1 or any(WITHHELD in schema for schema in schemas):
            return []
        return list(schemas.pop())
