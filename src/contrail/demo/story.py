"""Three good days at the shop, and then a bad one."""

import subprocess
import sys
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from contrail.demo.home import create_home, environment_of, require_libraries
from contrail.demo.shop import spoil_an_order
from contrail.support.errors import ContrailError

DAYS = 4


def play(home: Path, say: Callable[[str], None]) -> None:
    require_libraries()
    *good_days, bad_day = days = [date.today() - timedelta(days=ago) for ago in range(DAYS, 0, -1)]
    say(f"Building a shop and an Airflow home in {home}")
    create_home(home, days)
    spoil_an_order(home / "shop", bad_day)

    log_path = home / "airflow.log"
    command = [sys.executable, "-m", "contrail.demo.runner"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, env=environment_of(home), cwd=home, stderr=log, text=True, **pipes) as runner,  # type: ignore[call-overload]
    ):

        def airflow(arguments: str, expected: str = "ok") -> None:
            print(arguments, file=runner.stdin, flush=True)
            if runner.stdout.readline().strip() != expected:
                raise ContrailError(f"`airflow {arguments}` did not go as planned: see {log_path}")

        airflow("db migrate")
        for day in good_days:
            say(f"  {day}  running shop_ingest and shop_warehouse")
            airflow(f"dags test shop_ingest {day}")
            airflow(f"dags test shop_warehouse {day}")
        say(f"  {bad_day}  running shop_ingest, which fails on a bad order")
        airflow(f"dags test shop_ingest {bad_day}", expected="failed")
