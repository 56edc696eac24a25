"""What `contrail xcom` prints, as text or as JSON."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from rich.filesize import decimal

from contrail.cli.output import counted, print_json, printable, say
from contrail.xcom.collect import CollectedPath
from contrail.xcom.inspection import Usage, Verification
from contrail.xcom.migrate import MigrationResult

_SHOWN_OBJECTS = 20
_SHOWN_CHARACTERS = 20_000


def print_usages(usages: list[Usage], as_json: bool) -> None:
    if as_json:
        print_json({"dags": [dataclasses.asdict(usage) for usage in usages]})
    elif usages:
        header = ("DAG", "Rows", "In the database", "Objects", "In objects", "Stock", "Encrypted", "Unreachable")
        lines = [[decimal(n) if name.endswith("bytes") else n for name, n in vars(each).items()] for each in usages]
        _print_table([header, *lines])
    else:
        say("There are no XComs.")


def print_xcom(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(facts)
        return
    _print_table([fact for fact in facts.items() if fact[0] != "value"])
    text = facts.get("value")
    if text:
        say("", *text[:_SHOWN_CHARACTERS].split("\n"))
        if len(text) > _SHOWN_CHARACTERS:
            say("... (--json prints more)")


def print_verification(result: Verification, as_json: bool) -> None:
    if as_json:
        print_json({"intact": result.intact, "expired": result.expired, "problems": _as_json(result.problems)})
        return
    say(*map(": ".join, result.problems))
    say(f"{result.intact} intact, {result.expired} expired, {len(result.problems)} unreadable.")


def print_collection(reports: list[CollectedPath], as_json: bool, *, has_deleted: bool) -> None:
    if as_json:
        print_json({"paths": list(map(_path_as_json, reports))})
        return
    for report in reports:
        _print_path(report, has_deleted)


def print_migration(report: MigrationResult, as_json: bool, *, is_dry_run: bool) -> None:
    counts = {name: report.counts[name] for name in ("moved", "unchanged", "running", "left_behind")}
    if as_json:
        print_json({**counts, "failures": _as_json(report.failures)})
        return
    say(*map(": ".join, report.failures))
    verb = "to move" if is_dry_run else "moved"
    say(f"{counts['moved']} {verb}, {counts['unchanged']} unchanged, {len(report.failures)} failed.")
    if counts["running"]:
        say(f"{counts['running']} belong to runs that have not ended. Run this again afterwards.")
    if counts["left_behind"]:
        left = counted(counts["left_behind"], "old object")
        say(f"{left} may not be this Airflow's alone. See `contrail xcom gc --adopt`.")


def _print_path(report: CollectedPath, has_deleted: bool) -> None:
    say(report.path)
    _print_table(
        [
            ("", len(entries), decimal(sum(entry.size for entry in entries)), verdict.value)
            for verdict, entries in report.entries.items()
        ]
    )
    if report.objection:
        say(f"Nothing may be deleted there: {report.objection}")
    elif has_deleted:
        say(f"Deleted {counted(report.deleted, 'object')}.")
    elif garbage := report.garbage:
        say(f"--delete would delete {counted(len(garbage), 'object')}:")
        say(*(f"  {entry.name}" for entry in garbage[:_SHOWN_OBJECTS]))
        if len(garbage) > _SHOWN_OBJECTS:
            say("  ... (--json lists them all)")
    else:
        say("There is nothing to delete.")


def _path_as_json(report: CollectedPath) -> dict[str, Any]:
    return {
        "path": report.path,
        "objection": report.objection,
        "counts": {verdict.name.lower(): len(entries) for verdict, entries in report.entries.items()},
        "garbage": [{"url": f"{report.path}/{entry.name}", "bytes": entry.size} for entry in report.garbage],
        "deleted": report.deleted,
    }


def _as_json(problems: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"xcom": xcom, "problem": problem} for xcom, problem in problems]


def _print_table(lines: Sequence[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells))
