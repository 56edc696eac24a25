from enum import Enum
from typing import Annotated, Any

import typer

from contrail.cli.options import JsonOption, OffsetOption, StoreOption
from contrail.cli.output import print_json, say

command = typer.Typer(no_args_is_help=True, help="List datasets, jobs, or the tags and owners that they have.")


class State(str, Enum):
    """By the names that runs have."""

    COMPLETED = "completed"
    FAILED = "failed"
    ABORTED = "aborted"
    RUNNING = "running"
    NEW = "new"


class Coverage(str, Enum):
    full = "full"
    partial = "partial"
    none = "none"


class Kind(str, Enum):
    dag = "dag"
    task = "task"
    dashboard = "dashboard"
    other = "other"


class DatasetField(str, Enum):
    system = "system"
    namespace = "namespace"
    database = "database"
    schema = "schema"


class JobField(str, Enum):
    kind = "kind"
    namespace = "namespace"


TagOption = Annotated[str | None, typer.Option(help="Only those with this tag, in any letter case.")]
OwnerOption = Annotated[str | None, typer.Option(help="Only those of this owner, in any letter case.")]
NamespaceOption = Annotated[str | None, typer.Option(help="Only those in this namespace.")]
TextOption = Annotated[str | None, typer.Option(metavar="WORDS", help="Only those with these words in their names.")]
LimitOption = Annotated[int, typer.Option(min=0, max=100_000, help="List at most this many.")]
_COUNT_BY = "Print the totals for each value of this, in place of the list."


@command.command()
def datasets(
    tag: TagOption = None,
    owner: OwnerOption = None,
    namespace: NamespaceOption = None,
    system: Annotated[str | None, typer.Option(help="Only those in one kind of system, such as postgres.")] = None,
    database: Annotated[str | None, typer.Option(help="Only the tables of this database.")] = None,
    schema: Annotated[str | None, typer.Option(help="Only the tables of this schema.")] = None,
    dag: Annotated[str | None, typer.Option(help="Only those that this DAG reads or writes.")] = None,
    state: Annotated[State | None, typer.Option(case_sensitive=False, help="The worst among their writers.")] = None,
    coverage: Annotated[
        Coverage | None, typer.Option(case_sensitive=False, help="The worst among their writers.")
    ] = None,
    text: TextOption = None,
    count_by: Annotated[DatasetField | None, typer.Option(case_sensitive=False, help=_COUNT_BY)] = None,
    limit: LimitOption = 1000,
    offset: OffsetOption = 0,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List tables, files and other datasets, with their owners and tags."""
    from contrail.answers.questions.lists import list_datasets
    from contrail.cli.lists import print_datasets
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(
            backend,
            list_datasets,
            tag=tag,
            owner=owner,
            namespace=namespace,
            system=system,
            database=database,
            schema=schema,
            dag=dag,
            state=_name(state),
            coverage=_value(coverage),
            text=text,
            count_by=_value(count_by),
            limit=0 if count_by else limit,
            offset=offset,
        )
    if as_json:
        print_json(answer)
    else:
        print_datasets(answer)


@command.command()
def jobs(
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False, help="Only those of this kind.")] = None,
    tag: TagOption = None,
    owner: OwnerOption = None,
    namespace: NamespaceOption = None,
    dag: Annotated[str | None, typer.Option(help="Only this DAG, with its tasks and what they start.")] = None,
    state: Annotated[State | None, typer.Option(case_sensitive=False, help="How the last run went.")] = None,
    coverage: Annotated[Coverage | None, typer.Option(case_sensitive=False, help="How much of it was seen.")] = None,
    text: TextOption = None,
    count_by: Annotated[JobField | None, typer.Option(case_sensitive=False, help=_COUNT_BY)] = None,
    limit: LimitOption = 1000,
    offset: OffsetOption = 0,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List DAGs, tasks, dashboards and other jobs, with their states, owners and tags."""
    from contrail.answers.questions.lists import list_jobs
    from contrail.cli.lists import print_jobs
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(
            backend,
            list_jobs,
            kind=_value(kind),
            tag=tag,
            owner=owner,
            namespace=namespace,
            dag=dag,
            state=_name(state),
            coverage=_value(coverage),
            text=text,
            count_by=_value(count_by),
            limit=0 if count_by else limit,
            offset=offset,
        )
    if as_json:
        print_json(answer)
    else:
        print_jobs(answer)


@command.command()
def labels(as_json: JsonOption = False, store: StoreOption = None) -> None:
    """List the tags and the owners that are in use."""
    from contrail.answers.questions.lists import list_labels
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(backend, list_labels)
    if as_json:
        print_json(answer)
    else:
        say(f"Tags: {', '.join(answer['tags']) or 'none'}", f"Owners: {', '.join(answer['owners']) or 'none'}")


def _value(choice: Enum | None) -> Any:
    return choice.value if choice else None


def _name(choice: Enum | None) -> Any:
    return choice.name if choice else None
