"""Which tables in the store and in other SQL a dbt model's table is. Its schema depends on the profile."""

import re
from collections.abc import Iterable
from typing import Final

from contrail.answers.questions.tables import Table
from contrail.check.dbt_models import Model
from contrail.check.dbt_revision import DbtRevision
from contrail.check.names import KnownTables, counterpart, known_ending
from contrail.check.revision import Revision
from contrail.model.facets import WITHHELD

_ACTION: Final = r"(?:\.v\d+)?(?:(?:\.build)?[._](?:run|seed|snapshot))?"
"""What dbt-ol and Cosmos put after a model's name in that of its job."""


class TableNames:
    def __init__(self, dbt: DbtRevision, tasks: Revision, known: KnownTables) -> None:
        self._dbt = dbt
        self._tasks = tasks
        self._known = known

    def datasets_of(self, model: Model) -> list[Table]:
        """Of several that fit, those that a job of the model's name writes, if there are any."""
        if not model.table:
            return []
        fitting = self._known.datasets(model.table)
        if model.node.kind == "source":
            return fitting
        job = re.compile(rf"\.{re.escape(model.node.name)}{_ACTION}$")
        written = [each for each in fitting if any(map(job.search, each["writers"]))]
        return written or [each for each in fitting if self._may_be(model, each["name"].lower())]

    def columns_of(self, model: Model) -> list[str]:
        schemas = {tuple(each["columns"]) for each in self.datasets_of(model)}
        return [name.lower() for name in schemas.pop() if name != WITHHELD] if len(schemas) == 1 else []

    def is_table_of(self, model: Model, key: str) -> bool:
        """Whether a name in SQL may mean a model's table."""
        if not model.table or not counterpart(model.table, [key]):
            return False
        if model.node.kind == "source":
            return True
        in_store = [each["name"].lower() for each in self.datasets_of(model)]
        return bool(counterpart(key, in_store)) if in_store else self._may_be(model, key)

    def _may_be(self, model: Model, key: str) -> bool:
        """Not if it is one of the project's sources, if a task writes it, or if the model has another schema."""
        schema = "".join(known_ending(key).split(".")[-2:-1])
        own_schema = model.setting("target_schema") or model.setting("schema")
        if not schema:
            return True
        if own_schema:
            return schema == own_schema or schema.endswith(f"_{own_schema}")
        namesakes = self._dbt.by_table_name.get(model.table or "", ())
        others = [each.table or "" for each in namesakes if each.node.kind == "source" and each.root == model.root]
        others += (output for unit in self._tasks.units for output in unit.outputs)
        return not counterpart(key, _with_schema(others))


def _with_schema(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if "." in known_ending(key)]
