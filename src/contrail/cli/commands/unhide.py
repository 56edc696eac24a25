from contrail.cli.options import JobOption, JsonOption, NameArgument, StoreOption
from contrail.cli.output import print_json, say


def command(name: NameArgument, job: JobOption = False, as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Bring back a hidden dataset or job, with all its history."""
    from contrail.answers.changes.hiding import unhide
    from contrail.client.backend import connect
    from contrail.client.typed import change

    with connect(store) as backend:
        answer = change(backend, unhide, name=name, job=job)
    if as_json:
        print_json(answer)
    else:
        say(f"The {answer['kind']} {answer['uri']} is shown again.")
