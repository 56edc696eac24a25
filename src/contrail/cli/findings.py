"""Print the replies to impact, path, why, pii and unused."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import typer
from rich.filesize import decimal
from rich.text import Text

from contrail.answers.wording import (
    HOLDS_FILE,
    IN_FOLDER,
    SAME_FILE,
    clock_text,
    how_text,
    listed,
    path_text,
    place_text,
    scope_text,
    span_text,
    task_text,
)
from contrail.cli.output import counted, printable
from contrail.cli.terminal import plain_console
from contrail.model.times import SECOND, parse_time

# Each command imports only its own question.
if TYPE_CHECKING:
    from contrail.answers.questions.impact import ImpactReply, ReachedConsumer, ReachedDataset, ReachedJob
    from contrail.answers.questions.path import KnownStep, PathReply
    from contrail.answers.questions.pii import PiiPath, PiiReply
    from contrail.answers.questions.unused import IdleJob, UnreadDataset, UnusedReply
    from contrail.answers.questions.unused_gaps import Judged
    from contrail.answers.questions.unused_scans import SearchedReaders, UntouchedDataset
    from contrail.answers.questions.why.answer import RankedCause, WhyReply
    from contrail.answers.replies import NamedGap, Owned, Step

_CERTAINTY_STYLES = {"certain": "bold red", "possible": "yellow", "masked": "green"}
_DIFF_STYLES = {"+": "green", "-": "red"}
_DATASET = "bold cyan"
_JOB = "magenta"
_HEADING = "bold underline"
_MOST_LISTED = 20

Part = tuple[str | None, str]
"""A text, which is left out if empty, and its style."""


def print_impact(answer: ImpactReply) -> None:
    root = answer["root"]
    tasks = [job for job in answer["jobs"] if not job["consumer"]]
    own_columns = [each["column"] for each in answer["columns"] if each["id"] == root["id"]]

    changed = place_text(root["name"], root["column"])
    lines = [_line(0, ("A change to", ""), (changed, _DATASET), (root["namespace"], "dim"), gap=" ")]
    if own_columns:
        lines += _section("Its own columns", [_line(1, (", ".join(own_columns), ""))])
    lines += _section("Dashboards and other consumers", _reached_consumers(answer["consumers"]))
    lines += _section("Datasets", _reached_datasets(answer["datasets"]))
    lines += _section("Jobs", (_reached(task, _JOB) for task in tasks))

    counts = {
        "column": len(answer["columns"]),
        "dataset": len(answer["datasets"]),
        "job": len(tasks),
        "consumer": len(answer["consumers"]),
    }
    reach = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    if reach:
        conclusion = f"It reaches {reach}."
    elif answer["gaps"]:
        conclusion = "No reader was seen, but a gap may hide one."
    else:
        conclusion = "Nothing that is known depends on it."
    lines += [Text(), Text(conclusion, "bold")]
    if answer["owners"]:
        lines.append(_line(0, (f"Owners: {', '.join(answer['owners'])}", "")))
    _print(lines, answer["gaps"], answer["truncated"])


def print_path(answer: PathReply) -> None:
    lines = [line for step in answer["steps"] for line in _path_step(step)]
    source, target = (place_text(end["name"], end["column"]) for end in (answer["source"], answer["target"]))
    conclusion = {
        "certain": f"{source} reaches {target}.",
        "possible": f"{source} possibly reaches {target}.",
        "unknown": f"No path from {source} to {target} was seen, but there may be one.",
        "none": f"No path leads from {source} to {target}.",
    }[answer["verdict"]]
    if lines:
        lines.append(Text())
    lines.append(_line(0, (conclusion, "bold")))
    if answer["flows_back"]:
        lines.append(Text("Data flows the other way. Swap the two names to see how."))
    _print(lines, answer["gaps"], answer["truncated"])


def _path_step(step: KnownStep) -> Iterator[Text]:
    if step["how"] != "start":
        job = step["job"]["name"] if step["job"] else None
        evidence = step["evidence"] or "not seen"
        evidence_style = "green" if evidence == "observed" else "yellow"
        yield _line(1, ("|", "dim"), (job, _JOB), (step["how"], ""), (evidence, evidence_style))
    yield _line(0, (place_text(step["name"], step["column"]), _DATASET), (step["namespace"], "dim"))


def print_why(answer: WhyReply) -> None:
    root = answer["root"]
    version = answer["version"]
    if version:
        made = f"last written at {_time(version['at'])} by {version['job']['name']}"
    else:
        made = "no known run wrote it"
    lines = [_line(0, (root["name"], _DATASET), (made, ""))]
    lines += _causes(answer["causes"])
    if not answer["causes"]:
        examined = answer["examined"]
        seen = f"{counted(examined['jobs'], 'job')} and {counted(examined['datasets'], 'dataset')}"
        conclusion = f"Nothing failed, came late or changed for this version, in {seen}."
        if answer["gaps"]:
            conclusion += " A gap may hide the cause."
        lines += [Text(), Text(conclusion, "bold")]
        lines += _section("Before the last few versions", _causes(answer["earlier"]))
    lines += [_line(0, (note, "yellow")) for note in answer["notes"]]
    _print(lines, answer["gaps"], answer["truncated"])


def print_pii(answer: PiiReply) -> None:
    by_dataset = defaultdict(list)
    for finding in sorted(answer["findings"], key=lambda each: len(each["path"])):
        by_dataset[finding["id"]].append(finding)
    lines = []
    for found in by_dataset.values():
        first = found[0]
        lines.append(_line(0, (first["name"], _DATASET), (first["namespace"], "dim"), _owners(first)))
        for each in found:
            column = each["column"] or "(any column)"
            lines.append(_line(1, _certainty(each), (column, ""), (_last_step(each["path"]), "dim")))
    if not lines:
        tag = answer["tag"]
        lines = [_line(0, (f"Nothing is tagged {tag}. Try: contrail tag NAME {tag} --column C", ""))]
    consumers = (_line(1, _certainty(each), (each["name"], "bold"), _owners(each)) for each in answer["consumers"])
    lines += _section("Dashboards and other consumers", consumers)
    suggested = (
        _line(1, (place_text(each["name"], each["column"]), _DATASET), (each["looks_like"], "dim"))
        for each in answer["suggestions"]
    )
    lines += _section("Not tagged, but they look personal", suggested)
    _print(lines, answer["gaps"], answer["truncated"])


def print_unused(answer: UnusedReply) -> None:
    lines = [Text(f"In the {answer['days']:g} days up to {_time(answer['until'])}")]
    unread = [_unread(dataset) for dataset in answer["datasets"]]
    lines += _section("Written and not read", unread or [_line(1, ("nothing", "dim"))])
    lines += _section("Jobs that feed nothing else", map(_idle_job, answer["jobs"]))
    lines += _section("Jobs that feed only those", map(_idle_job, answer["upstream_jobs"]))
    lines += _section("Read by one DAG only", _single_readers(answer))
    lines += _section("Not touched at all", map(_untouched, answer["untouched"]))
    lines += _section("Looked for readers among", map(_searched, answer["looked_for"]))
    lines += [Text(), *(_line(0, (note, "dim")) for note in answer["notes"])]
    _print(lines, answer["gaps"], answer["truncated"])


def _untouched(dataset: UntouchedDataset) -> Text:
    views = f"behind {listed(dataset['views'], 3)}" if dataset["views"] else None
    doubt = _unless_seen(dataset)
    if not dataset["has_history"] and not dataset["gap_tasks"]:
        doubt = ("possibly: no query history covers the period", "yellow")
    return _line(1, (dataset["name"], _DATASET), (dataset["namespace"], "dim"), (views, ""), doubt, _owners(dataset))


def _searched(searched: SearchedReaders) -> Text:
    since = f"since {_day(searched['since'])}" if searched["since"] else None
    scanned = f"scanned {_day(searched['at'])}" if searched["at"] else None
    return _line(1, (searched["readers"], ""), (since, ""), (scanned, "dim"))


def _last_step(path: Sequence[Step]) -> str:
    """Each step before it has a line of its own in the same list."""
    last = path[-1]
    if last["how"] == SAME_FILE and len(path) > 1:
        return f"{SAME_FILE} as {path[-2]['name']}"
    if last["how"] == HOLDS_FILE and len(path) > 1:
        return f"lies in {path[-2]['name']}"
    if last["how"] == IN_FOLDER and len(path) > 1:
        return f"holds {path[-2]['name']}"
    if not last["job"]:
        return last["how"]
    source = place_text(path[-2]["name"], path[-2]["column"])
    return f"from {source} by {last['job']['name']} ({how_text(last)})"


def _unread(dataset: UnreadDataset) -> Text:
    size = decimal(dataset["size"]) if dataset["size"] else None
    written = f"written {_day(dataset['last_written'])} by {dataset['writer']['name']}"
    read = f"last read {_day(dataset['last_read'])}" if dataset["last_read"] else "never read"
    if not dataset["last_read"] and dataset["certainty"] == "possible":
        read = "no read seen"
    return _line(
        1,
        (dataset["name"], _DATASET),
        (dataset["namespace"], "dim"),
        (size, ""),
        (written, ""),
        (read, "yellow"),
        _unless_seen(dataset),
        _owners(dataset),
    )


def _single_readers(answer: UnusedReply) -> Iterator[Text]:
    for each in answer["single_reader"][:_MOST_LISTED]:
        reader = each["reader"]
        if each["same_dag"]:
            reader += ", which writes it"
        yield _line(1, (each["name"], _DATASET), (f"by {reader}", ""), _unless_seen(each))
    more = answer["totals"]["single_reader"] - _MOST_LISTED
    if more > 0:
        yield _line(1, (f"and {more:,} more, which --json lists", "dim"))


def _idle_job(job: IdleJob) -> Text:
    spent = f"{span_text(int(job['run_seconds'] * SECOND))} in {counted(job['runs'], 'run')}"
    return _line(1, (job["name"], _JOB), (spent, ""), _unless_seen(job), _owners(job))


def _unless_seen(item: Judged) -> Part:
    if item["certainty"] == "certain":
        return None, ""
    return f"possibly: gap in {listed(item['gap_tasks'], 3) or 'another DAG'}", "yellow"


def _reached_consumers(consumers: Sequence[ReachedConsumer]) -> Iterator[Text]:
    for consumer in consumers:
        yield _reached(consumer, "bold")
        if consumer["url"]:
            yield _line(3, (consumer["url"], ""))
        yield _line(3, (path_text(consumer["path"]), "dim"))


def _reached_datasets(datasets: Sequence[ReachedDataset]) -> Iterator[Text]:
    for dataset in datasets:
        extent = list(dataset["columns"])
        if dataset["certainty"] == "certain" and dataset["whole"]:
            extent.append("all rows" if dataset["whole"] == "certain" else "possibly more")
        yield _reached(dataset, _DATASET, ", ".join(extent))
        yield _line(3, (_last_step(dataset["path"]), "dim"))


def _reached(item: ReachedDataset | ReachedJob, style: str, extent: str = "") -> Text:
    doubt = "possibly" if item["certainty"] == "possible" else None
    return _line(1, (item["name"], style), (extent, ""), (doubt, "yellow"), _owners(item))


def _causes(causes: Sequence[RankedCause]) -> Iterator[Text]:
    for number, cause in enumerate(causes, 1):
        kind = cause["kind"].replace("_", " ").capitalize()
        kind_style = "bold red" if number == 1 else "bold"
        name_style = _JOB if cause["subject"] == "job" else _DATASET
        yield Text()
        yield _line(0, (f"{number}. {kind}", kind_style), (cause["name"], name_style), _owners(cause))
        yield _line(2, (cause["evidence"], ""))
        diff = cause["details"].get("diff") or ""
        for line in diff.splitlines():
            if not line.startswith("@@"):
                yield _line(3, (line, _DIFF_STYLES.get(line[:1], "dim")))
        if len(cause["path"]) > 1:
            yield _line(2, (" -> ".join(step["name"] for step in cause["path"]), "dim"))
        if cause["log_url"]:
            yield _line(2, (f"Log: {cause['log_url']}", "dim"))


def _gaps(gaps: Sequence[NamedGap]) -> Iterator[Text]:
    for gap in gaps[:_MOST_LISTED]:
        yield _line(1, (task_text(gap), _JOB), (gap["reason"], "yellow"), (scope_text(gap), "dim"))
    if len(gaps) > _MOST_LISTED:
        yield _line(1, (f"and {len(gaps) - _MOST_LISTED:,} more, which --json lists", "dim"))


def gap_section(gaps: Sequence[NamedGap]) -> list[Text]:
    return _section("Gaps that could change this answer", _gaps(gaps))


def _print(lines: list[Text], gaps: Sequence[NamedGap], truncated: bool) -> None:
    lines += gap_section(gaps)
    if truncated:
        lines.append(Text("There is more than is listed here.", "yellow"))
    console = plain_console()
    if console.is_terminal:
        console.print(Text("\n").join(lines))
    else:
        typer.echo("\n".join(line.plain for line in lines))  # Rich takes long to lay out thousands of lines


def _section(heading: str, lines: Iterable[Text]) -> list[Text]:
    body = list(lines)
    return [Text(), Text(heading, _HEADING), *body] if body else []


def _line(indent: int, *parts: Part, gap: str = "  ") -> Text:
    line = Text("  " * indent)
    for position, (text, style) in enumerate((text, style) for text, style in parts if text):
        if position:
            line.append(gap)
        line.append(printable(text), style)
    return line


def _owners(item: Owned) -> Part:
    if not item["owners"]:
        return None, ""
    return f"({', '.join(item['owners'])})", "blue"


def _certainty(item: PiiPath) -> Part:
    return item["certainty"].ljust(8), _CERTAINTY_STYLES[item["certainty"]]


def _day(text: str) -> str:
    return text[: len("2024-01-01")]


def _time(text: str) -> str:
    return clock_text(parse_time(text))
