"""Programs that report their own lineage: give each its parent run and a way to Contrail as the task starts it.

They are met at `subprocess.Popen`, which every hook and operator ends in. What is added there is in no log of the
command and in no rendered field.
"""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from contrail.airflow.compat import provider, provider_patches
from contrail.airflow.programs import dbt, spark
from contrail.airflow.programs.launch import Launch, Task
from contrail.airflow.programs.relay import Relay
from contrail.capture import children, recorder, reports
from contrail.capture.patching import Function, wrap
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap

_PROGRAMS: dict[str, Callable[[Launch, Task | None], Launch | None]] = {"Spark": spark.equip, "dbt-ol": dbt.equip}


@dataclass
class _Task:
    task_instance: Any
    spool_only: Callable[[], Any]
    relay: Relay | None = None
    has_python_driver: bool = False
    pid: int = field(default_factory=os.getpid)

    def parent(self) -> dict[str, Any]:
        return provider.parent_facet(self.task_instance)

    def new_inbox(self) -> str:
        self.relay = self.relay or Relay(provider_patches.new_client().transport, self.spool_only())
        return self.relay.new_inbox()


_task: _Task | None = None


def attach() -> None:
    wrap(subprocess.Popen, "__init__", _equipping)


def begin(task_instance: Any, spool_only: Callable[[], Any]) -> None:
    """`spool_only` makes the transport that takes a program's events while the user's own one fails."""
    global _task
    _task = _Task(task_instance, spool_only)


def end() -> None:
    """Pass on the programs' last events. One that sent none is a gap in the recording, which must still be open."""
    global _task
    ending, _task = _task, None
    if ending and ending.relay:
        with recorder.contained("relaying a program's events"):
            silent_programs = ending.relay.close()
            if recorder.current:
                _report_ended(recorder.current, silent_programs, ending)


def _report_ended(recording: Recording, silent_programs: list[str], task: _Task) -> None:
    for program in silent_programs:
        recording.gap(f"ran {program}, which sent no lineage", "program", program, (ANYWHERE, LOCAL_FILES))
    sparks_systems = task.relay.namespaces() if task.relay else set()
    if task.has_python_driver and sparks_systems:
        reason = "used data both through Spark and without it, and what passed between the two is unknown"
        recording.add(reports.WorkedBeside(Gap(reason, "library", "pyspark", tuple(sorted(sparks_systems)))))


def _equipping(start: Function) -> Function:
    def start_equipped(process: Any, *positional: Any, **options: Any) -> None:
        given = dict(zip(["args"], positional, strict=False)) | options
        equipped = None
        if len(positional) <= 1 and not recorder.is_paused():
            equipped = _equipped(given)
        if equipped is None:
            start(process, *positional, **options)
            return
        program, launch = equipped
        command = given["args"] if given.get("shell") else launch.words
        with recorder.paused(not launch.is_watched):
            start(process, **given | {"args": command, "env": launch.environment})
        process.args = given["args"]  # errors quote this
        if launch.inbox and _task and _task.relay:
            _task.relay.follow(launch.inbox, program, process)

    return start_equipped


def _equipped(popen_arguments: dict[str, Any]) -> tuple[str, Launch] | None:
    """The program's name and its changed start, if it is one that reports its own lineage."""
    task = _task if _task and _task.pid == os.getpid() else None  # a fork has no relay
    with recorder.guarded("giving a program its lineage settings"):
        given = Launch.of_popen(popen_arguments)
        if given is None:
            return None
        for program, equip in _PROGRAMS.items():
            launch = equip(given, task)
            if launch:
                if recorder.current:
                    recorder.current.add(reports.Concealed(given.words[1:]))
                    launch = _watched_where_possible(recorder.current, launch, task)
                return program, launch
    return None


def _watched_where_possible(recording: Recording, launch: Launch, task: _Task | None) -> Launch:
    """Account for what a program does that its own events will not tell."""
    if launch.gap:
        recording.add(launch.gap)
    if not launch.has_python_driver or task is None:
        return launch
    task.has_python_driver = True
    unwatched = Gap("ran a PySpark driver that could not be watched", "program", "pyspark", (ANYWHERE, LOCAL_FILES))
    recording.add(reports.Connected(unwatched, frozenset({children.SPARK_DRIVER})))  # until the driver explains it
    environment = children.invited(recording, launch.environment) | {children.SPARK_DRIVER: "1"}
    return replace(launch, environment=environment)
