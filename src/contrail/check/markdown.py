"""The report as a comment on a pull request."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from contrail.answers.replies import NamedGap
from contrail.answers.wording import task_text
from contrail.model.facets import Json

MOST_ROWS: Final = 50
"""In one list. GitHub takes 65,536 characters in a comment, and the JSON has everything."""

_HEADINGS: Final = {"break": "Breaks", "possible": "May break", "allowed": "Allowed"}


def as_markdown(report: Json) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: Json) -> Iterator[str]:
    by_verdict = {
        name: [each for each in report["changes"] if each["verdict"] == name] for name in (*_HEADINGS, "unread")
    }
    yield f"## Contrail check: {_outcome(by_verdict)}"
    yield f"Changed Python and SQL files since {_code(report['base'][:10])}: {len(report['files'])}."
    for verdict, heading in _HEADINGS.items():
        changes = by_verdict[verdict]
        if changes:
            yield f"### {heading}"
            for change in changes[:MOST_ROWS]:
                yield from _change_blocks(change)
            yield from _rest(changes)
    exposures = report["personal_data"]
    if exposures:
        yield "### Personal data in new places"
        yield _table(["Would reach", "From", "Certainty", "Where"], [_exposure_row(each) for each in exposures])
    unread = by_verdict["unread"]
    if unread:
        yield "### No known reader"
        yield _list([_sentence(change) for change in unread])
    gaps = report["not_analysed"]
    if gaps:
        yield "### Could not be analysed"
        yield _list([f"{_place(gap)}: {_code(gap['reason'])}" for gap in gaps])


def _change_blocks(change: Json) -> Iterator[str]:
    yield _sentence(change)
    if change["readers"]:
        yield _table(["Reader", "Type", "Owners", "Through"], [_reader_row(each) for each in change["readers"]])
    if change["gaps"]:
        yield "These gaps may hide other readers:"
        yield _list([_gap_item(gap) for gap in change["gaps"]])


def _gap_item(gap: NamedGap) -> str:
    return f"{_code(task_text(gap))}: {_code(gap['reason'])}"


def _outcome(by_verdict: dict[str, list[Json]]) -> str:
    for verdict, noun in (("break", "breaking change"), ("possible", "possible break")):
        count = len(by_verdict[verdict])
        if count == 1:
            return f"1 {noun}"
        if count:
            return f"{count} {noun}s"
    return "no break found"


def _sentence(change: Json) -> str:
    subject = _code(change["table"])
    if change["column"]:
        subject = "Column " + _code(f"{change['table']}.{change['column']}")
    fate = change["change"]
    if change["new_name"]:
        fate += f" to {_code(change['new_name'])}"
    return f"{subject} is {fate} ({_place(change)})."


def _reader_row(reader: Json) -> list[str]:
    name = _code(reader["name"])
    if reader["consumer"]:
        name = f"**{name}**"
    kind = re.sub(r"[^\w ]", "", reader["type"])  # It is shown outside a code span.
    if reader["by_name"]:
        kind += ", matched by name"
    elif reader["certainty"] != "certain":
        kind += ", possibly"
    owners = ", ".join(map(_code, reader["owners"])) or "none"
    return [name, kind, owners, " → ".join(map(_code, reader["through"]))]


def _exposure_row(each: Json) -> list[str]:
    target = _code(f"{each['target']}.{each['target_column']}")
    source = _code(f"{each['source']}.{each['source_column']}")
    return [target, source, each["certainty"], _place(each)]


def _place(item: Json) -> str:
    return _code(f"{item['file']}:{item['line']}")


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows[:MOST_ROWS]]
    table = "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
    return "\n\n".join([table, *_rest(rows)])


def _list(items: list[str]) -> str:
    return "\n\n".join(["\n".join(f"- {item}" for item in items[:MOST_ROWS]), *_rest(items)])


def _rest(items: Sequence[object]) -> Iterator[str]:
    if len(items) > MOST_ROWS:
        yield f"And {len(items) - MOST_ROWS:,} more, which `--json` lists."


def _code(text: str) -> str:
    """In a code span a name is never a link, a mention or HTML."""
    text = "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
    if text and "`" not in text:
        return f"`{text}`"
    longest_run = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    return f"{fence} {text} {fence}"
