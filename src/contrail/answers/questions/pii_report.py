"""The answer to `pii` as a file to hand on: where to look for a deletion request."""

import csv
import io
from collections.abc import Iterator
from html import escape
from typing import Literal, NamedTuple, TypedDict

from contrail.answers.questions.pii import PII, PiiReply, pii
from contrail.answers.wording import clock_text, path_text, scope_text, task_text
from contrail.model.times import now
from contrail.store.database.db import Db

_MEANINGS = {
    "certain": "The tagged values, or values computed from them, are here.",
    "masked": "They were hashed or counted on the way. A hash can still identify a person.",
    "possible": "They went through a gap, or a job without full column lineage. Look at the data.",
    "unseen": "These tasks may have had the data, and may have copied it to places that are not listed.",
    "suggested": "Not tagged, but the column's name looks personal.",
}
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 75rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.5rem 0 0 } p { margin: .25rem 0 .75rem }
table { border-collapse: collapse; width: 100%; table-layout: fixed; overflow-wrap: anywhere }
th, td { text-align: left; vertical-align: top; padding: .5rem .75rem 0 0 } th:first-child { width: 55% }
tbody { border-top: 1px solid #8885; break-inside: avoid } thead th { padding-bottom: .4rem }
small, thead, td[colspan] { font-size: .8rem; opacity: .75 } td[colspan] { padding: .25rem 0 .6rem }
"""


class PiiReportReply(TypedDict):
    filename: str
    media_type: str
    text: str


class _Row(NamedTuple):
    certainty: str
    kind: str
    namespace: str
    name: str
    column: str
    owners: str
    path: str


def pii_report(db: Db, *, format: Literal["csv", "html"], tag: str = PII) -> PiiReportReply:
    """The report's `text`, with the name and the media type to save it under."""
    answer = pii(db, tag=tag)
    text = as_csv(answer) if format == "csv" else as_html(answer)
    return {"filename": f"personal-data.{format}", "media_type": f"text/{format}", "text": text}


def as_csv(answer: PiiReply) -> str:
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(_Row._fields)
    writer.writerows(map(_as_text, row) for row in _rows(answer))
    return out.getvalue()


def as_html(answer: PiiReply) -> str:
    rows = list(_rows(answer))
    parts = [f"<p>{escape(note)}</p>" for note in _notes(answer)]
    for certainty, meaning in _MEANINGS.items():
        chosen = [_html_entry(row) for row in rows if row.certainty == certainty]
        if chosen:
            parts.append(f"<h2>{certainty.title()} ({len(chosen):,})</h2><p>{escape(meaning)}</p>")
            parts += [
                "<table><thead><tr><th>Where</th><th>Column</th><th>Owners</th></tr></thead>",
                *chosen,
                "</table>",
            ]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8"><title>Personal data</title>',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<style>{_STYLE}</style><h1>Personal data</h1>",
            *parts,
            "</html>\n",
        ]
    )


def _rows(answer: PiiReply) -> Iterator[_Row]:
    for finding in answer["findings"]:
        kind = "dropped dataset" if finding["lifecycle"] == "DROP" else "dataset"
        place = (finding["namespace"], finding["name"], finding["column"] or "")
        yield _Row(finding["certainty"], kind, *place, ", ".join(finding["owners"]), path_text(finding["path"]))
    for consumer in answer["consumers"]:
        kind = (consumer["type"] or "consumer").lower()
        place = (consumer["namespace"], consumer["name"], "")
        yield _Row(consumer["certainty"], kind, *place, ", ".join(consumer["owners"]), path_text(consumer["path"]))
    for gap in answer["gaps"]:
        namespace = gap["job"]["namespace"] if gap["job"] else ""
        reason = "; ".join(filter(None, [gap["reason"], scope_text(gap)]))
        yield _Row("unseen", "gap", namespace, task_text(gap), "", "", reason)
    for suggestion in answer["suggestions"]:
        place = (suggestion["namespace"], suggestion["name"], suggestion["column"])
        yield _Row("suggested", "dataset", *place, "", f"looks like {suggestion['looks_like']}")


def _notes(answer: PiiReply) -> Iterator[str]:
    yield f"Where the data tagged {answer['tag']} had gone by {clock_text(now())}."
    yield "Copies made by programs that send no lineage, and backups, are not seen."
    if answer["gaps"]:
        yield "It may be incomplete: see the gaps under Unseen."
    if answer["limited"]:
        yield "It covers only the DAGs that its author may see."
    if answer["truncated"]:
        yield "It is cut short: the data reaches more datasets than these."


def _html_entry(row: _Row) -> str:
    _, kind, namespace, name, column, owners, path = map(escape, row)
    place = f"{kind} in {namespace}" if namespace else kind
    where = f"<b>{name}</b><br><small>{place}</small>"
    cells = f"<td>{where}</td><td>{column}</td><td>{owners}</td>"
    return f'<tbody><tr>{cells}</tr><tr><td colspan="3">{path}</td></tr></tbody>'


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    is_like_formula = cell.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) or cell[:1].isspace()
    return f"'{cell}" if is_like_formula else cell
