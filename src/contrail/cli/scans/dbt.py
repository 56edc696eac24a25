import sys
from contextlib import redirect_stdout
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.scanning import DryRunOption, run


class DbtCommand(str, Enum):
    BUILD = "build"
    RUN = "run"
    STRUCTURED_LOGS = "structured-logs"


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that has dbt_project.yml.")],
    target: Annotated[str | None, typer.Option(help="The profile's target that dbt made the manifest for.")] = None,
    profile: Annotated[str | None, typer.Option(help="In place of the one that the project names.")] = None,
    profiles_dir: Annotated[Path | None, typer.Option(help="The folder that has profiles.yml.")] = None,
    target_path: Annotated[Path | None, typer.Option(help="The folder that has manifest.json, from DIR.")] = None,
    warehouse: Annotated[
        str | None, typer.Option(metavar="URL", help="In place of a profile, such as postgres://HOST:5432.")
    ] = None,
    conn_id: Annotated[
        str | None, typer.Option(help="The warehouse's Airflow connection, in place of a profile.")
    ] = None,
    namespace: Annotated[str | None, typer.Option(help="Of the jobs. By default it is that of Airflow's.")] = None,
    dbt_ol: Annotated[DbtCommand | None, typer.Option(help="Name the jobs as dbt-ol does when it is run so.")] = None,
    cosmos: Annotated[
        str | None, typer.Option(metavar="DAG[.GROUP]", help="Name them as Cosmos's tasks in this DAG.")
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="DAG.TASK", help="The one task that runs plain dbt.")] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Read a dbt project's sources, models, tests and exposures from its manifest. It connects to no warehouse."""
    from contrail.airflow.job_namespace import job_namespace
    from contrail.airflow.scan_targets import target_of
    from contrail.scan.sources.database.target import Target
    from contrail.scan.sources.dbt.job_names import Runner
    from contrail.scan.sources.dbt.source import Options, source

    if warehouse and conn_id:
        raise typer.BadParameter("give either --warehouse or --conn-id")
    runner = Runner(dbt_ol.value if dbt_ol else None, cosmos, task)
    if sum(map(bool, runner)) > 1:
        raise typer.BadParameter("give only one of --dbt-ol, --cosmos and --task")
    if task and "." not in task.strip("."):
        raise typer.BadParameter("--task takes DAG.TASK")
    with redirect_stdout(sys.stderr):  # Airflow logs to the standard output, where only the report belongs
        address = target_of(conn_id) if conn_id else None
        namespace = namespace or job_namespace()
    if warehouse:
        address = Target.at(warehouse)
    options = Options(target_path, profiles_dir, profile, target, address, namespace, runner)
    run(source(folder, options), dry_run=dry_run, as_json=as_json, store=store)
