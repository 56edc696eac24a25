from pathlib import Path
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import print_json


def command(
    base: Annotated[str, typer.Option(metavar="REV", help="The branch or commit that the change will be merged into.")],
    allow: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Accept the loss of this table or column. Repeatable.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on possible breaks, personal data and what was not analysed.")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find who reads the tables and columns that this branch drops, renames or no longer writes."""
    from contrail.check.markdown import as_markdown
    from contrail.check.review import Review, fails
    from contrail.client import backend
    from contrail.support import settings

    # An empty store that someone has named is a mistake. Without any, the repository is all that is known.
    is_named = bool(store) or backend.store_url() != settings.embedded_store_url()
    report = Review(Path.cwd(), base).report(lambda: backend.connect(store), allow or (), is_store_named=is_named)
    if as_json:
        print_json(report)
    else:
        typer.echo(as_markdown(report), nl=False)
    raise typer.Exit(1 if fails(report, strict=strict) else 0)
