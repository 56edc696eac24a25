import shlex
import shutil
import sysconfig
from pathlib import Path
from typing import Annotated

import typer

_TO_TRY = (
    ("lineage daily_revenue --up", "where it comes from"),
    ("impact dim.orders --column amount", "what breaks if this changes"),
    ("why daily_revenue", "why this table is stale"),
    ("pii", "where personal data went"),
    ("unused", "what nobody reads"),
)


def command(
    home: Annotated[Path, typer.Option(metavar="DIR", help="The demo's own Airflow home.")] = Path("contrail-demo"),
    serve: Annotated[bool, typer.Option(help="End by serving the web app.")] = True,
    port: Annotated[int, typer.Option(help="The web app's port.")] = 5000,
) -> None:
    """Run a small shop's two DAGs on real Airflow, and show their lineage.

    It runs three good days and a bad one, and replaces an earlier demo in DIR.
    Airflow's UI is not started, so links to logs do not work. Read DIR/airflow.log instead.
    """
    from contrail.answers.changes.catalog import apply
    from contrail.answers.questions.lineage import lineage
    from contrail.cli.commands.serve import command as serve_command
    from contrail.cli.drawing import print_graph
    from contrail.client.backend import connect
    from contrail.client.typed import ask, change
    from contrail.demo.story import play

    home = home.expanduser().resolve()
    play(home, typer.echo)
    store = f"sqlite:///{home / 'contrail' / 'contrail.db'}"
    with connect(store, create=True) as backend:
        change(backend, apply, text=(home / "catalog.yaml").read_text(encoding="utf-8"), source="catalog.yaml")
        typer.echo()
        print_graph(ask(backend, lineage, name="mart.daily_revenue"))
    typer.echo(
        f"\nThe DAGs in {home / 'dags'} know nothing of Contrail. To ask more{', in another terminal' * serve}:\n"
    )
    if not shutil.which("contrail"):  # as after `make demo`, whose environment is not activated
        typer.echo(f'  export PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH"')
    typer.echo(f"  export CONTRAIL_STORE={shlex.quote(store)}")
    for arguments, question in _TO_TRY:
        typer.echo(f"  contrail {arguments:<36}# {question}")
    if serve:
        typer.echo()
        serve_command(port=port, store=store)
