"""Print the replies to list and search, one line for each item."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from contrail.cli.output import counted, printable, say

if TYPE_CHECKING:
    from contrail.answers.pages.search import Matched, SearchReply
    from contrail.answers.questions.lists import DatasetsReply, JobsReply, ListedDataset, ListedJob, Page

_WIDEST_ALIGNED = 60
_COVERAGE = {"none": "unseen", "partial": "partly seen"}


def print_datasets(answer: DatasetsReply) -> None:
    rows = [[each["name"], each["namespace"], _about(each, _dataset_notes(each))] for each in answer["datasets"]]
    _print_page(answer, rows, "dataset")


def print_jobs(answer: JobsReply) -> None:
    rows = [[each["name"], each["namespace"], each["kind"], _about(each, _job_notes(each))] for each in answer["jobs"]]
    _print_page(answer, rows, "job")


def print_search(answer: SearchReply, offset: int) -> None:
    totals = answer["totals"]
    datasets = [[each["name"], each["namespace"], _reason(each, each["name"])] for each in answer["datasets"]]
    columns = [
        [f"{each['name']}.{each['column']}", each["namespace"], _reason(each, each["column"])]
        for each in answer["columns"]
    ]
    jobs = [[each["name"], each["namespace"], _reason(each, each["name"])] for each in answer["jobs"]]
    sections: list[tuple[str, list[list[str]], int, Sequence[Matched]]] = [
        ("Datasets", datasets, totals["datasets"], answer["datasets"]),
        ("Columns", columns, totals["columns"], answer["columns"]),
        ("Jobs", jobs, totals["jobs"], answer["jobs"]),
    ]
    for heading, rows, total, _ in sorted(sections, key=lambda section: not _has_exact(section[3])):
        if not total:
            continue
        say(f"{heading}: {total:,}", *(f"  {line}" for line in _aligned(rows)))
        end = offset + len(rows)
        if end < total:
            say(f"  and {total - end:,} more, from --offset {end}")
    if answer["truncated"]:
        say("More may fit than were counted. Add a word, or use `contrail list`.")
    elif not any(totals.values()):
        say("No name, tag, owner or description has words that begin like these.")


def _has_exact(hits: Sequence[Matched]) -> bool:
    return any(hit["matched"] == "exact" for hit in hits)


def _reason(hit: Matched, name: str) -> str:
    if hit["matched"] not in ("exact", "name"):
        return f"{hit['matched']}: {hit['matched_text']}"
    return "" if hit["matched_text"] == name else f"also named {hit['matched_text']}"


def _dataset_notes(dataset: ListedDataset) -> list[str]:
    notes = []
    if dataset["lifecycle"] == "DROP":
        notes.append("dropped")
    if dataset["state"] in ("FAILED", "ABORTED"):
        notes.append(f"writer {dataset['state'].lower()}")
    if dataset["coverage"] in _COVERAGE:
        notes.append(f"writer {_COVERAGE[dataset['coverage']]}")
    if dataset["column_tags"]:
        notes.append(f"columns tagged {', '.join(dataset['column_tags'])}")
    return notes


def _job_notes(job: ListedJob) -> list[str]:
    notes = []
    if job["state"]:
        notes.append(job["state"].lower())
    if job["coverage"] in _COVERAGE:
        notes.append(_COVERAGE[job["coverage"]])
    if job["removed"]:
        notes.append("no longer in its DAG")
    return notes


def _about(item: ListedDataset | ListedJob, notes: list[str]) -> str:
    labels = []
    if item["owners"]:
        labels.append(f"owned by {', '.join(item['owners'])}")
    if item["tags"]:
        labels.append(f"tagged {', '.join(tag['name'] for tag in item['tags'])}")
    return "; ".join(notes + labels)


def _print_page(page: Page, rows: list[list[str]], noun: str) -> None:
    say(*_aligned(rows), *_aligned([each["value"] or "(none)", f"{each['total']:,}"] for each in page["counts"]))
    total = counted(page["total"], noun)
    if page["counts"] or len(rows) == page["total"]:
        say(total)
    elif not rows and page["offset"] >= page["total"]:
        say(f"--offset {page['offset']} is past the end of {total}")
    elif page["next_offset"] is None:
        say(f"The last {len(rows):,} of {total}")
    else:
        say(f"{len(rows):,} of {total}. For more, use --offset {page['next_offset']} or a higher --limit.")


def _aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    """One very long name does not widen its column for all."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_ALIGNED) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]
