from pathlib import Path
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import print_json
from contrail.support.errors import ContrailError


def command(
    tag: Annotated[str, typer.Option(help="The tag to follow.")] = "pii",
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the report as CSV; - prints it.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the report as a page; - prints it.")] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Follow tagged personal data through columns, files and XComs."""
    from contrail.answers.questions.pii import pii
    from contrail.answers.questions.pii_report import as_csv, as_html
    from contrail.cli.findings import print_pii
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    printed = [path for path in (csv, html) if str(path) == "-"]
    if len(printed) + as_json > 1:
        raise typer.BadParameter("only one format can be printed")
    with connect(store) as backend:
        answer = ask(backend, pii, tag=tag)
    for path, render in ((csv, as_csv), (html, as_html)):
        if path in printed:
            typer.echo(render(answer), nl=False)
        elif path:
            _save(path, render(answer))
    if as_json:
        print_json(answer)
    elif not (csv or html):
        print_pii(answer)


def _save(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise ContrailError(f"cannot write {path}: {error.strerror}") from None
    typer.echo(f"Saved {path}", err=True)
