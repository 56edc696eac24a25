from typing import Annotated, cast

import typer

from contrail.cli.options import JobOption, JsonOption, StoreOption
from contrail.cli.output import counted, print_json, printable, say

command = typer.Typer(help="Send alerts about incidents, and mute them.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="An incident's id, or the job or dataset that is its cause.")]


@command.command()
def send(
    unattended: Annotated[
        bool,
        typer.Option("--unattended", help="As from a timer: wait out a backlog of events, and pause between retries."),
    ] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Make one round: tell the receivers of each incident that has opened or cleared. Exit 1 if one is not reached."""
    from contrail.alerts.rounds import RoundReply, make_round
    from contrail.client.backend import LocalBackend, connect
    from contrail.client.remote import RemoteBackend

    with connect(store) as backend:
        if isinstance(backend, LocalBackend):
            answer = make_round(backend.store, unattended=unattended)
        else:
            answer = cast(RoundReply, cast(RemoteBackend, backend).send_alerts())
    if as_json:
        print_json(answer)
    else:
        say(f"Sent {counted(answer['sent'], 'message')}. {counted(answer['open'], 'incident')} open.")
        if not answer["receivers"]:
            say("Nobody is sent alerts. Name receivers under `alerts:` in the catalog file, and run `contrail apply`.")
    for failure in answer["failures"]:
        typer.echo(printable(f"Alerts wait for {failure['to']}, since {failure['error']}."), err=True)
    raise typer.Exit(1 if answer["failures"] else 0)


@command.command()
def mute(
    name: Name,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Such as 4h or 3d. By default, until it clears.")
    ] = None,
    job: JobOption = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Send nothing about an incident. `contrail incidents` still lists it."""
    from contrail.answers.changes import mutes
    from contrail.answers.wording import clock_text
    from contrail.client.backend import connect
    from contrail.client.typed import change
    from contrail.model.times import parse_time

    with connect(store) as backend:
        answer = change(backend, mutes.mute, name=name, duration=duration, job=job)
    if as_json:
        print_json(answer)
    elif answer["until"]:
        say(f"Incidents of {answer['name']} are muted until {clock_text(parse_time(answer['until']))}.")
    else:
        say(f"The open incidents of {answer['name']} are muted.")


@command.command()
def unmute(name: Name, job: JobOption = False, as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Send alerts about an incident again."""
    from contrail.answers.changes import mutes
    from contrail.client.backend import connect
    from contrail.client.typed import change

    with connect(store) as backend:
        answer = change(backend, mutes.unmute, name=name, job=job)
    if as_json:
        print_json(answer)
    else:
        say(f"{answer['name']} is no longer muted.")
