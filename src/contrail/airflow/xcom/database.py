"""XCom rows, read from and written to Airflow's database."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from contrail.airflow.compat import xcom
from contrail.airflow.xcom.deployment import DEPLOYMENT_VARIABLE
from contrail.airflow.xcom.installed import mark_of
from contrail.xcom.errors import XComError
from contrail.xcom.locations import Origin
from contrail.xcom.rows import ACTIVE_RUN_STATES, ACTIVE_TASK_STATES, Identity, Row, RowSnapshot, Run

_XCOM_TABLES = {"xcom", "xcom_v1", "xcom_v2"}  # the last two are Airflow 3.4's
_ACTIVITY = {"job": "latest_heartbeat", "log": "dttm", "task_instance": "updated_at"}
_PAGE = 200


class DatabaseRows:
    def __init__(self, engine: Any = None) -> None:
        self._engine = engine or xcom.database_engine()
        with self._connect() as connection:
            all_names = sa.inspect(connection).get_table_names()
            names = {name for name in all_names if re.fullmatch(r"xcom(_v\d+)?", name)}
            if not names:
                raise XComError(f"There is no XCom table in {self._address}. Is this the right AIRFLOW_HOME?")
            if unknown := names - _XCOM_TABLES:
                raise XComError(f"This release of Contrail does not know Airflow's table {min(unknown)}")
            schema = sa.MetaData()
            schema.reflect(connection, only=[*names, "dag_run", *_ACTIVITY], resolve_fks=False)
        self._tables = schema.tables
        self._xcom_tables = [schema.tables[name] for name in sorted(names)]

    def identity(self) -> Identity:
        with self._connect() as connection, Session(connection) as session:
            owner = mark_of(xcom.stored_variable(session, DEPLOYMENT_VARIABLE))
        return Identity(owner, hashlib.sha256(self._address.encode()).hexdigest()[:16])

    def snapshot(self, runs: set[Run]) -> RowSnapshot:
        active = self.active_runs()
        times = []
        with self._connect() as connection:
            for table, column in _ACTIVITY.items():
                latest = connection.scalar(sa.select(sa.func.max(self._tables[table].c[column])))
                if latest:
                    times.append(_utc(latest))
        return RowSnapshot(active, self.rows(), last_activity=max(times, default=None))

    def active_runs(self) -> set[Run]:
        runs, tasks = self._tables["dag_run"], self._tables["task_instance"]
        query = sa.union(
            sa.select(runs.c.dag_id, runs.c.run_id).where(runs.c.state.in_(ACTIVE_RUN_STATES)),
            sa.select(tasks.c.dag_id, tasks.c.run_id).where(tasks.c.state.in_(ACTIVE_TASK_STATES)),
        )
        with self._connect() as connection:
            return {(dag_id, run_id) for dag_id, run_id in connection.execute(query)}

    def rows(self, dag_id: str | None = None, **wanted: str | int | None) -> Iterator[Row]:
        """Every row, or those with the wanted `run_id`, `task_id`, `map_index` and `key`."""
        for table in self._xcom_tables:
            query = self._page_query(table, {"dag_id": dag_id, **wanted})
            for dag, run, task, index, key, value, written, *row_id in self._pages(query, list(table.primary_key)):
                handle = (table, row_id, written)
                yield Row(Origin(dag, run, task), index, key, xcom.from_row(value), _utc(written), handle)

    def replace(self, row: Row, stored: Any) -> bool:
        table, row_id, written = row.handle
        this_row = [column == value for column, value in zip(table.primary_key, row_id, strict=True)]
        with self._connect() as connection:
            current = connection.execute(sa.select(table.c.value, table.c.timestamp).where(*this_row).with_for_update())
            # By repr, since NaN differs from itself.
            found = [(repr(xcom.from_row(value)), time) for value, time in current]
            if found != [(repr(row.stored), written)]:
                return False
            connection.execute(table.update().where(*this_row).values(value=xcom.to_row(stored)))
        return True

    def _page_query(self, table: Any, wanted: dict[str, str | int | None]) -> Any:
        """Selects the three ids, the map index, the key, the value, its time, and last the primary key."""
        # Airflow 3.4's rows may name only their task instance, which has the ids.
        ids = table if "dag_id" in table.c else self._tables["task_instance"]
        columns = {name: ids.c[name] for name in Origin._fields}
        columns["map_index"] = ids.c.map_index if "map_index" in ids.c else ids.c.region_index
        columns["key"] = table.c.key
        # Labelled, since the primary key may hold the same columns.
        labelled = [column.label(f"_{name}") for name, column in columns.items()]
        query = sa.select(*labelled, table.c.value, table.c.timestamp, *table.primary_key)
        if ids is not table:
            query = query.join_from(table, ids, table.c.task_instance_id == ids.c.id)
        for name, value in wanted.items():
            if value is not None:
                query = query.where(columns[name] == value)
        return query.order_by(*table.primary_key).limit(_PAGE)

    def _pages(self, query: Any, primary: list[Any]) -> Iterator[Any]:
        """Pages follow the primary key, so no row is skipped when others come and go, and no transaction stays open."""
        page = query
        while True:
            with self._connect() as connection:
                found = connection.execute(page).all()
            yield from found
            if len(found) < _PAGE:
                return
            last_id = found[-1][-len(primary) :]
            last = [sa.literal(value, column.type) for column, value in zip(primary, last_id, strict=True)]
            page = query.where(sa.tuple_(*primary) > sa.tuple_(*last))

    @property
    def _address(self) -> str:
        url = self._engine.url
        host = f"{url.host}:{url.port}" if url.port else url.host or ""
        return f"{url.get_backend_name()}://{host}/{url.database}"

    @contextlib.contextmanager
    def _connect(self) -> Iterator[Any]:
        try:
            with self._engine.begin() as connection:
                if self._engine.dialect.name == "postgresql":
                    # An error, in place of a listing from which a policy has silently removed rows.
                    connection.exec_driver_sql("SET LOCAL row_security = off")
                yield connection
        except sa.exc.SQLAlchemyError as error:
            reason = str(getattr(error, "orig", error)).partition("\n")[0]
            raise XComError(f"Cannot use Airflow's database {self._address}: {reason}") from error


def _utc(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=timezone.utc)
