"""`contrail xcom`: upkeep of the XCom backend's values."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from contrail.errors import ContrailError

if TYPE_CHECKING:
    from contrail.airflow.xcom.database import DatabaseRows
    from contrail.xcom.collect import PathReport
    from contrail.xcom.values import XComs

command = typer.Typer(no_args_is_help=True, help="Look after XComs. Run these where Airflow's settings are in force.")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Dag = Annotated[str | None, typer.Option("--dag", help="Only this DAG.")]
Adopt = Annotated[
    bool, typer.Option("--adopt", help="Take objects that carry no owner, as the stock backend's, for this Airflow's.")
]

_SHOWN_OBJECTS = 20
_SHOWN_CHARACTERS = 20_000


@command.command()
def stats(dag: Dag = None, as_json: AsJson = False) -> None:
    """Show how many XComs each DAG has, and where their bytes are."""
    from contrail.xcom.inspection import usage_by_dag

    with _airflow() as xcoms:
        usages = usage_by_dag(xcoms, _database().rows(dag))
    if as_json:
        return _print_json({"dags": [dataclasses.asdict(usage) for usage in usages]})
    header = ("DAG", "Rows", "In the database", "Objects", "In objects", "Stock", "Encrypted", "Unreachable")
    lines = [
        (
            u.dag_id,
            u.rows,
            _size(u.database_bytes),
            u.objects,
            _size(u.object_bytes),
            u.stock,
            u.encrypted,
            u.unreachable,
        )
        for u in usages
    ]
    return _print_table([header, *lines]) if usages else _say("There are no XComs.")


@command.command()
def show(
    dag: str,
    run: str,
    task: str,
    key: Annotated[str, typer.Option(help="The XCom's key.")] = "return_value",
    map_index: Annotated[int, typer.Option(help="The index of a mapped task's instance.")] = -1,
    value: Annotated[bool, typer.Option(help="Read the value too.")] = True,
    as_json: AsJson = False,
) -> None:
    """Show one XCom: where it is, its type and size, and its value."""
    import pprint

    from contrail.xcom.inspection import describe

    with _airflow() as xcoms:
        rows = list(_database().rows(dag, run_id=run, task_id=task))
        matching = [row for row in rows if (row.key, row.map_index) == (key, map_index)]
        if not matching:
            others = ", ".join(f"--key {row.key!r} --map-index {row.map_index}" for row in rows[:5])
            raise ContrailError(f"That task has no such XCom. It has: {others}" if rows else "That task has no XComs")
        row = max(matching, key=lambda row: row.written)  # Airflow 3.4 keeps those of earlier tries
        facts = describe(xcoms, row)
        text = ""
        try:
            if value:
                text = pprint.pformat(xcoms.pull(row.stored), width=120, compact=True, sort_dicts=False)
        except ContrailError as error:  # such as a class that only the DAG's own file defines
            facts["problem"] = str(error)
    if as_json:
        _print_json(facts | ({"value": text} if text else {}))
    else:
        _print_table(list(facts.items()))
        if text:
            _say("", *text[:_SHOWN_CHARACTERS].split("\n"))
        if len(text) > _SHOWN_CHARACTERS:
            _say("... (--json prints it whole)")
    raise typer.Exit(1 if "problem" in facts else 0)


@command.command()
def verify(dag: Dag = None, as_json: AsJson = False) -> None:
    """Check that every XCom's object is there and intact. Exits with 1 if one is not."""
    from contrail.xcom import inspection

    with _airflow() as xcoms:
        result = inspection.verify(xcoms, _database().rows(dag))
    if as_json:
        _print_json({"intact": result.intact, "expired": result.expired, "problems": _problems(result.problems)})
    else:
        _say(*(f"{xcom}: {problem}" for xcom, problem in result.problems))
        _say(f"{result.intact} intact, {result.expired} expired, {len(result.problems)} unreadable.")
    raise typer.Exit(1 if result.problems else 0)


@command.command()
def gc(
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is found.")] = False,
    adopt: Adopt = False,
    min_age: Annotated[str, typer.Option(help="Spare objects younger than this, such as 2h or 7d.")] = "1d",
    api_conn_id: Annotated[
        str | None, typer.Option(help="List XComs through the API server of this connection, not the database.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the objects that no XCom refers to, and those that have expired. Only reports, unless told to delete."""
    from contrail.xcom.collect import collect
    from contrail.xcom.config import parse_age

    age = parse_age(min_age)
    with _airflow() as xcoms, contextlib.ExitStack() as stack:
        from contrail.airflow.xcom.api import ApiRows

        api = (
            stack.enter_context(contextlib.closing(ApiRows(xcoms.host.connection(api_conn_id))))
            if api_conn_id
            else None
        )
        reports = collect(xcoms, api or _database(), delete=delete, adopt=adopt, min_age=age)
    if as_json:
        _print_json({"paths": [_report_as_json(report) for report in reports]})
    else:
        for report in reports:
            _print_report(report, delete)
    raise typer.Exit(1 if any(report.objection for report in reports) else 0)


@command.command()
def claim(yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """State that no other Airflow uses the base paths, so that gc may delete there."""
    from contrail.xcom.ownership import marks_in, write_claim

    with _airflow() as xcoms:
        database = _database()
        stores = [xcoms.store(base) for base in xcoms.config.paths]
        if not stores:
            raise ContrailError("There is nothing to claim: [common.io] xcom_objectstorage_path is not set")
    for store in stores:
        marks = marks_in(store.entries())
        _say(
            *(f"{mark} last wrote to {store.base} at {time:%Y-%m-%d %H:%M} UTC" for mark, time in sorted(marks.items()))
        )
        if not yes:
            _say(f"gc will then delete every XCom object in {store.base} that this database does not refer to.")
            typer.confirm("Is this the only Airflow that uses that path?", abort=True)
        xcoms.host.owner()  # gives this deployment its id, if no task has yet
        write_claim(store, database.identity(), marks)
        _say(f"Claimed {store.base}.")


@command.command()
def migrate(
    to_stock: Annotated[bool, typer.Option("--to-stock", help="Write the stock backend's format.")] = False,
    allow_lossy: Annotated[
        bool, typer.Option("--allow-lossy", help="With --to-stock, also move values that the stock backend changes.")
    ] = False,
    adopt: Adopt = False,
    dag: Dag = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store existing XComs as today's settings would: under today's path, threshold and key. Safe to interrupt."""
    from contrail.xcom.migrate import Migration

    with _airflow() as xcoms:
        migration = Migration(xcoms, _database(), to_stock=to_stock, allow_lossy=allow_lossy, adopt=adopt)
        report = migration.run(dag, dry_run=dry_run)
    counts = {name: report.counts[name] for name in ("moved", "unchanged", "running", "left_behind")}
    if as_json:
        _print_json({**counts, "failures": _problems(report.failures)})
    else:
        _say(*(f"{xcom}: {problem}" for xcom, problem in report.failures))
        verb = "to move" if dry_run else "moved"
        _say(f"{counts['moved']} {verb}, {counts['unchanged']} unchanged, {len(report.failures)} failed.")
        if counts["running"]:
            _say(f"{counts['running']} belong to runs that have not ended. Run this again afterwards.")
        if counts["left_behind"]:
            _say(
                f"{counts['left_behind']} old objects may not be this Airflow's alone. See `contrail xcom gc --adopt`."
            )
    raise typer.Exit(1 if report.failures else 0)


@command.command()
def lifecycle(
    days: Annotated[int, typer.Option(min=1, help="Expire objects after this many days.")],
    dag: Annotated[list[str] | None, typer.Option(help="Only this DAG. May be repeated.")] = None,
) -> None:
    """Print a lifecycle rule for the base path's bucket, as JSON for its cloud's command line."""
    from contrail.xcom.config import PATH_SETTING, XComConfig
    from contrail.xcom.lifecycle import lifecycle_rule

    if not (path := XComConfig.load().path):
        raise ContrailError(f"{PATH_SETTING} is not set")
    _print_json(lifecycle_rule(path, days, dag or []))


@contextlib.contextmanager
def _airflow() -> Iterator["XComs"]:
    # Airflow logs to standard output, which is for the answer.
    with contextlib.redirect_stdout(sys.stderr):
        try:
            from contrail.airflow.xcom import compat
            from contrail.airflow.xcom.host import configured_xcoms
        except ModuleNotFoundError as error:
            raise ContrailError(f"`contrail xcom` must run where Airflow is installed ({error})") from error
        compat.act_as_airflow_command()
        try:
            yield configured_xcoms()
        except ContrailError as error:
            raise ContrailError(_printable(error)) from error


def _database() -> "DatabaseRows":
    from contrail.airflow.xcom.database import DatabaseRows

    return DatabaseRows()


def _print_report(report: "PathReport", delete: bool) -> None:
    _say(report.path)
    sizes = {verdict: sum(entry.size for entry in entries) for verdict, entries in report.entries.items()}
    _print_table([("", len(report.entries[verdict]), _size(size), verdict.value) for verdict, size in sizes.items()])
    if report.objection:
        _say(f"Nothing may be deleted there: {report.objection}")
    elif delete:
        _say(f"Deleted {report.deleted} objects.")
    elif garbage := report.garbage:
        _say(
            f"--delete would delete {len(garbage)} objects:", *(f"  {entry.name}" for entry in garbage[:_SHOWN_OBJECTS])
        )
        if len(garbage) > _SHOWN_OBJECTS:
            _say("  ... (--json lists them all)")
    else:
        _say("There is nothing to delete.")


def _report_as_json(report: "PathReport") -> dict[str, Any]:
    return {
        "path": report.path,
        "objection": report.objection,
        "counts": {verdict.name.lower(): len(entries) for verdict, entries in report.entries.items()},
        "garbage": [{"url": f"{report.path}/{entry.name}", "bytes": entry.size} for entry in report.garbage],
        "deleted": report.deleted,
    }


def _problems(problems: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"xcom": xcom, "problem": problem} for xcom, problem in problems]


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


def _print_json(answer: object) -> None:
    typer.echo(json.dumps(answer, indent=2))


def _print_table(lines: Sequence[Sequence[object]]) -> None:
    cells = [[_printable(cell) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    _say(*("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells))


def _say(*lines: str) -> None:
    for line in lines:
        typer.echo(_printable(line))


def _printable(text: object) -> str:
    """Ids, keys and values are users' text, and must not drive the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))
