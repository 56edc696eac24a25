"""Run each task in a recording of its own in one process, as `airflow dags test` does, and print the gaps."""

import importlib
import json
import sys

from contrail.capture import probes, process


def main():
    if sys.argv[1] == "attached first":
        probes.install()
    found = {}
    uses = importlib.import_module("tasks").USES
    if sys.argv[1] == "imported twice":  # the tasks are then those of a module that is gone from `sys.modules`
        del sys.modules["tasks"]
        importlib.import_module("tasks")
        process.start()
    for library, tasks in uses.items():
        for name, task in tasks.items():
            process.start(task=task)
            task()
            found[name] = [library, process.stop().gaps]
    print(json.dumps(found))


main()
