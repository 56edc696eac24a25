"""Walk a task's Python code, and note what each call of a library does with data."""

import builtins
import re
import shlex
import sys
from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import Any, Final

from contrail.capture.file_names import may_be_code
from contrail.code.dags import code_files, databases, storage
from contrail.code.dags.commands import Command
from contrail.code.dags.operations import (
    OPEN_SCOPE,
    SCRATCH,
    ConnectionFields,
    File,
    Load,
    Operation,
    Query,
    Request,
    Save,
    Server,
    Unseen,
    gap,
)
from contrail.code.module import Module, UnreadableFileError
from contrail.code.project import Project
from contrail.code.sql_sites import looks_like_sql
from contrail.code.unknowns import has_unknown, is_unknown
from contrail.code.walk.expressions import derived
from contrail.code.walk.objects import DATA, LOST, Closure, Either, Foreign, Scope
from contrail.code.walk.statements import Walker

MOST_STEPS: Final = 500_000
"""For one task, with all its mapped instances."""

_WITHOUT_DATA: Final = frozenset(
    {*sys.stdlib_module_names, *vars(builtins)}
    | {"pendulum", "dateutil", "pytz", "yaml", "structlog", "loguru", "jinja2", "pydantic", "tenacity", "tqdm", "bs4"}
)
_IGNORE_CHOICES: Final = _WITHOUT_DATA - {"open", "sqlite3", "shutil"}
_STANDARD_WITH_DATA: Final = re.compile(
    r"(?:exec|eval|__import__|importlib|runpy|ctypes|socket|ftplib|imaplib|poplib|xmlrpc|shelve|dbm|tarfile|zipfile"
    r"|fileinput|pty|http\.client|urllib\.request|os\.(?:exec|spawn|open|fdopen)\w*|shutil\.\w+_archive"
    r"|asyncio\.(?:create_subprocess|open)\w+|xml\.[\w.]+\.parse)\b"
)
_AIRFLOW_WITHOUT_DATA: Final = re.compile(
    r"airflow\.(?:[\w.]*\b(?:Variable|Param|conf|Asset|Dataset|AssetAlias|Metadata|PokeReturnValue|timezone|macros|dates"
    r"|send_email|\w*(?:Exception|Error)|Slack\w+|Smtp\w+|Discord\w+|Telegram\w+|LoggingMixin)\b)"
)
_STARTS_A_COMMAND: Final = re.compile(r"(?:subprocess\.(?:run|call|check_\w+|Popen|get\w*output)|os\.(?:system|popen))")
_SENDS_DATA: Final = re.compile(
    r"execute\w*|run|query|upload\w*|download\w*|insert_rows|get_(?:records|first|pandas_df|df)|bulk_\w+|(?:put|get)_object"
)
_MOVES_DATA: Final = re.compile(rf"{_SENDS_DATA.pattern}|(?:read|scan|load|to)_\w+|open|get|post|put|system|copy\w*")
_DATABASE_PACKAGES: Final = ("psycopg", "psycopg2", "sqlalchemy")


class LibraryWalker(Walker):
    def __init__(
        self, dag_file: Module, project: Project, modules: dict[Module, Scope], connections: ConnectionFields
    ) -> None:
        super().__init__(Scope(dag_file), project, modules, MOST_STEPS)
        self.dag_file = dag_file
        self.connections = connections
        self.operations: list[Operation] = []
        self._arguments: list[Any] | None = None
        """Those of the script that is being walked."""
        self._frames: list[str] = []
        """The names under which frames are registered with DuckDB."""
        self._late_saves: list[Save] = []
        """A file is opened before its content is worked out, so its write counts once more at the end."""

    @abstractmethod
    def task_call(self, call: Foreign) -> Any:
        """The result of a call that concerns the task itself, such as `xcom_pull`, or else NotImplemented."""

    def add(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            self.spend(10)
            self.operations.append(operation)

    def finish_files(self) -> None:
        self.add(self._late_saves)
        self._late_saves.clear()

    def leave(self, manager: Any) -> None:
        if code_files.opened_path(manager) is not None:
            self.finish_files()
        super().leave(manager)

    def module_named(self, dotted: str) -> Any:
        if dotted == "sys.argv" and self._arguments:
            return self._arguments
        return super().module_named(dotted)

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Foreign) and owner.name.endswith(".get_connection()") and owner.package == "airflow":
            fields = self.fields_of(owner.argument(0, "conn_id"))
            if name not in ("get_uri", "get_hook"):
                return fields.get(name, derived(None, "[]"))
        if isinstance(owner, Foreign) and owner.package == "tempfile" and name == "name":
            return f"{SCRATCH}/file"
        return super().attribute(owner, name)

    def fields_of(self, conn_id: Any) -> dict[str, Any]:
        if not isinstance(conn_id, str) or has_unknown(conn_id):
            return {}
        return dict(self.connections.fields(conn_id) or {})

    def url_of(self, conn_id: Any, path: Any) -> str:
        """As HttpHook joins them."""
        fields = self.fields_of(conn_id)
        base = fields.get("host") or Foreign(DATA)
        if "://" not in base:
            base = f"{fields.get('schema') or 'http'}://{base}"
        if fields.get("port"):
            base += f":{fields['port']}"
        return f"{base.rstrip('/')}/{str(path or '').lstrip('/')}"

    def run_command(self, script: Any, folder: Any = None, environment: Any = None) -> None:
        if isinstance(script, Either):
            self.for_each_option(script, lambda option: self.run_command(option, folder, environment))
        elif isinstance(script, str):
            variables = environment if isinstance(environment, dict) else {}
            self.spend(len(script))
            self.add(Command(self.dag_file, script, folder, variables).operations(self.run_script))

    def run_script(self, path: Any, arguments: list[Any]) -> bool:
        """Walk a Python script of the project. Whether there is one."""
        if self._arguments:
            return False
        for candidate in code_files.in_checkout(self.dag_file, path):
            try:
                script = self.project.module(candidate)
            except UnreadableFileError:
                return False
            if script:
                self._arguments = [str(candidate), *arguments]
                self.run_module(script, "__main__")
                self._arguments = None
                return True
        return False

    def library_call(self, call: Foreign) -> Any:
        result = self.task_call(call)
        if result is not NotImplemented:
            return result
        choices = [each for each in (*call.args, *call.kwargs.values()) if isinstance(each, Either)]
        if 0 < len(choices) < 3 and call.package not in _IGNORE_CHOICES:
            self.spend(len(choices[0].options))
            calls = [_with(call, choices[0], option) for option in choices[0].options]
            return self.branches([partial(self.library_call, each) for each in calls])
        self._call_functions_among(call)
        return self._known_call(call.last_name.removesuffix("()"), call)

    def _call_functions_among(self, call: Foreign) -> None:
        """A library may call the functions that it is given, as `apply` and a thread pool do."""
        for position, given in enumerate([*call.args, *call.kwargs.values()]):
            if isinstance(given, Closure) or (isinstance(given, Foreign) and _MOVES_DATA.fullmatch(given.last_name)):
                later = call.args[position + 1 :] if call.last_name in ("submit()", "to_thread()") else []
                self.maybe(partial(self.call, given, later, {Foreign(DATA): None}))

    def _known_call(self, name: str, call: Foreign) -> Any:
        path = code_files.path_being_read(call)
        if isinstance(path, str) and may_be_code(path):
            return code_files.content_for(self, self.dag_file, call, path)
        if call.name == "contextlib.closing()" or name == "enter_context":
            return call.argument(0)
        if call.name in ("tempfile.mkdtemp()", "tempfile.TemporaryDirectory()"):
            return SCRATCH
        if _STARTS_A_COMMAND.fullmatch(call.name.removesuffix("()")):
            command = call.argument(0, "args")
            script = shlex.join(map(str, command)) if isinstance(command, list) else command
            self.run_command(script, call.kwargs.get("cwd") or ".", call.kwargs.get("env"))
            return derived(None, "[]")
        if databases.is_helper(call):
            self.add([Query(databases.server_of(call.argument(0)) or Server(), call.argument(1, "sql"))])
            return derived(None, "[]")
        server = databases.server_of(call)
        if server:
            return self._database_call(name, call, server)
        operations = self._operations_of(name, call)
        if operations is None:
            self.add([_unfollowed(call)])
            return call
        self.add(operations)
        if code_files.opened_path(call) is not None:
            self._late_saves += [each for each in operations if isinstance(each, Save)]
            return call
        if name == "download_file" and call.package == "airflow":
            return f"{SCRATCH}/file"
        return derived(None, "[]") if operations and call.package not in storage.FRAME_PACKAGES else call

    def _database_call(self, name: str, call: Foreign, server: Server) -> Any:
        if name == "register":
            self._frames.append(str(call.argument(0, "view_name")))
        if databases.is_connecting(call):
            return call
        variables = [key for scope in self.scope.outward() for key, value in scope.names.items() if _is_data(value)]
        self.add(databases.operations_of(call, server, [*variables, *self._frames]))
        gives_rows = name.startswith("get_") or (databases.is_result(call) and name != "result")
        return derived(None, "[]") if gives_rows else call

    def _operations_of(self, name: str, call: Foreign) -> storage.Operations:
        of_files = storage.of_files(call)
        if of_files is not None:
            return [each for each in of_files if not _reads_code(each)]
        package = call.package
        # What a standard function has given, as `next` does, may be a frame or a connection.
        is_standard = package in _WITHOUT_DATA
        is_of_a_value = package == DATA or (is_standard and call.name.count("()") > 1)
        if is_standard and _STANDARD_WITH_DATA.match(call.name):
            return None
        if is_of_a_value and databases.is_query(call) and looks_like_sql(str(call.argument(0, "sql"))):
            return [Query(Server(), call.argument(0, "sql"))]
        if is_of_a_value and _SENDS_DATA.fullmatch(name):
            return None
        if is_standard:
            return storage.of_frames(call) if is_of_a_value and name.startswith("to_") else []
        if package in storage.FRAME_PACKAGES:
            return storage.of_frames(call)
        if package in ("requests", "httpx"):
            return storage.of_http_client(name, call) if ".headers." not in call.name else []
        if package == "boto3":
            return storage.of_boto(name, call)
        if package in _DATABASE_PACKAGES:
            servers = [*filter(None, map(databases.server_of, (*call.args, *call.kwargs.values())))]
            return [Unseen(gap(f"uses {package} in a way that was not followed", scope=()), servers)] if servers else []
        if _AIRFLOW_WITHOUT_DATA.match(call.name):
            return []
        return self._of_hook(name, call) if package == "airflow" else None

    def _of_hook(self, name: str, call: Foreign) -> storage.Operations:
        hook = list(call.makers())[-1]
        if hook is call and name.endswith("Hook"):
            return []
        if hook.last_name == "S3Hook()":
            return storage.of_s3_hook(name, call)
        if hook.last_name == "GCSHook()":
            return storage.of_gcs_hook(name, call)
        if hook.last_name == "HttpHook()" and name == "run":
            url = self.url_of(hook.argument(1, "http_conn_id", default="http_default"), call.argument(0, "endpoint"))
            sends_data = len(call.args) > 1 or not {"json", "data"}.isdisjoint(call.kwargs)
            return [Request(hook.argument(0, "method", default="POST"), url, sends_data)]
        return None


def _with(call: Foreign, choice: Either, option: Any) -> Foreign:
    args = [option if each is choice else each for each in call.args]
    kwargs = {key: option if each is choice else each for key, each in call.kwargs.items()}
    return Foreign(call.name, call.owner, args, kwargs)


def _is_data(value: Any) -> bool:
    """Whether a variable may hold a frame."""
    if isinstance(value, Foreign):
        return value.owner is not None or value.package == DATA
    if isinstance(value, Either):
        return any(map(_is_data, value.options))
    return type(value) is str and is_unknown(value)


def _reads_code(operation: Operation) -> bool:
    return isinstance(operation, Load) and isinstance(operation.place, File) and may_be_code(str(operation.place.path))


def _unfollowed(call: Foreign) -> Operation:
    if call.package in (LOST, DATA):
        return gap("calls code that is chosen at run time, or that could not be told")
    first = list(call.makers())[-1].name.removesuffix("()")
    subject = first.rpartition(".")[2] if call.package == "airflow" else call.package
    scope = {"S3Hook": ["s3://", "file"], "GCSHook": ["gs://", "file"]}.get(subject, OPEN_SCOPE)
    return gap(f"uses {subject} in a way that was not followed", "library", subject, scope)
