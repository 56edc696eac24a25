"""The `contrail` command."""

import atexit
import gc
import importlib
import pkgutil
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from contrail.cli import commands
from contrail.support.errors import ContrailError

_QUESTIONS = frozenset({"impact", "lineage", "list", "path", "pii", "search", "unused", "why"})
"""They end as soon as they have answered. Collecting garbage would take a fifth of their time, and free little."""


def _root(show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """See where the data of your Airflow pipelines comes from, and where it goes."""
    if show_version:
        typer.echo(f"contrail {version('airflow-contrail')}")
        raise typer.Exit


def build_app(wanted: str | None = None) -> typer.Typer:
    """The application, with the wanted command alone where there is one of that name, so that it starts quickly."""
    # Tracebacks stay plain: Rich's would print local variables, and those hold passwords.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_root)
    names = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    for name in [wanted] if wanted in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if isinstance(module.command, typer.Typer):
            app.add_typer(module.command, name=name)
        else:
            app.command(name, **getattr(module, "COMMAND_OPTIONS", {}))(module.command)
    return app


def main() -> None:
    wanted = sys.argv[1] if len(sys.argv) > 1 else None
    if wanted in _QUESTIONS:
        gc.disable()
        atexit.register(gc.freeze)  # Python collects once more as it ends
    try:
        build_app(wanted)(prog_name="contrail")
    except ContrailError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
