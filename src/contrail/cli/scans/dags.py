import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.scanning import DryRunOption, run


def command(
    path: Annotated[Path, typer.Argument(help="A folder of DAGs, or one DAG file.")],
    name: Annotated[
        str | None, typer.Option(help="Tells this folder from others in later scans. By default, its own name.")
    ] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Read the SQL, inlets, outlets and paths of Airflow's tasks, without running any DAG file."""
    from contrail.airflow.job_namespace import job_namespace
    from contrail.airflow.scan_targets import AirflowConnections
    from contrail.scan.sources.dags.source import source

    with redirect_stdout(sys.stderr):  # Airflow logs to the standard output, where only the report belongs
        namespace = job_namespace()
    run(source(path, namespace, AirflowConnections(), name), dry_run=dry_run, as_json=as_json, store=store)
