"""dbt, in whichever process it runs. Its SQL is seen at the driver, and this adds what only dbt knows.

dbt runs each node, such as a model, a seed or a test, in one thread. While it works, the reports of this process pass
through `_sort`, which hands each to the `NodeRun` of its thread.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from contrail.capture import recorder, reports
from contrail.capture.patching import Function, ignore
from contrail.capture.probe import Probe, observe, wrap
from contrail.capture.probes.tools.dbt_node import NodeRun
from contrail.capture.recording import Add

_node_run: ContextVar[NodeRun | None] = ContextVar("contrail_dbt_node", default=None)


def _sort(add: Add, report: reports.Report) -> None:
    node_run = _node_run.get()
    if isinstance(report, reports.Query):
        add(reports.GeneratedQuery(*report))
    elif node_run:
        for changed in node_run.take(report):
            add(changed)
    else:
        add(report)


def _sorting_reports(run: Function) -> Function:
    def run_task(task: Any, *args: Any, **kwargs: Any) -> Any:
        recording = recorder.active()
        if recording is None:
            return run(task, *args, **kwargs)
        with recording.diverted(partial(_sort, recording.add)):
            return run(task, *args, **kwargs)

    return run_task


@contextmanager
def _apart() -> Iterator[NodeRun]:
    node_run = NodeRun()
    token = _node_run.set(node_run)
    try:
        yield node_run
    finally:
        _node_run.reset(token)


def _following_node(run: Function) -> Function:
    def run_node(runner: Any, manifest: Any, *args: Any, **kwargs: Any) -> Any:
        recording = recorder.active()
        if recording is None:
            return run(runner, manifest, *args, **kwargs)
        with _apart() as node_run:
            with recorder.guarded("reading a dbt node"):
                node_run.begin(runner.node, runner.config, manifest)
            result = run(runner, manifest, *args, **kwargs)
        with recorder.guarded("reading a dbt node's result"):
            for report in node_run.last_reports(result):
                recording.add(report)
        return result

    return run_node


PROBE = Probe(
    hooks=[
        wrap("dbt.task.runnable:GraphRunnableTask.run", _sorting_reports),
        wrap("dbt.task.base:BaseRunner.run_with_hooks", _following_node),
        observe("dbt.task.run:RunTask.safe_run_hooks", ignore, within=_apart),
        # Packages are code, whether they come from dbt's hub, from git or from a folder.
        observe("dbt.task.deps:DepsTask.run", ignore, within=recorder.paused),
    ],
    connections=["dbt.tracking", "dbt.version"],
    # The last opens seeds, which are reported with their nodes, at their place in the project.
    own_files=["dbt", "dbt_common.clients.system", "dbt_common.clients.agate_helper"],
)
