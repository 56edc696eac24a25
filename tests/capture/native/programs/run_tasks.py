"""Run each task in a recording of its own in one process, as `airflow dags test` does, and print the gaps."""

import importlib
import json
import sys

from contrail.capture import probes, process


def main():
    if sys.argv[1] == "attached first":
        probes.install()
    found = {}
    for library, tasks in importlib.import_module("tasks").USES.items():
        for name, task in tasks.items():
            process.start(task=task)
            task()
            found[name] = [library, process.stop().gaps]
    print(json.dumps(found))


main()
