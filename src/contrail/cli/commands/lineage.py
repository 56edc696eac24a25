from enum import Enum
from typing import Annotated

import typer

from contrail.cli.options import JobOption, JsonOption, NameArgument, StoreOption
from contrail.cli.output import print_json


class Format(str, Enum):
    text = "text"
    json = "json"
    mermaid = "mermaid"
    dot = "dot"


def command(
    name: NameArgument,
    up: Annotated[bool, typer.Option("--up", help="Only where the data comes from.")] = False,
    down: Annotated[bool, typer.Option("--down", help="Only where the data goes.")] = False,
    depth: Annotated[int | None, typer.Option(min=0, help="Go through at most this many jobs.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="The graph as it was then (ISO 8601; UTC).")] = None,
    job: JobOption = False,
    max_nodes: Annotated[int, typer.Option(min=1, max=100_000, help="Stop at this many nodes.")] = 10_000,
    output: Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print it.")] = Format.text,
    as_json: JsonOption = False,
    as_mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    as_dot: Annotated[bool, typer.Option("--dot", help="Print a Graphviz graph.")] = False,
    store: StoreOption = None,
) -> None:
    """Draw where a dataset's data comes from, and where it goes."""
    from contrail.answers.questions.lineage import lineage
    from contrail.cli import drawing
    from contrail.cli.findings import gap_section
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    flags = {Format.json: as_json, Format.mermaid: as_mermaid, Format.dot: as_dot}
    wanted = {each for each, is_set in flags.items() if is_set} | ({output} - {Format.text})
    if len(wanted) > 1:
        raise typer.BadParameter("choose one format")
    with connect(store) as backend:
        answer = ask(backend, lineage, name=name, job=job, up=up, down=down, depth=depth, at=at, max_nodes=max_nodes)
    if not wanted:
        drawing.print_graph(answer)
    elif Format.json in wanted:
        print_json(answer)
    else:
        typer.echo(drawing.mermaid(answer) if Format.mermaid in wanted else drawing.dot(answer))
        for line in gap_section(answer["gaps"]):
            typer.echo(line.plain, err=True)
