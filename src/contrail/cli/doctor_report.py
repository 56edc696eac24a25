"""What `contrail doctor` prints."""

from rich.console import Console
from rich.text import Text

from contrail.answers.questions.coverage import TaskCoverage
from contrail.cli.output import counted, printable
from contrail.doctor.results import Result
from contrail.model.gaps import USED_NATIVE_CODE

_STYLES = {"ok": "green", "skipped": "dim", "warning": "yellow", "problem": "bold red"}
_COVERAGE = {"full": "Fully observed", "partial": "Partly observed", "none": "Not observed"}
_MOST_LISTED = 50
_NATIVE_CODE_REMEDY = (
    "  Native code opens files and sockets where Contrail cannot see. Pass it a file that Python has opened, or name "
    "its data with contrail.track(inputs=..., outputs=...). The run stays partial, so give that call a task "
    "of its own."
)


def print_result(console: Console, name: str, result: Result) -> None:
    console.print(
        Text.assemble((f"{result.status:9}", _STYLES[result.status]), f"{name:13}{printable(result.message)}")
    )
    if result.remedy:
        console.print(f"{'':22}{printable(result.remedy)}")


def print_coverage(console: Console, tasks: list[TaskCoverage] | None) -> None:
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
    if any(str(reason).startswith(USED_NATIVE_CODE) for task in tasks for reason in task["reasons"]):
        console.print(_NATIVE_CODE_REMEDY)
