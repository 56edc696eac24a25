"""An incident as a message. It is plain text, which Apprise escapes for each service's markup."""

import re
from typing import NamedTuple
from urllib.parse import quote

from contrail.answers.questions.incidents.answer import Incident
from contrail.answers.wording import clock_text, listed, span_text
from contrail.model.times import parse_time

_MOST_NAMED = 10
_MOST_SYMPTOMS = 3
_LONGEST_TITLE = 200
_LONGEST_NAME = 200
_LONGEST_LINE = 1000
_BREAK = "\N{ZERO WIDTH SPACE}"
_ACTIVE = re.compile(r"(?<![A-Za-z0-9])@|@(?=everyone|here|channel)|\](?=\()", re.IGNORECASE)
"""What begins a mention or a link's target in some chat. A webhook may pass its text on to one."""
_BRACKETS = str.maketrans("<>", "\u2039\u203a")
"""Escaping these is not enough: Apprise 1 turns `&lt;!here&gt;` back into a mention for Slack."""


class Text(NamedTuple):
    title: str
    body: str


def opened(incident: Incident, *, is_flapping: bool) -> Text:
    """The most important lines come first, since some services take only a short text."""
    lines = [_inert(incident["evidence"])]
    if incident["log_url"]:
        lines.append(f"Log: {_link(incident['log_url'])}")
    lines += _reach(incident)
    others = incident["symptoms"]
    lines += [f"Also: {_inert(each['evidence'])}" for each in others[:_MOST_SYMPTOMS]]
    if len(others) > _MOST_SYMPTOMS:
        lines.append("`contrail incidents --json` lists what else follows from it.")
    if is_flapping:
        lines.append("This keeps coming back, so the next message comes only once it has stayed clear for a while.")
    lines.append(f"To mute it: contrail alerts mute {incident['id']}")
    return Text(_inert(incident["title"], _LONGEST_TITLE), "\n".join(lines))


def cleared(incident: Incident) -> Text:
    since = parse_time(incident["since"])
    until = parse_time(incident["cleared_at"] or incident["since"])
    title = _inert(incident["title"], _LONGEST_TITLE)
    lines = [f"Incident {incident['id']} cleared at {clock_text(until)}, after {span_text(until - since)}: {title}."]
    return Text(f"Cleared: {title}", "\n".join([*lines, *_reach(incident)]))


def _reach(incident: Incident) -> list[str]:
    lines = []
    consumers = incident["consumers"]
    for consumer in consumers[:_MOST_NAMED]:
        kind = _inert((consumer["type"] or "consumer").capitalize(), _LONGEST_NAME)
        owners = f" ({_names(consumer['owners'])})" if consumer["owners"] else ""
        link = f" {_link(consumer['url'])}" if consumer["url"] else ""
        lines.append(f"{kind}: {_inert(consumer['name'], _LONGEST_NAME)}{owners}{link}")
    if len(consumers) > _MOST_NAMED:
        lines.append(f"And {len(consumers) - _MOST_NAMED:,} more consumers.")
    if incident["owners"]:
        lines.append(f"Owners: {_names(incident['owners'])}")
    if incident["datasets"]:
        lines.append(f"Datasets: {_names([dataset['name'] for dataset in incident['datasets']])}")
    if incident["has_gaps"] or incident["truncated"]:
        lines.append("It may reach more than Contrail could follow.")
    return lines


def _names(names: list[str]) -> str:
    shown = [_inert(name, _LONGEST_NAME) for name in names[:_MOST_NAMED]]
    return listed(shown + names[_MOST_NAMED:], _MOST_NAMED)


def _inert(text: str, longest: int = _LONGEST_LINE) -> str:
    """One line that looks the same, and in which nothing pings or links."""
    line = "".join(character if character.isprintable() else " " for character in text[:longest])
    line = _ACTIVE.sub(lambda found: found[0] + _BREAK, line).translate(_BRACKETS)
    return f"{line}..." if len(text) > longest else line


def _link(url: str) -> str:
    """It must still work, so what could end it or ping is percent-encoded."""
    return re.sub(r"[^\w\-.~:/?#&=%+,;!$*']", lambda found: quote(found[0], errors="replace"), url[:_LONGEST_LINE])
