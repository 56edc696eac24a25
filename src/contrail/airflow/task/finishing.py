"""Make an event ready to leave the process: add the task's lineage to it, and scrub it."""

from dataclasses import replace

from contrail.airflow.compat import provider_patches
from contrail.airflow.task import concealed, extraction
from contrail.airflow.task.task_run import TaskRun
from contrail.capture.observation import Observation
from contrail.capture.observed_facets import observation_facet
from contrail.capture.recorder import contained
from contrail.capture.run_lineage import RunLineage
from contrail.delivery import scrub
from contrail.model import facets
from contrail.model.facets import Json
from contrail.model.gaps import Gap


def finish(event: Json, run: TaskRun) -> Json:
    """The event as it is sent. If it cannot be scrubbed, only its bare facts are."""
    with contained("scrubbing an event"):
        scrubber = concealed.scrubber(run)
        if run.owns(event):
            return scrubber.event(_with_lineage(event, run, scrubber), has_data=bool(run.early_pulls))
        if _is_a_querys_job(event, run):
            event = event | {"inputs": [], "outputs": []}  # the task's own run has its edges
        return scrubber.event(event)
    bare = event | {
        "run": {"runId": event["run"]["runId"]},
        "job": {"namespace": event["job"]["namespace"], "name": event["job"]["name"]},
        "inputs": [],
        "outputs": [],
    }
    return unobserved(bare, "Contrail failed to scrub the event")


def with_names(event: Json, run: TaskRun, lineage: RunLineage, reason: str) -> Json:
    """An event that is scrubbed already, with only the names of the task's datasets added. That is quick."""
    named = _scrubbed_names(run, lineage, reason)
    run_facets = event["run"].get("facets", {}) | named["run"]["facets"]
    return event | named | {"run": event["run"] | {"facets": run_facets}, "job": event["job"]}


def with_announced_outputs(event: Json, run: TaskRun) -> Json:
    """Both are scrubbed already."""
    outputs = event.get("outputs") or []
    named = {(output["namespace"], output["name"]) for output in outputs}
    others = [output for output in run.announced_outputs if (output["namespace"], output["name"]) not in named]
    return event | {"outputs": [*outputs, *others]}


def leave_word(run: TaskRun, seen: Observation) -> None:
    """Scrubbing the names of a run's outputs notes them for their readers."""
    _scrubbed_names(replace(run, observation=seen, is_recording=False), RunLineage(seen), "has not ended")


def _scrubbed_names(run: TaskRun, lineage: RunLineage, reason: str) -> Json:
    event = lineage.add_names_to({"run": {}, "job": {"name": run.job_name}}, reason)
    return concealed.scrubber(run).event(event, has_data=bool(run.early_pulls), own_reason=reason)


def unobserved(event: Json, reason: str) -> Json:
    run_facets = event["run"].get("facets", {}) | {facets.OBSERVATION: observation_facet([Gap(reason)], saw_data=False)}
    return event | {"run": event["run"] | {"facets": run_facets}}


def _with_lineage(event: Json, run: TaskRun, scrubber: scrub.Scrubber) -> Json:
    lineage, run.lineage = run.lineage, None
    if lineage is None and not run.is_recording and not provider_patches.has("extraction"):
        lineage = extraction.from_providers_event(event, run)
    if lineage is None:
        return event
    with contained("adding lineage to an event"):
        return lineage.add_to(event, scrubber.sql)
    return unobserved(event, "Contrail failed to write down what it saw")


def _is_a_querys_job(event: Json, run: TaskRun) -> bool:
    if run.job_name is None or run.is_recording:
        return False
    return bool(event.get("job", {}).get("name", "").startswith(f"{run.job_name}.query"))
