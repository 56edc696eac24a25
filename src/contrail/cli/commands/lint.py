import os
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from contrail.cli.options import JsonOption
from contrail.cli.output import print_json
from contrail.support.errors import ContrailError

Format = Enum("Format", {name: name for name in ("text", "json", "sarif")})  # type: ignore[misc]
FailOn = Enum("FailOn", {name: name for name in ("error", "warning", "advice", "never")})  # type: ignore[misc]


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Python and SQL files, or folders of them.")],
    output: Annotated[
        Format | None, typer.Option("--format", help="How to print the findings. By default text.")
    ] = None,
    as_json: JsonOption = False,
    fail_on: Annotated[FailOn | None, typer.Option(help="The least severity that fails. By default error.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="RULE", help="Skip a rule. May be repeated.")] = None,
    config: Annotated[Path | None, typer.Option(help="A pyproject.toml, in place of the nearest one.")] = None,
) -> None:
    """Find code in DAG and SQL files whose lineage would be missed, without running it."""
    import msgspec

    from contrail.cli.lint_report import print_report
    from contrail.lint import formats
    from contrail.lint.linter import lint
    from contrail.lint.settings import Settings, find_settings, read_settings

    origin: Path | None
    if config:
        settings, origin = read_settings(config) or Settings(), Path(os.path.abspath(config))
    else:
        settings, origin = find_settings(
            Path(os.path.commonpath([os.path.abspath(path) for path in paths])), Path.cwd()
        )
    if as_json and output not in (None, Format["json"]):
        raise ContrailError("--json and --format ask for different output.")
    settings = msgspec.structs.replace(settings, ignore=[*settings.ignore, *(ignore or ())])
    report = lint(paths, settings, origin.parent if origin else Path.cwd())
    if as_json or output is Format["json"]:
        print_json(formats.as_json(report))
    elif output is Format["sarif"]:
        print_json(formats.as_sarif(report))
    else:
        print_report(report)
    raise typer.Exit(1 if report.fails(fail_on.value if fail_on else settings.fail_on) else 0)
