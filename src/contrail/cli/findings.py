"""Print the answers to impact, why, pii and unused."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from rich.filesize import decimal
from rich.text import Text

from contrail.answers.wording import clock_text, how_text, listed, path_text, place_text, span_text
from contrail.cli.output import counted, printable
from contrail.cli.terminal import plain_console
from contrail.model.facets import Json
from contrail.model.times import SECOND, parse_time

_CERTAINTY_STYLES = {"certain": "bold red", "possible": "yellow", "masked": "green"}
_DIFF_STYLES = {"+": "green", "-": "red"}
_DATASET, _JOB, _HEADING = "bold cyan", "magenta", "bold underline"
_MOST_LISTED = 20

Part = tuple[str | None, str]
"""A text, which is left out if empty, and its style."""


def print_impact(answer: Json) -> None:
    root = answer["root"]
    lines = [_line(0, ("A change to", ""), (place_text(root), _DATASET), (root["namespace"], "dim"), gap=" ")]
    tasks = [job for job in answer["jobs"] if not job["consumer"]]
    own = [each["column"] for each in answer["columns"] if each["id"] == root["id"]]
    lines += _section("Its own columns", [_line(1, (", ".join(own), ""))] if own else [])
    lines += _section("Dashboards and other consumers", _reached(answer["consumers"], "bold", path_text))
    lines += _section("Datasets", _reached(answer["datasets"], _DATASET, _last_step))
    lines += _section("Jobs", _reached(tasks, _JOB))
    counts = {"column": answer["columns"], "dataset": answer["datasets"], "job": tasks, "consumer": answer["consumers"]}
    reach = ", ".join(counted(len(items), noun) for noun, items in counts.items() if items)
    lines += [Text(), Text(f"It reaches {reach}." if reach else "Nothing that is known depends on it.", "bold")]
    lines += [_line(0, (f"Owners: {', '.join(answer['owners'])}", ""))] if answer["owners"] else []
    _print(lines, answer)


def print_why(answer: Json) -> None:
    root, version = answer["root"], answer["version"]
    made = f"last written at {_time(version['at'])} by {version['job']['name']}" if version else "no known run wrote it"
    lines = [_line(0, (root["name"], _DATASET), (made, ""))]
    lines += _causes(answer["causes"])
    if not answer["causes"]:
        seen = f"{counted(answer['examined']['jobs'], 'job')} and {counted(answer['examined']['datasets'], 'dataset')}"
        lines += [Text(), Text(f"Nothing failed, came late or changed for this version, in {seen}.", "bold")]
        lines += _section("Before the last few versions", _causes(answer["earlier"]))
    _print(lines, answer)


def print_pii(answer: Json) -> None:
    lines = []
    by_dataset = defaultdict(list)
    for finding in sorted(answer["findings"], key=lambda each: len(each["path"])):
        by_dataset[finding["id"]].append(finding)
    for found in by_dataset.values():
        first = found[0]
        lines.append(_line(0, (first["name"], _DATASET), (first["namespace"], "dim"), _owners(first)))
        for each in found:
            path = _last_step(each["path"])
            lines.append(_line(1, _certainty(each), (each["column"] or "(any column)", ""), (path, "dim")))
    if not lines:
        lines = [
            _line(0, (f"Nothing is tagged {answer['tag']}. Try: contrail tag NAME {answer['tag']} --column C", ""))
        ]
    consumers = (_line(1, _certainty(each), (each["name"], "bold"), _owners(each)) for each in answer["consumers"])
    lines += _section("Dashboards and other consumers", consumers)
    suggested = (_line(1, (place_text(each), _DATASET), (each["looks_like"], "dim")) for each in answer["suggestions"])
    lines += _section("Not tagged, but they look personal", suggested)
    _print(lines, answer)


def print_unused(answer: Json) -> None:
    lines = [Text(f"In the {answer['days']:g} days up to {_time(answer['until'])}")]
    unread = [
        _line(
            1,
            (each["name"], _DATASET),
            (each["namespace"], "dim"),
            (each["size"] and decimal(each["size"]), ""),
            (f"written {each['last_written'][:10]} by {each['writer']['name']}", ""),
            (f"last read {each['last_read'][:10]}" if each["last_read"] else "never read", "yellow"),
            _owners(each),
        )
        for each in answer["datasets"]
    ]
    lines += _section("Written and not read", unread or [_line(1, ("nothing", "dim"))])
    lines += _section("Jobs that feed nothing else", map(_idle_job, answer["jobs"]))
    lines += _section("Jobs that feed only those", map(_idle_job, answer["upstream_jobs"]))
    single = [
        _line(1, (each["name"], _DATASET), (f"by {each['reader']}" + ", which writes it" * each["same_dag"], ""))
        for each in answer["single_reader"][:_MOST_LISTED]
    ]
    if (more := answer["totals"]["single_reader"] - _MOST_LISTED) > 0:
        single.append(_line(1, (f"and {more:,} more, which --json lists", "dim")))
    lines += _section("Read by one DAG only", single)
    _print([*lines, Text(), *(Text(note, "dim") for note in answer["notes"])], answer)


def _last_step(path: Sequence[Json]) -> str:
    """Each step before it has a line of its own in the same list."""
    last = path[-1]
    if not last["job"]:
        return str(last["how"])
    return f"from {place_text(path[-2])} by {last['job']['name']} ({how_text(last)})"


def _idle_job(job: Json) -> Text:
    spent = f"{span_text(int(job['run_seconds'] * SECOND))} in {counted(job['runs'], 'run')}"
    doubt = "may write more" * (job["certainty"] == "possible")
    return _line(1, (job["name"], _JOB), (spent, ""), (doubt, "yellow"), _owners(job))


def _reached(items: Sequence[Json], style: str, way: Callable[[Sequence[Json]], str] | None = None) -> Iterable[Text]:
    for each in items:
        whole = {"certain": "all rows", "possible": "possibly more"}.get(each.get("whole") or "")
        is_possible = each["certainty"] == "possible"
        extent = ", ".join(filter(None, [*each.get("columns", ()), None if is_possible else whole]))
        yield _line(1, (each["name"], style), (extent, ""), ("possibly" * is_possible, "yellow"), _owners(each))
        if way:
            yield _line(3, (way(each["path"]), "dim"))


def _causes(causes: Sequence[Json]) -> list[Text]:
    lines = []
    for number, cause in enumerate(causes, 1):
        kind = cause["kind"].replace("_", " ").capitalize()
        subject = (cause["name"], _JOB if cause["subject"] == "job" else _DATASET)
        lines += [
            Text(),
            _line(0, (f"{number}. {kind}", "bold red" if number == 1 else "bold"), subject, _owners(cause)),
        ]
        lines.append(_line(2, (cause["evidence"], "")))
        diff = (cause["details"].get("diff") or "").splitlines()
        lines += [_line(3, (line, _DIFF_STYLES.get(line[:1], "dim"))) for line in diff if not line.startswith("@@")]
        if len(cause["path"]) > 1:
            lines.append(_line(2, (" -> ".join(step["name"] for step in cause["path"]), "dim")))
        if cause["log_url"]:
            lines.append(_line(2, (f"Log: {cause['log_url']}", "dim")))
    return lines


def _print(lines: list[Text], answer: Json) -> None:
    if names := answer.get("partly_seen"):
        lines += [
            Text(),
            _line(0, (f"Not fully seen, so they may touch more: {listed(names, _MOST_LISTED)}", "yellow")),
        ]
    if answer["truncated"]:
        lines.append(Text("There is more than is listed here.", "yellow"))
    plain_console().print(Text("\n").join(lines))


def _section(heading: str, lines: Iterable[Text]) -> list[Text]:
    body = list(lines)
    return [Text(), Text(heading, _HEADING), *body] if body else []


def _line(indent: int, *parts: Part, gap: str = "  ") -> Text:
    return Text("  " * indent) + Text(gap).join(Text(printable(text), style) for text, style in parts if text)


def _owners(item: Json) -> Part:
    return (f"({', '.join(item['owners'])})" if item["owners"] else None), "blue"


def _certainty(item: Json) -> Part:
    return item["certainty"].ljust(8), _CERTAINTY_STYLES[item["certainty"]]


def _time(text: str) -> str:
    return clock_text(parse_time(text))
