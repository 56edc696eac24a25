import typer

from contrail.cli.options import JobOption, JsonOption, NameArgument, StoreOption, print_json


def command(name: NameArgument, job: JobOption = False, as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Bring back a hidden dataset or job, with all its history."""
    from contrail.backend import connect
    from contrail.cli.terminal import printable

    with connect(store) as backend:
        answer = backend.change("unhide", name=name, job=job)
    if as_json:
        print_json(answer)
    else:
        typer.echo(f"The {answer['kind']} {printable(answer['uri'])} is shown again.")
