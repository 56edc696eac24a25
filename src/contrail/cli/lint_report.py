"""What `contrail lint` prints as text."""

from collections import Counter

from rich.text import Text

from contrail.cli.output import counted, printable
from contrail.cli.terminal import plain_console
from contrail.lint.linter import LintResult

_STYLES = {"error": "bold red", "warning": "yellow", "advice": "cyan"}


def print_report(report: LintResult) -> None:
    console = plain_console()
    for each in report.findings:
        heading = (f"{each.severity} {each.rule}", _STYLES[each.severity])
        body = f": {printable(each.loss)}\n    {printable(each.remedy)}"
        console.print(Text.assemble(f"{printable(each.file)}:{each.line}: ", heading, body))
    counts = Counter(each.severity for each in report.findings)
    found = (
        f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')} and {counts['advice']:,} advice"
    )
    console.print(f"{found if counts else 'No findings'} in {counted(report.files, 'file')}.")
