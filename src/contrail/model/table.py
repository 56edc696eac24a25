"""A table as users name it by hand."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Table:
    """A database table, as a task's inlet or outlet or as an argument of `track`.

    `conn_id` names the Airflow connection that reaches it. Outside Airflow, give its OpenLineage `namespace`
    instead, such as `postgres://db:5432`. A missing `database` is the connection's own.
    """

    name: str
    schema: str | None = None
    database: str | None = None
    conn_id: str | None = None
    namespace: str | None = None

    @property
    def qualified_name(self) -> str:
        return ".".join(part for part in (self.database, self.schema, self.name) if part)
