"""Surround the OpenLineage provider's listener: Contrail records between its START event and its last one."""

import functools
import logging
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

from airflow.listeners import hookimpl

from contrail.airflow import shared_decisions
from contrail.airflow.compat import provider, provider_patches, runtime, supervisor
from contrail.airflow.events import other_user, routes, scheduler_upkeep
from contrail.airflow.task import (
    declared,
    extraction,
    finishing,
    own_events,
    plain_start,
    task_run,
    transport,
    watching,
)
from contrail.airflow.task.containers import pods, running
from contrail.capture import probes
from contrail.capture.recorder import contained
from contrail.capture.run_lineage import RunLineage

log = logging.getLogger("contrail")

OPT_OUT_PARAMETER = "openlineage_disabled"

_EVENT_TYPES = {"success": "COMPLETE", "skipped": "COMPLETE", "failed": "FAIL", "up_for_retry": "FAIL"}

Around = Generator[None, Any, None]


@functools.cache
def activate() -> list["Listener"]:
    """Join the provider in this process. The result is empty where there is nothing to do."""
    if routes.provider_is_switched_off():
        return []
    if not provider.has_transport():
        if not routes.can_spool():
            log.warning(routes.NO_ROUTE.format(executor=routes.remote_executor()))
            return []
        provider_patches.switch_provider_on()
    if provider_patches.has("client"):
        provider_patches.replace_client(transport.make_client)
    else:
        provider_patches.configure_transport(f"{transport.__name__}.{transport.ContrailTransport.__name__}")
    provider_patches.replace_extraction(_extract)
    supervisor.attach()
    provider_patches.isolate_task_events()
    plain_start.attach()
    provider_patches.allow_muting(_activate_in_pool)
    probes.preload()
    if running.is_switched_on():
        pods.attach_to_triggers()
    with contained("reading the provider's settings"):
        provider.read_settings_ahead()
    return [Listener()]


def _extract(manager: Any, state: str) -> None:
    extraction.extract(manager, state)
    run = task_run.current
    with contained("reserving a task's last event"):
        if state != "running" and run.lineage and run.lineage.stated:
            own_events.reserve_datasets(run, run.lineage)


def _activate_in_pool() -> None:
    activate()


def has_opted_out(*owners: Any) -> bool:
    """The nearest of a task and its DAG that sets the parameter decides."""
    for owner in owners:
        parameters = getattr(owner, "params", None) or {}
        if OPT_OUT_PARAMETER in parameters:
            return str(parameters[OPT_OUT_PARAMETER]).lower() in ("true", "1")
    return False


@contextmanager
def _muting(subject: Any) -> Iterator[bool]:
    """Silence the provider where a task instance's or DAG run's parameters ask for that."""
    muted = False
    with contained("reading a task's parameters"):
        task = getattr(subject, "task", None)
        dag = getattr(task, "dag", None) or getattr(getattr(subject, "dag_run", subject), "dag", None)
        muted = has_opted_out(task, dag)
        stored = runtime.stored_task(subject) if task is None else None
        if stored is not None:
            # Where a state is set by hand, the provider has no task to apply its own switches to.
            muted = has_opted_out(stored, stored.dag) or not provider.task_policy(stored).emit
    token = provider_patches.muted.set(muted)
    try:
        yield muted
    finally:
        provider_patches.muted.reset(token)


def _around_the_end(task_instance: Any, state: str, error: object = None) -> Around:
    with _ending(task_instance, state, error), _muting(task_instance):
        yield


@contextmanager
def _ending(task_instance: Any, state: str, error: object = None) -> Iterator[None]:
    """The task's last event is to be sent inside. If it is not, a shorter one is sent afterwards."""
    run = task_run.current
    if run.task_instance is not None and run.task_instance.task_id != task_instance.task_id:
        yield  # the running task has set the state of another
        return
    run.is_skipped = state == "skipped"
    with contained("reserving a task's last event"):
        own_events.reserve_end(run, _EVENT_TYPES[state])
    with contained("ending a task's recording"):
        watching.stop(task_instance, error)
    with contained("reserving a task's last event"):
        own_events.reserve_datasets(run, RunLineage(run.observation))
    with contained("naming a task's inlets and outlets"):
        if run.observation:
            declared.ask_ahead(run, run.observation.declared)
    with contained("reading the provider's settings"):
        own_events.start_clock(run)
    yield
    with contained("sending a task's last event"):
        own_events.send_reserved_end(run)
    with contained("ending a task's recording"):
        watching.close_run()


def _end_unannounced() -> None:
    """The task is over, and Airflow may not have told its listeners: it paused, or it was skipped or stopped."""
    run = task_run.current
    state = getattr(run.task_instance, "state", None)
    state = getattr(state, "value", str(state))
    if state in _EVENT_TYPES and run.policy.emit:
        with _ending(run.task_instance, state), contained("sending a task's last event"):
            own_events.send_end(run, _EVENT_TYPES[state])
        return
    _send_progress()
    with contained("ending a task's recording"):
        watching.close_run()


def _send_progress() -> None:
    run = task_run.current
    if not run.is_recording:
        return
    with contained("ending a task's recording"):
        watching.stop(run.task_instance)
        seen = run.observation
        if seen and (seen.inputs or seen.outputs or seen.declared):
            own_events.send_progress(run)


def _tell_readers() -> None:
    """The next task may end before this one's listeners are called, and must know by then what to withhold."""
    run = task_run.current
    with contained("telling later tasks what to withhold"):
        seen = watching.seen_before_callbacks()
        if seen and seen.outputs:
            finishing.leave_word(run, seen)


def _around_a_dag_run(dag_run: Any) -> Around:
    with _muting(dag_run):
        yield


class Listener:
    """No hook may raise: an exception here would keep the provider from sending its event."""

    @hookimpl
    def on_starting(self, component: Any) -> None:
        with contained("starting"):
            if runtime.runs_a_task(component):
                watching.prepare()  # before the DAG file is imported, and with it the libraries
                supervisor.before_pausing(_send_progress)
                supervisor.before_succeeding(_tell_readers)
                runtime.before_switching_user(other_user.prepare_for)
                watching.watch_dag_import()
            elif runtime.is_starting_the_scheduler():
                scheduler_upkeep.start()
                shared_decisions.prepare_for_teams()

    @hookimpl
    def before_stopping(self, component: Any) -> None:
        if runtime.runs_a_task(component):
            _end_unannounced()

    @hookimpl(hookwrapper=True)
    def on_task_instance_running(self, task_instance: Any) -> Around:
        if task_run.current.task_instance is not None:  # Airflow 2's `dags test` does not stop between tasks
            _end_unannounced()
        with _muting(task_instance) as muted:
            with contained("starting a task's recording"):
                watching.open_run(task_instance, muted=muted)
            yield
        with contained("preparing for a task's death"):
            own_events.note_start(task_run.current)
        with contained("starting a task's recording"):
            watching.start()

    @hookimpl(hookwrapper=True)
    def on_task_instance_success(self, task_instance: Any) -> Around:
        yield from _around_the_end(task_instance, "success")

    @hookimpl(hookwrapper=True)
    def on_task_instance_failed(self, task_instance: Any, error: Any) -> Around:
        yield from _around_the_end(task_instance, "failed", error)

    @hookimpl(hookwrapper=True, optionalhook=True)
    def on_task_instance_skipped(self, task_instance: Any) -> Around:
        if provider.hears_of_skips():
            yield from _around_the_end(task_instance, "skipped")
        else:
            yield

    @hookimpl(hookwrapper=True, optionalhook=True)
    def on_dag_run_running(self, dag_run: Any) -> Around:
        yield from _around_a_dag_run(dag_run)

    @hookimpl(hookwrapper=True, optionalhook=True)
    def on_dag_run_success(self, dag_run: Any) -> Around:
        yield from _around_a_dag_run(dag_run)

    @hookimpl(hookwrapper=True, optionalhook=True)
    def on_dag_run_failed(self, dag_run: Any) -> Around:
        yield from _around_a_dag_run(dag_run)
