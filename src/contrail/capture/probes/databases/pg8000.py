"""pg8000, at the one connection class below its DB-API, legacy and native interfaces."""

from contrail.capture.databases.postgres import IDLE, IN_ERROR, IN_TRANSACTION, UNKNOWN, Link, Postgres
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Call
from contrail.capture.probe import Hook, Probe
from contrail.capture.probes.databases.python_drivers import Ran, marking_the_run, on_connect, on_statement, time_limit

_STATUSES = {None: IDLE, b"I": IDLE, b"T": IN_TRANSACTION, b"E": IN_ERROR}


class _Link(Link):
    def status(self) -> int:
        return _STATUSES.get(getattr(self.connection(), "_transaction_status", b""), UNKNOWN)

    def run(self, commands: str, query: str | None = None) -> str | None:
        with time_limit(self.connection()._usock):
            rows = self.connection().execute_simple(f"{commands}; {query or ''}").rows
        return rows[0][0] if query else None


def _watch(call: Call) -> Watch:
    host, port = call.argument(2, "host"), call.argument(4, "port")
    name = call.argument(3, "database") or call.argument(1, "user")
    settings = dict(call.args[0].parameter_statuses)
    version = settings.get("server_version") or settings[b"server_version"].decode()  # bytes in older versions
    return Watch(Postgres(_Link(call.args[0], "pg8000.dbapi:OperationalError"), host, port, name, version))


def _outcome(call: Call) -> Ran:
    return Ran(call.result.row_count, in_transaction=call.args[0]._transaction_status != b"I")


def _on_statement(method: str, position: int) -> Hook:
    target = f"pg8000.core:CoreConnection.{method}"
    watch_late = marking_the_run("pg8000", "postgres://")
    return on_statement(target, lambda call: call.argument(position, "statement"), _outcome, watch_late)


_HOOKS = [
    on_connect("pg8000.core:CoreConnection.__init__", _watch),
    _on_statement("execute_simple", 1),
    _on_statement("execute_unnamed", 1),
    _on_statement("execute_named", 5),
]
_READS = ["pg8000.core:CoreConnection._transaction_status", "pg8000.core:CoreConnection._usock"]
PROBE = Probe(_HOOKS, reads=_READS, connections=["pg8000"], drivers=["pg8000"])
