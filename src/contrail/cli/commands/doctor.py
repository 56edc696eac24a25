from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption, print_json
from contrail.model.facets import Json

if TYPE_CHECKING:
    from rich.console import Console

    from contrail.doctor.results import Result

_STYLES = {"ok": "green", "skipped": "dim", "warning": "yellow", "problem": "bold red"}
_COVERAGE = {"full": "Fully observed", "partial": "Partly observed", "none": "Not observed"}
_MOST_LISTED = 50


def command(
    store: StoreOption = None,
    timeout: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="For the tests inside Airflow.")] = 120,
    as_json: JsonOption = False,
) -> None:
    """Test the live set-up, say how to mend each problem, and show which tasks are observed."""
    from contrail.cli.terminal import counted, plain_console
    from contrail.doctor.checkup import Checkup

    checkup, console = Checkup(store, timeout), plain_console(quiet=as_json)
    checks = []
    for name, result in checkup.results():
        checks.append({"check": name, **result._asdict()})
        _print_result(console, name, result)
    counts = Counter(check["status"] for check in checks)
    console.print(f"\n{counted(counts['problem'], 'problem')} and {counted(counts['warning'], 'warning')}.\n")
    _print_coverage(console, checkup.coverage)
    if as_json:
        print_json({"checks": checks, "coverage": checkup.coverage})
    raise typer.Exit(1 if counts["problem"] else 0)


def _print_result(console: "Console", name: str, result: "Result") -> None:
    from rich.text import Text

    from contrail.cli.terminal import printable

    console.print(
        Text.assemble((f"{result.status:9}", _STYLES[result.status]), f"{name:13}{printable(result.message)}")
    )
    if result.remedy:
        console.print(f"{'':22}{printable(result.remedy)}")


def _print_coverage(console: "Console", tasks: list[Json] | None) -> None:
    from contrail.cli.terminal import counted, printable

    if not tasks:
        reason = "the store could not be read" if tasks is None else "no task has run yet"
        console.print(f"Coverage is not known: {reason}.")
        return
    console.print("Coverage", style="bold")
    for coverage, heading in _COVERAGE.items():
        group = [task for task in tasks if task["coverage"] == coverage]
        console.print(f"  {heading}: {counted(len(group), 'task')}")
        for task in group[:_MOST_LISTED]:
            console.print("    " + printable(": ".join(filter(None, [task["name"], "; ".join(task["reasons"])]))))
        if len(group) > _MOST_LISTED:
            console.print(f"    and {len(group) - _MOST_LISTED:,} more, which --json lists")
