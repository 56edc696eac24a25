from collections import Counter
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import counted, print_json


def command(
    store: StoreOption = None,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long the tests inside Airflow may take together.")
    ] = 120,
    as_json: JsonOption = False,
) -> None:
    """Test the live set-up, say how to mend each problem, and show which tasks are observed."""
    from contrail.cli.doctor_report import print_coverage, print_result
    from contrail.cli.terminal import plain_console
    from contrail.doctor.checkup import Checkup

    checkup, console = Checkup(store, timeout), plain_console(quiet=as_json)
    checks = []
    for name, result in checkup.results():
        checks.append({"check": name, **result._asdict()})
        print_result(console, name, result)
    counts = Counter(check["status"] for check in checks)
    console.print(f"\n{counted(counts['problem'], 'problem')} and {counted(counts['warning'], 'warning')}.\n")
    print_coverage(console, checkup.coverage)
    if as_json:
        print_json({"checks": checks, "coverage": checkup.coverage})
    raise typer.Exit(1 if counts["problem"] else 0)
