"""Run the tests, and write a line of JSON as each begins and for each result.

The input maps the connection ids in the DAGs to their files. Whatever Airflow prints goes to the standard error.
"""

import json
import os
import sys
from functools import partial
from typing import Any

from contrail.airflow.events import routes
from contrail.doctor.results import Test, run


def main() -> None:
    named_in_dags = json.load(sys.stdin)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def reply(**fields: Any) -> None:
        print(json.dumps(fields), file=replies, flush=True)

    reply(remote_executor=routes.remote_executor())
    from contrail.airflow.compat import xcom as compat
    from contrail.airflow.diagnosis import connections, extractors, plugin, transport, xcom

    compat.act_as_airflow_command()
    tests: dict[str, Test] = {"provider": plugin.provider}
    if plugin.has_provider():
        tests |= {"plugin": plugin.plugin, "transport": transport.transport, "extractors": extractors.extractors}
    tests |= {"connections": partial(connections.connections, named_in_dags), "xcom": xcom.round_trip}
    if xcom.load_failure():  # Much of Airflow cannot be imported then, and every test would blame itself.
        tests = {"xcom": xcom.load_failure}
    for name, test in tests.items():
        reply(running=name)
        for result in run(test):
            reply(result=result)
    reply(running=None)


if __name__ == "__main__":
    main()
