"""`contrail xcom`: upkeep of the XCom backend's values."""

import contextlib
import pkgutil
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from contrail.cli.options import JsonOption
from contrail.cli.output import print_json, printable, say
from contrail.support.errors import ContrailError

if TYPE_CHECKING:
    from contrail.airflow.xcom.database import DatabaseRows
    from contrail.xcom.values import XComs

command = typer.Typer(no_args_is_help=True, help="Look after XComs. Run these where Airflow's settings are in force.")

Dag = Annotated[str | None, typer.Option("--dag", help="Only this DAG.")]
Adopt = Annotated[
    bool, typer.Option("--adopt", help="Take objects that carry no owner, as the stock backend's, for this Airflow's.")
]


@command.command()
def stats(dag: Dag = None, as_json: JsonOption = False) -> None:
    """Show how many XComs each DAG has, and where their bytes are."""
    from contrail.cli.xcom_reports import print_usages
    from contrail.xcom.inspection import usage_by_dag

    with _airflow() as xcoms:
        usages = usage_by_dag(xcoms, _database().rows(dag))
    print_usages(usages, as_json)


@command.command()
def show(
    dag: str,
    run: str,
    task: str,
    key: Annotated[str, typer.Option(help="The XCom's key.")] = "return_value",
    map_index: Annotated[int, typer.Option(help="The index of a mapped task's instance.")] = -1,
    value: Annotated[bool, typer.Option(help="Read the value too.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Show one XCom: where it is, its type and size, and its value."""
    from contrail.cli.xcom_reports import print_xcom
    from contrail.xcom.inspection import describe, latest_row

    with _airflow() as xcoms:
        row = latest_row(_database().rows(dag, run_id=run, task_id=task), key, map_index)
        facts = describe(xcoms, row, with_value=value)
    print_xcom(facts, as_json)
    raise typer.Exit(1 if "problem" in facts else 0)


@command.command()
def verify(dag: Dag = None, as_json: JsonOption = False) -> None:
    """Check that every XCom's object is there and intact. Exits with 1 if one is not."""
    from contrail.cli.xcom_reports import print_verification
    from contrail.xcom import inspection

    with _airflow() as xcoms:
        result = inspection.verify(xcoms, _database().rows(dag))
    print_verification(result, as_json)
    raise typer.Exit(1 if result.problems else 0)


@command.command()
def gc(
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is found.")] = False,
    adopt: Adopt = False,
    min_age: Annotated[str, typer.Option(help="Spare objects younger than this, such as 2h or 7d.")] = "1d",
    api_conn_id: Annotated[
        str | None, typer.Option(help="List XComs through the API server of this connection, not the database.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the objects that no XCom refers to, and those that have expired. Only reports, unless told to delete."""
    from contrail.cli.xcom_reports import print_collection
    from contrail.xcom.collect import collect
    from contrail.xcom.config import parse_age

    age = parse_age(min_age)
    with _airflow() as xcoms:
        from contrail.airflow.xcom.cleanup import row_source

        with row_source(api_conn_id) as source:
            reports = collect(xcoms, source, delete=delete, adopt=adopt, min_age=age)
    print_collection(reports, as_json, has_deleted=delete)
    raise typer.Exit(1 if any(report.objection for report in reports) else 0)


@command.command()
def claim(yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """State that no other Airflow uses the base paths, so that gc may delete there."""
    from contrail.xcom.ownership import UNMARKED, marks_in, write_claim

    with _airflow() as xcoms:
        database = _database()
        stores = [xcoms.store(base) for base in xcoms.config.paths]
        if not stores:
            raise ContrailError("There is nothing to claim: [common.io] xcom_objectstorage_path is not set")
    for store in stores:
        marks = marks_in(store.entries())
        for mark, time in sorted(marks.items()):
            say(f"{mark} last wrote to {store.base} at {time:%Y-%m-%d %H:%M} UTC")
        if not yes:
            say(f"gc will then delete every XCom object in {store.base} that this database does not refer to.")
            typer.confirm("Is this the only Airflow that uses that path?", abort=True)
        xcoms.airflow.owner()  # gives this deployment its id, if no task has yet
        write_claim(store, database.identity(), [*marks, UNMARKED])
        say(f"Claimed {store.base}.")


@command.command()
def migrate(
    to_stock: Annotated[bool, typer.Option("--to-stock", help="Write the stock backend's format.")] = False,
    allow_lossy: Annotated[
        bool, typer.Option("--allow-lossy", help="With --to-stock, also move values that the stock backend changes.")
    ] = False,
    adopt: Adopt = False,
    dag: Dag = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Store existing XComs as today's settings would: under today's path, threshold and key. Safe to interrupt."""
    from contrail.cli.xcom_reports import print_migration
    from contrail.xcom.migrate import Migration

    with _airflow() as xcoms:
        if not (to_stock or dry_run):
            _require_own_backend()
        migration = Migration(xcoms, _database(), to_stock=to_stock, allow_lossy=allow_lossy, adopt=adopt)
        report = migration.run(dag, dry_run=dry_run)
    print_migration(report, as_json, is_dry_run=dry_run)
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
    print_json(lifecycle_rule(path, days, dag or []))


@contextlib.contextmanager
def _airflow() -> Iterator["XComs"]:
    # Airflow logs to standard output, which is for the answer.
    with contextlib.redirect_stdout(sys.stderr):
        try:
            from contrail.airflow.compat import xcom
            from contrail.airflow.xcom.installed import configured_xcoms
        except ModuleNotFoundError as error:
            raise ContrailError(f"`contrail xcom` must run where Airflow is installed ({error})") from error
        xcom.act_as_airflow_command()
        try:
            yield configured_xcoms()
        except ContrailError as error:
            raise ContrailError(printable(str(error))) from error


def _require_own_backend() -> None:
    from contrail.airflow.xcom.backend import XComBackend
    from contrail.doctor.xcom import OWN_BACKEND, backend_name

    with contextlib.suppress(ImportError, AttributeError, ValueError):
        if issubclass(pkgutil.resolve_name(backend_name()), XComBackend):
            return
    raise ContrailError(
        f"Only Contrail's backend could read what this writes: first set [core] xcom_backend = {OWN_BACKEND}, "
        "and restart Airflow"
    )


def _database() -> "DatabaseRows":
    from contrail.airflow.xcom.database import DatabaseRows

    return DatabaseRows()
