"""A Spark submit with no OpenLineage listener."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Final

from contrail.code.commands import FILLED_IN_LATER, verdicts_of
from contrail.code.places import place_of
from contrail.code.source import Source
from contrail.code.tasks import Task
from contrail.code.unknowns import has_unknown, is_unknown, texts
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings
from contrail.shell.programs import SPARK_LISTENER, SPARK_PROGRAMS
from contrail.shell.splitting import EXPANDED

_SUBMITTERS: Final = {
    # The argument that takes Spark's properties.
    "SparkSubmitOperator": "conf",
    "SparkSqlOperator": "conf",
    "SparkPipelinesOperator": "conf",
    "SparkJDBCOperator": "spark_conf",
    "PySparkOperator": "config_kwargs",
    "@task.pyspark": "config_kwargs",
    "LivyOperator": "conf",
    "SparkKubernetesOperator": "sparkConf",
    "DataprocSubmitJobOperator": "properties",
    "DataprocCreateBatchOperator": "properties",
    "DatabricksSubmitRunOperator": "spark_conf",
    "EmrAddStepsOperator": "steps",
    "EmrContainerOperator": "sparkSubmitParameters",
    "EmrServerlessStartJobOperator": "sparkSubmitParameters",
}
_STARTED_BY_THE_TASK: Final = ("SparkSubmitOperator", "SparkSqlOperator", "SparkJDBCOperator")
"""Contrail's setting and helper reach only these."""
_ALSO_OTHER_ENGINES: Final = ("Dataproc", "Emr")
_SPARK_JOB: Final = re.compile(r"(?:py)?spark(?:_sql|_r)?_(?:job|batch)|sparkSubmit(?:JobDriver)?|spark-submit")
_HOLDS_PROPERTIES: Final = frozenset(
    {*_SUBMITTERS.values(), "batch", "configuration_overrides", "job", "job_driver", "json", "new_cluster"}
    | {"runtime_config", "spark.extraListeners", "spec", "tasks", "template_spec"}
)
_TURNS_IT_ON: Final = re.compile(SPARK_LISTENER.rpartition(".")[2] + r"|dataproc\.lineage\.enabled")
_SET_ELSEWHERE: Final = ("properties_file", "existing_cluster_id")
_LOSS: Final = "submits a Spark job with no OpenLineage listener, so what the job reads and writes is not recorded."


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    for task in source.tasks:
        if task.is_opted_out or task.has_unseen_arguments:
            continue
        remedy = _remedy_for_operator(task, settings) or _remedy_for_command(task)
        if remedy:
            yield Remark(place_of(task.module, task.node), f"{task.label} {_LOSS}", remedy)


def _remedy_for_operator(task: Task, settings: Settings) -> str | None:
    kind = next((kind for kind in task.kinds if kind in _SUBMITTERS), None)
    if kind is None or not _lacks_listener(task, kind):
        return None
    if kind not in _STARTED_BY_THE_TASK:
        return f"Set spark.extraListeners={SPARK_LISTENER} in its {_SUBMITTERS[kind]}, with its jar and transport."
    if settings.spark_listener:
        return None
    return (
        f"Pass {_SUBMITTERS[kind]}=contrail.airflow.spark_conf(...). Or set [contrail] spark_listener = true "
        "in airflow.cfg, and spark-listener = true under [tool.contrail.lint]."
    )


def _remedy_for_command(task: Task) -> str | None:
    for verdict in verdicts_of(task):
        if any(map(_submits_without_listener, verdict.commands)):
            return f"Add --conf spark.extraListeners={SPARK_LISTENER}, with the listener's package and transport."
    return None


def _lacks_listener(task: Task, kind: str) -> bool:
    given = list(texts(task.arguments))
    if kind.startswith(_ALSO_OTHER_ENGINES) and not any(_SPARK_JOB.fullmatch(text) for text in given):
        return False
    if task.ancestry.own or _may_hide_properties(task.arguments) or any(text in _SET_ELSEWHERE for text in given):
        return False
    manifest = task.arguments.get("application_file")
    if isinstance(manifest, str):
        if "\n" in manifest:  # the manifest itself, and not its name
            return not _TURNS_IT_ON.search(manifest)
        template = task.template(manifest)
        return template is not None and not _TURNS_IT_ON.search(template[1])
    if kind.startswith(_ALSO_OTHER_ENGINES) or task.function:
        given.append(task.module.text)  # The cluster that the file creates, or the session that it builds, may have it.
    return not any(_TURNS_IT_ON.search(text) for text in given)


def _may_hide_properties(value: Any, depth: int = 0) -> bool:
    if isinstance(value, list) and depth < 20:
        return any(_may_hide_properties(item, depth + 1) for item in value)
    if not isinstance(value, dict) or depth >= 20:
        return False
    return any(
        is_unknown(key) or (key in _HOLDS_PROPERTIES and _is_unseen(item)) or _may_hide_properties(item, depth + 1)
        for key, item in value.items()
    )


def _is_unseen(value: Any) -> bool:
    return isinstance(value, str) and (has_unknown(value) or value.lstrip().startswith("{{"))


def _submits_without_listener(words: list[str]) -> bool:
    if not words or os.path.basename(words[0]) not in SPARK_PROGRAMS or "--properties-file" in words:
        return False
    for before, word in pairwise(words):
        may_be_options = before == "--conf" or not before.startswith("-")
        if may_be_options and word.startswith((EXPANDED, FILLED_IN_LATER)):
            return False
        if _TURNS_IT_ON.search(word) or f"extraListeners={FILLED_IN_LATER}" in word:
            return False
    return True
