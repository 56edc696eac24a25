"""pg8000, at the one connection class below its DB-API, legacy and native interfaces."""

from contrail.capture.databases.postgres import IDLE, IN_ERROR, IN_TRANSACTION, UNKNOWN, Link, Postgres
from contrail.capture.patching import Call
from contrail.capture.probe import Probe
from contrail.capture.probes.databases.dbapi import Ran, on_connect, on_statement, time_limit

_STATUSES = {None: IDLE, b"I": IDLE, b"T": IN_TRANSACTION, b"E": IN_ERROR}


class _Link(Link):
    def status(self) -> int:
        return _STATUSES.get(getattr(self.connection(), "_transaction_status", b""), UNKNOWN)

    def run(self, commands: str, query: str | None = None) -> str | None:
        with time_limit(self.connection()._usock):
            rows = self.connection().execute_simple(f"{commands}; {query or ''}").rows
        return rows[0][0] if query else None


def _database(call: Call) -> Postgres:
    host, port = call.argument(2, "host"), call.argument(4, "port")
    name = call.argument(3, "database") or call.argument(1, "user")
    settings = dict(call.args[0].parameter_statuses)
    version = settings.get("server_version") or settings[b"server_version"].decode()  # bytes in older versions
    return Postgres(_Link(call.args[0], "pg8000.dbapi:OperationalError"), host, port, name, version)


def _outcome(call: Call) -> Ran:
    return Ran(call.result.row_count, in_transaction=call.args[0]._transaction_status != b"I")


_HOOKS = [
    on_connect("pg8000.core:CoreConnection.__init__", _database),
    on_statement("pg8000.core:CoreConnection.execute_simple", lambda call: call.argument(1, "statement"), _outcome),
    on_statement("pg8000.core:CoreConnection.execute_unnamed", lambda call: call.argument(1, "statement"), _outcome),
    on_statement("pg8000.core:CoreConnection.execute_named", lambda call: call.argument(5, "statement"), _outcome),
]
PROBE = Probe(_HOOKS, connections=["pg8000"], sqlalchemy_drivers=["pg8000"])
