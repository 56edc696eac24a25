"""A program that runs `airflow` commands, one for each line of its input, so that Airflow starts only once.

It answers each line with `ok` or `failed`. Whatever Airflow prints goes to the standard error.
"""

import os
import sys
import traceback


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from airflow.cli.cli_parser import get_parser

    for line in sys.stdin:
        try:
            arguments = get_parser().parse_args(line.split())
            arguments.func(arguments)
            answer = "ok"
        except (Exception, SystemExit):
            traceback.print_exc()
            answer = "failed"
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    main()
