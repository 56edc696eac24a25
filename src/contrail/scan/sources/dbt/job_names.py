"""Give each node the name of the job that builds it. That depends on how dbt is run.

`dbt-ol` has a job for each model, and names it by its command. Cosmos has a task for each. Plain dbt has one for all.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from contrail.code.dbt.project import DbtProject, Node
from contrail.scan.sources.dbt.artifacts import Entry

Command = Literal["build", "run", "structured-logs"]


class Runner(NamedTuple):
    """With none of these, it is whatever the store shows, or else `dbt-ol build`."""

    command: Command | None = None
    cosmos: str | None = None
    """The DAG, and the task group if there is one."""
    task: str | None = None
    """As `DAG.TASK`."""


class JobName(NamedTuple):
    name: str
    is_task: bool = False


class JobNames:
    def __init__(self, project: DbtProject, runner: Runner, writers: Mapping[str, Sequence[str]]) -> None:
        """`writers` has the jobs that the store knows to write each node's table, by the node's id."""
        self._nodes = project.nodes
        self._tested = {key for node in project.nodes.values() if node.kind == "test" for key in node.parents}
        self._writers = {} if any(runner) else writers
        self._runner = runner if any(runner) else self._seen_runner()

    def _seen_runner(self) -> Runner:
        """A former scan's own jobs are among the writers, so the default comes last."""
        seen: Counter[Runner] = Counter()
        for key, writers in self._writers.items():
            node = self._nodes[key]
            of_dbt_ol = {_dbt_ol_name(node, command): command for command in get_args(Command)}
            for name in writers:
                as_cosmos = re.fullmatch(rf"(.+)\.{re.escape(_cosmos_stem(node))}[._]{_action(node)}", name)
                if name in of_dbt_ol:
                    seen[Runner(of_dbt_ol[name])] += node.kind == "model" and of_dbt_ol[name] != "build"
                elif as_cosmos:
                    seen[Runner(cosmos=as_cosmos[1])] += 1
                else:
                    seen[Runner(task=name)] += 1
        # A task that writes a few of the tables may be one that only mends or prunes them.
        enough = max(len(self._writers) // 2, 1)
        likely = [runner for runner, count in seen.most_common() if count > (enough if runner.task else 0)]
        return next(iter(likely), Runner("build"))

    def of(self, node: Node) -> JobName:
        runner = self._runner
        if runner.task and (not self._writers or runner.task in self._writers.get(node.id, ())):
            return JobName(runner.task, is_task=True)
        task = self._cosmos_task(node)
        if task:
            return JobName(task, is_task=True)
        return JobName(_dbt_ol_name(node, runner.command or "build"))

    def _cosmos_task(self, node: Node) -> str | None:
        """A model with tests has a task group. Unless the user has named the DAG, no task is made up."""
        if not self._runner.cosmos or node.kind == "operation":
            return None
        stem, action = _cosmos_stem(node), _action(node)
        if self._writers:
            endings = (f".{stem}.{action}", f".{stem}_{action}")
            return min((name for name in self._writers.get(node.id, ()) if name.endswith(endings)), default=None)
        separator = "." if node.id in self._tested else "_"
        return f"{self._runner.cosmos}.{stem}{separator}{action}"

    def of_test(self, test: Entry) -> list[JobName]:
        """The tests of one table share a job. Under `dbt-ol`, a test that is a SQL file also has one of its own."""
        runner = self._runner
        parents = [self._nodes[key] for key in test.depends_on.nodes if key in self._nodes]
        if runner.task:
            return []  # They read what that task reads or writes anyway.
        if runner.cosmos:
            tasks = [self._cosmos_task(node) or "" for node in parents if node.kind != "source"]
            groups = (name.rpartition(".") for name in tasks)
            return [JobName(f"{group}.test", is_task=True) for group, _, last in groups if last and "_" not in last]
        if runner.command == "structured-logs":
            return [JobName(test.unique_id)]
        suffix = ".build.test" if runner.command == "build" else ".test"
        if not test.test_metadata:
            return [JobName(test.unique_id), *(JobName(_dbt_ol_stem(node) + suffix) for node in parents)]
        # It may also read other tables, as `relationships` does.
        call = str(test.test_metadata.kwargs.get("model", ""))
        tested = [node for node in parents if node.id == test.attached_node]
        tested = tested or [node for node in parents if f"'{node.name}')" in call]
        return [JobName(_dbt_ol_stem(node) + suffix) for node in tested or parents]


def _action(node: Node) -> str:
    return "run" if node.kind == "model" else node.kind


def _cosmos_stem(node: Node) -> str:
    return node.id.split(".", 2)[-1].replace(".", "_")


def _dbt_ol_name(node: Node, command: Command) -> str:
    """Only structured logs have jobs for seeds and hooks."""
    if command == "structured-logs" or node.kind not in ("model", "snapshot"):
        return node.id
    if command == "build":
        return f"{_dbt_ol_stem(node)}.build.{_action(node)}"
    return _dbt_ol_stem(node) + (".snapshot" if node.kind == "snapshot" else "")


def _dbt_ol_stem(node: Node) -> str:
    name = node.id if node.kind == "source" else node.id.removeprefix(f"{node.kind}.")
    return ".".join(filter(None, [node.database, node.schema, name]))
