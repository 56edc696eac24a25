"""Data that is tagged `pii`, and that a run has lately put where it had not been."""

import functools
from collections.abc import Sequence

from contrail.answers.downstream import DownstreamWalk, Effect, Path
from contrail.answers.job_steps import JobSteps
from contrail.answers.nodes import DEFAULT_MAX_NODES, Nodes, is_xcom
from contrail.answers.questions import pii
from contrail.answers.questions.incidents.findings import Findings
from contrail.answers.questions.incidents.missing import schedule_of
from contrail.answers.questions.incidents.schedules import Cron, Interval
from contrail.answers.wording import clock_text, listed, place_text
from contrail.model.times import DAY
from contrail.store.read import access, labels
from contrail.store.read.graph import Graph
from contrail.store.read.incidents import Symptom, Write, symptom_key
from contrail.store.read.rows import JobRow

_NEW_FOR = 7 * DAY


class PersonalData:
    def __init__(self, found: Findings) -> None:
        self._found = found
        # As `pii` does, this follows data through other teams' DAGs.
        db = access.with_every_dag(found.db)
        nodes = Nodes(db)
        self._steps = JobSteps(Graph(db), nodes)
        self._steps_ever = JobSteps(Graph(db, with_retired=True), nodes)

    def check(self, job: JobRow, writes: Sequence[Write]) -> None:
        """`writes` are all those of one of the job's outputs."""
        found = self._found
        dataset = found.nodes.datasets[writes[0].dataset_id]
        own = sorted((each for each in writes if each.job_id == job.id), key=lambda each: -each.first_at)
        if not own or is_xcom(dataset):
            return
        is_open = symptom_key("personal_data", dataset.id) in found.known
        # Only a new mapping of columns can bring new data, which spares most runs the walk.
        changed_at = max({each.mapping_id: each.first_at for each in own}.values())
        if not is_open and (changed_at < found.at - _NEW_FOR or not self._is_change(job, changed_at)):
            return
        if any(each.mapping_id for each in own):
            found.suspect(job.id, changed_at + _NEW_FOR)

        arrivals = {}
        for path in self._places.get(dataset.id, {}).values():
            if path.job_id == job.id and path.effect.strength == pii.CERTAIN:
                at = self._first_arrival(path)
                if self._is_change(job, at) and (at >= found.at - _NEW_FOR or self._was_reported(dataset.id, at)):
                    arrivals[path.effect.column] = at
        if arrivals:
            since = min(arrivals.values())
            places = listed(sorted(place_text(dataset.name, column) for column in arrivals))
            evidence = f"Personal data reached {places} for the first time at {clock_text(since)}, through {job.name}."
            columns = tuple(sorted(filter(None, arrivals)))
            found.add(Symptom("personal_data", dataset.id, since, max(arrivals.values()), evidence, job.id, columns))

    @functools.cached_property
    def _places(self) -> dict[int, dict[str | None, Path]]:
        tagged = labels.datasets_tagged(self._steps.db, pii.PII)
        starts = [Path(label.subject_id, Effect(label.column, pii.CERTAIN, "tagged")) for label in tagged]
        return DownstreamWalk(self._steps, pii.effects, DEFAULT_MAX_NODES).follow(starts).datasets

    def _first_arrival(self, place: Path) -> int:
        """When any job, with any code, first may have put tagged data there."""
        assert place.dataset_id is not None
        column = (place.effect.column or "").casefold()
        times = []
        for step in self._steps_ever.reaching([place.dataset_id])[place.dataset_id]:
            for source in self._places.get(step.source_id, {}).values():
                clear = [effect for effect in pii.effects(source, step) if effect.strength >= pii.POSSIBLE]
                reached = [each.column for effect in clear for each in effect.by_column(step)]
                if step.is_finished and any(name is None or name.casefold() == column for name in reached):
                    times.append(step.first_at if step.has_run else 0)
        return min(times, default=0)

    def _is_change(self, job: JobRow, at: int) -> bool:
        """A job's first run in a young store shows what it has always done."""
        found = self._found
        if at == 0 or found.first_heard is None:
            return False
        if any(each.succeeded and each.ended < at for each in found.executions(job)):
            return True
        schedule = schedule_of(found, job)
        would_have_run_by = found.first_heard + DAY
        if isinstance(schedule, Cron | Interval):
            would_have_run_by = max(would_have_run_by, schedule.next_after(found.first_heard) + DAY)
        return at > would_have_run_by

    def _was_reported(self, dataset_id: int, at: int) -> bool:
        """Its incident stays open until the place is tagged, or the data no longer goes there."""
        known = self._found.known.get(symptom_key("personal_data", dataset_id))
        return known is not None and at >= known.since
