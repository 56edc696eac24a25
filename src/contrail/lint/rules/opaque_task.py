"""A container, pod, SSH or shell task with no inlets or outlets."""

import ast
import functools
from collections.abc import Iterator
from typing import Final

from contrail.code.commands import FILLED_IN_LATER, SHELL_TASKS, verdicts_of
from contrail.code.module import Module, last_name
from contrail.code.places import place_of
from contrail.code.source import Source
from contrail.code.tasks import Task
from contrail.code.unknowns import texts
from contrail.code.usage import returned
from contrail.code.values import Evaluator
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings
from contrail.support.settings import switch

_ELSEWHERE: Final = {
    "in a pod": """KubernetesPodOperator KubernetesJobOperator KubernetesPodExecOperator KubernetesStartKueueJobOperator
        EksPodOperator GKEStartPodOperator GKEStartJobOperator GKEStartKueueJobOperator GKEPodExecOperator
        @task.kubernetes @task.kubernetes_cmd""",
    "in a container": """DockerOperator DockerSwarmOperator SingularityOperator EcsRunTaskOperator BatchOperator
        AzureContainerInstancesOperator AzureBatchOperator CloudRunExecuteJobOperator CloudBatchSubmitJobOperator
        SnowparkContainerJobOperator @task.docker""",
    "on another machine": "SSHOperator SSHRemoteJobOperator WinRMOperator PsrpOperator",
}
_WHERE: Final = {kind: where for where, kinds in _ELSEWHERE.items() for kind in kinds.split()}
_WATCHABLE: Final = frozenset(
    {
        *("DockerOperator", "KubernetesPodOperator", "EksPodOperator", "GKEStartPodOperator"),
        *("@task.docker", "@task.kubernetes", "@task.kubernetes_cmd"),
    }
)
_DECLARING: Final = frozenset({"inlets", "outlets", "add_inlets", "add_outlets"})
_OWN_LINEAGE: Final = ("get_openlineage_facets_on_start", "get_openlineage_facets_on_complete", "inlets", "outlets")
_REMEDY: Final = "Name its data with inlets=[...] and outlets=[...], as Assets or contrail.Table."
_WATCHING: Final = (
    "To watch the Python in it, set [contrail] containers = true in airflow.cfg, "
    "and containers = true under [tool.contrail.lint]."
)


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    for task in source.tasks:
        where = next((_WHERE[kind] for kind in task.kinds if kind in _WHERE), None)
        if not (where or task.kinds & SHELL_TASKS) or _states_its_lineage(task):
            continue
        is_watchable = task.kinds.intersection(_WHERE) <= _WATCHABLE and where is not None
        if is_watchable and (settings.containers or switch("containers")):
            continue
        unseen = _unseen_elsewhere(task, where) if where else _unseen_in_shell(task)
        if unseen:
            loss = f"{task.label} runs {unseen}, which Contrail cannot see into."
            loss += " Any data that it moves is missing from the graph."
            remedy = f"{_REMEDY} {_WATCHING}" if is_watchable else _REMEDY
            yield Remark(place_of(task.module, task.node), loss, remedy)


def _unseen_elsewhere(task: Task, where: str) -> str:
    verdicts = verdicts_of(task)
    if verdicts and not any(verdict.gaps for verdict in verdicts):
        return ""
    return where


def _unseen_in_shell(task: Task) -> str:
    gaps = [gap for verdict in verdicts_of(task) for gap in verdict.gaps]
    # As in every rule, a value that cannot be worked out makes no finding.
    subjects = dict.fromkeys(gap.subject for gap in gaps if FILLED_IN_LATER not in gap.program)
    return ", ".join(list(subjects)[:3])


def _states_its_lineage(task: Task) -> bool:
    if task.has_unseen_arguments or task.is_opted_out or task.has_inlets_or_outlets:
        return True
    for home, own_class in task.ancestry.own:
        if own_class.name in _extracted(home) or _mentions_lineage(own_class):
            return True
    if not task.kinds.isdisjoint(_extracted(task.module)):
        return True
    return task.node in _declared_later(task.module)


def _mentions_lineage(own_class: ast.ClassDef) -> bool:
    for node in ast.walk(own_class):
        name = getattr(node, "arg", None) or getattr(node, "name", None) or last_name(node)
        if name in _OWN_LINEAGE:
            return True
    return False


@functools.lru_cache(maxsize=8)
def _extracted(module: Module) -> set[str]:
    """The operators that an extractor in this file covers."""
    names: set[str] = set()
    for method in module.nodes(ast.FunctionDef):
        if method.name == "get_operator_classnames":
            for result in returned(module, method):
                names.update(texts(Evaluator(module, {}).value(result)))
    return names


@functools.lru_cache(maxsize=8)
def _declared_later(module: Module) -> set[ast.AST]:
    """The tasks in `task.outlets = ...`, `task.override(outlets=...)` and `disable_lineage(task)`."""
    subjects = [node.value for node in module.nodes(ast.Attribute) if node.attr in _DECLARING]
    for call in module.nodes(ast.Call):
        if last_name(call.func) == "disable_lineage":
            subjects += call.args
        elif last_name(call.func) == "override" and any(keyword.arg in _DECLARING for keyword in call.keywords):
            subjects.append(getattr(call.func, "value", call))
    tasks: set[ast.AST] = set()
    for subject in subjects:
        binding = module.binding(subject) if isinstance(subject, ast.Name) else subject
        if binding:
            tasks.add(module.assigned(binding) or binding)
    return tasks
