from typing import TYPE_CHECKING, Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import counted, print_json, say

if TYPE_CHECKING:
    from contrail.answers.questions.incidents.answer import Incident


def command(
    past: Annotated[bool, typer.Option("--past", help="Also list those that have cleared.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most to list.")] = 100,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List what is wrong now: each root cause, with the datasets, dashboards and owners that it reaches."""
    from contrail.answers.questions.incidents.answer import incidents
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(backend, incidents, past=past, limit=limit)
    if as_json:
        print_json(answer)
        return
    if answer["open"]:
        say(f"{counted(answer['open'], 'open incident')}.")
    elif answer["last_heard"]:
        say("No incident is open.")
    else:
        say("No incident is open, but no run has been heard of yet.")
    for incident in (*answer["incidents"], *answer["past"]):
        say("", *_lines(incident))
    if answer["truncated"]:
        say("", "There are more. Raise --limit to see them.")


def _lines(incident: "Incident") -> list[str]:
    from contrail.answers.wording import clock_text, listed
    from contrail.model.times import parse_time

    state = f"since {clock_text(parse_time(incident['since']))}"
    if incident["cleared_at"]:
        state += f", cleared at {clock_text(parse_time(incident['cleared_at']))}"
    if incident["muted"]:
        state += ", muted"
    lines = [incident["evidence"]]
    if incident["symptoms"]:
        lines.append(f"Also wrong: {listed([each['name'] for each in incident['symptoms']])}")
    if incident["datasets"]:
        nearest = ", ".join(each["name"] for each in incident["datasets"][:6])
        more = ", ..." if incident["reached"] > 6 else ""
        lines.append(f"Reaches {counted(incident['reached'], 'dataset')}: {nearest}{more}")
    if incident["consumers"]:
        lines.append(f"Consumers: {listed([each['name'] for each in incident['consumers']])}")
    if incident["has_gaps"] or incident["truncated"]:
        lines.append("It may reach more than Contrail could follow.")
    if incident["owners"]:
        lines.append(f"Owners: {listed(incident['owners'])}")
    if incident["log_url"]:
        lines.append(f"Log: {incident['log_url']}")
    return [f"{incident['id']}  {incident['title']}  ({state})", *(f"    {line}" for line in lines)]
