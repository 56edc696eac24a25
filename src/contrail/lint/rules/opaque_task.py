"""A container, pod, SSH or shell task with no inlets or outlets."""

import ast
import functools
from collections.abc import Iterator
from typing import Final

from contrail.code.commands import SHELL_TASKS, SPARK_PROGRAMS, commands_of
from contrail.code.module import Function, Module, last_name
from contrail.code.places import place_of
from contrail.code.source import Source
from contrail.code.tasks import Task
from contrail.code.unknowns import texts
from contrail.code.values import Evaluator, returned
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings
from contrail.shell.splitting import MOVES_NO_DATA, PYTHON, Command
from contrail.sql.dialects import words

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
_HOUSEKEEPING: Final = words(
    ". apk apt apt-get case chown df dnf du find kill pip pip3 printenv ps read seq source stat systemctl trap yum"
)
_ADMINISTRATION: Final = {
    "aws": words("configure ec2 ecr eks iam sts"),
    "az": words("account aks group login network vm"),
    "gcloud": words("auth components compute config container iam projects services"),
    "kubectl": words("config delete describe get logs rollout scale wait"),
    "uv": words("add lock pip python sync venv"),
}
_REACHES_FURTHER: Final = words("-exec -execdir scp ssh")
_FILTERS: Final = words("awk base64 cut grep head jq sed sort tail tr uniq wc")
_DECLARING: Final = frozenset({"inlets", "outlets", "add_inlets", "add_outlets"})
_OWN_LINEAGE: Final = ("get_openlineage_facets_on_start", "get_openlineage_facets_on_complete", "inlets", "outlets")
_REMEDY: Final = "Name its data with inlets=[...] and outlets=[...], as Assets or contrail.Table."


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    for task in source.tasks:
        where = next((_WHERE[kind] for kind in task.kinds if kind in _WHERE), None)
        if not (where or task.kinds & SHELL_TASKS) or _states_its_lineage(task):
            continue
        commands = commands_of(task)
        unseen = [each.program for at, each in enumerate(commands) if _hides_data(commands, at, is_local=not where)]
        if where and (unseen or not commands):
            loss = f"{task.label} runs {where}, which Contrail cannot see into."
        elif unseen:
            loss = f"{task.label} runs {', '.join(list(dict.fromkeys(unseen))[:3])}, which Contrail cannot see into."
        else:
            continue
        yield Remark(
            place_of(task.module, task.node), f"{loss} Any data that it moves is missing from the graph.", _REMEDY
        )


def _hides_data(commands: list[Command], position: int, *, is_local: bool) -> bool:
    program, arguments = commands[position].program, commands[position].words[1:]
    # Spark has a rule of its own.
    if program in MOVES_NO_DATA or program in SPARK_PROGRAMS or (is_local and program == "dbt-ol"):
        return False
    if program in _HOUSEKEEPING or (arguments and arguments[0] in _ADMINISTRATION.get(program, ())):
        return not _REACHES_FURTHER.isdisjoint(arguments)
    if program in _FILTERS and position and commands[position - 1].separator == "|":
        return False
    return not is_local or not (_is_python(program) or program.startswith("$"))


def _is_python(program: str) -> bool:
    return bool(PYTHON.fullmatch(program)) or program.endswith(".py") or program == "dbt"


def _states_its_lineage(task: Task) -> bool:
    if task.has_unseen_arguments or task.is_opted_out or task.has_inlets_or_outlets:
        return True
    for home, own in task.ancestry.own:
        names = (getattr(node, "arg", None) or getattr(node, "name", None) or last_name(node) for node in ast.walk(own))
        if own.name in _extracted(home) or any(name in _OWN_LINEAGE for name in names):
            return True
    if not task.kinds.isdisjoint(_extracted(task.module)):
        return True
    return task.node in _declared_later(task.module)


@functools.lru_cache(maxsize=8)
def _extracted(module: Module) -> set[str]:
    """The operators that an extractor in this file covers."""
    methods = (each for each in module.nodes(ast.FunctionDef) if each.name == "get_operator_classnames")
    return set(texts([Evaluator(module, {}).value(result) for each in methods for result in returned(module, each)]))


@functools.lru_cache(maxsize=8)
def _declared_later(module: Module) -> set[ast.AST]:
    """The tasks in `task.outlets = ...`, `task.override(outlets=...)` and `disable_lineage(task)`."""
    subjects = [node.value for node in module.nodes(ast.Attribute) if node.attr in _DECLARING]
    for call in module.nodes(ast.Call):
        if last_name(call.func) == "disable_lineage":
            subjects += call.args
        elif last_name(call.func) == "override" and any(keyword.arg in _DECLARING for keyword in call.keywords):
            subjects.append(getattr(call.func, "value", call))
    bindings = (module.binding(each) if isinstance(each, ast.Name) else each for each in subjects)
    return {each if isinstance(each, Function) else module.assigned(each) or each for each in bindings if each}
