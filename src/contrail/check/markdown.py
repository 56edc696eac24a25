"""The report as a comment on a pull request."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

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
    count = len(by_verdict["break"] or by_verdict["possible"])
    what = "breaking change" if by_verdict["break"] else "possible break"
    outcome = f"{count} {what}{'s' * (count > 1)}" if count else "no break found"
    yield f"## Contrail check: {outcome}"
    yield f"Changed Python and SQL files since {_code(report['base'][:10])}: {len(report['files'])}."
    for verdict, heading in _HEADINGS.items():
        if changes := by_verdict[verdict]:
            yield f"### {heading}"
            for change in changes[:MOST_ROWS]:
                yield _sentence(change)
                yield _table(["Reader", "Type", "Owners", "Through"], [_reader_row(each) for each in change["readers"]])
            yield from _rest(changes)
    if exposures := report["personal_data"]:
        yield "### Personal data in new places"
        yield _table(["Would reach", "From", "Certainty", "Where"], [_exposure_row(each) for each in exposures])
    if unread := by_verdict["unread"]:
        yield "### No known reader"
        yield _list([_sentence(change) for change in unread])
    if gaps := report["not_analysed"]:
        yield "### Could not be analysed"
        yield _list([f"{_place(gap)}: {_code(gap['reason'])}" for gap in gaps])


def _sentence(change: Json) -> str:
    what = f"Column {_code(change['table'] + '.' + change['column'])}" if change["column"] else _code(change["table"])
    new_name = f" to {_code(change['new_name'])}" if change["new_name"] else ""
    return f"{what} is {change['change']}{new_name} ({_place(change)})."


def _reader_row(reader: Json) -> list[str]:
    name = f"**{_code(reader['name'])}**" if reader["consumer"] else _code(reader["name"])
    kind = re.sub(r"[^\w ]", "", reader["type"]) + ("" if reader["certainty"] == "certain" else ", possibly")
    return [name, kind, ", ".join(map(_code, reader["owners"])) or "none", " → ".join(map(_code, reader["through"]))]


def _exposure_row(each: Json) -> list[str]:
    target, source = (_code(f"{each[side]}.{each[f'{side}_column']}") for side in ("target", "source"))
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
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"
