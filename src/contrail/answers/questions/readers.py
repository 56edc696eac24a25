"""Who would be hurt if a dataset or a column went away, given what a proposed change does to the jobs that read it."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from msgspec import Struct
from msgspec.structs import replace

from contrail.answers.downstream import DownstreamWalk, Effect, Path, path_json
from contrail.answers.gap_crossings import GapCrossings
from contrail.answers.gaps import UNWATCHED, BlindTask, GapFinder
from contrail.answers.job_steps import JobStep, JobSteps
from contrail.answers.nodes import DEFAULT_MAX_NODES, Nodes
from contrail.answers.questions.impact import BY_NAME, CERTAIN, CERTAINTY, POSSIBLE, doubted, effects
from contrail.answers.replies import Certainty, Gaps, Job, Owned, Step, is_consumer
from contrail.answers.wording import TO_COUNTERPART
from contrail.store.database.db import Db
from contrail.store.read import definitions, find
from contrail.store.read.graph import Graph
from contrail.store.read.rows import JobRow, public_id

ClaimedUse = Literal["reads", "stopped", "removed", "never", "passed on", "unsure"]


class Claim(Struct):
    """What the proposed SQL of one task says of the dataset or column."""

    use: ClaimedUse
    """With "passed on" the column stays, and only what this task made of it is lost.

    "unsure" changes nothing, and only asks whether the task is known.
    """
    dag_id: str | None = None
    task_id: str | None = None
    outputs: list[str] = []
    """Dataset ids, by which the task's job is known where its own ids are not."""

    def is_about(self, job: JobRow, step: JobStep) -> bool:
        is_named = self.task_id is not None and job.name.endswith(f".{self.task_id}")
        if self.dag_id and self.task_id:
            return is_named and job.name.startswith(f"{self.dag_id}.")
        writes_alike = step.target_id is not None and public_id(step.target_id) in self.outputs
        return writes_alike and (is_named or self.task_id is None)


class Reader(Job, Owned):
    """With `by_name`, it is possible and not certain only because columns on its path were matched by name."""

    certainty: Certainty
    by_name: bool
    path: list[Step]


class Reached(TypedDict):
    """A dataset or column further downstream."""

    name: str
    column: str | None
    certainty: Certainty


class ReadersReply(Gaps):
    readers: list[Reader]
    reached: list[Reached]
    recognised: list[int]
    truncated: bool
    limited: bool


def readers(db: Db, *, name: str, column: str | None = None, claims: list[Claim] | None = None) -> ReadersReply:
    """The jobs and consumers that depend on a dataset or column. `recognised` has the claims that fit a known job."""
    root = find.dataset(db, name)
    nodes = Nodes(db)
    steps = JobSteps(Graph(db), nodes)
    rule = _WithClaims(claims or (), steps, root.id, by_column=column is not None)
    gaps = GapCrossings(GapFinder(db), nodes, rule.clears)
    start = Path(root.id, Effect(column, CERTAIN, "changed"))
    walk = DownstreamWalk(steps, rule, DEFAULT_MAX_NODES, doubted, gaps).follow([start])
    owners = nodes.load(datasets=walk.datasets).owners_of_jobs(walk.jobs)
    found: list[Reader] = []
    for key, path in walk.jobs.items():
        if rule.is_passed_on and path.before and _is_before_any_job(path.before):
            continue  # this is the task that changes, and only what lies beyond it is hurt
        if definitions.is_part_of_a_table(nodes.jobs[key]):
            continue
        found.append(
            {
                **nodes.job(key),
                "certainty": CERTAINTY[path.effect.strength],
                "by_name": path.effect.strength == BY_NAME,
                "owners": owners[key],
                "path": path_json(path, nodes),
            }
        )
    reached: list[Reached] = [
        {"name": nodes.datasets[key].name, "column": column, "certainty": CERTAINTY[path.effect.strength]}
        for key, paths in walk.datasets.items()
        for column, path in paths.items()
        if key in nodes.datasets and not _is_before_any_job(path)
    ]
    return {
        "readers": found,
        "reached": reached,
        **gaps.reply(),
        "recognised": sorted(rule.recognised),
        "truncated": walk.truncated,
        "limited": db.dags is not None,
    }


def _is_before_any_job(path: Path) -> bool:
    """It ends in the dataset itself, or in one that may be the same file."""
    return path.length == 0 or (path.length == 1 and path.effect.how in TO_COUNTERPART)


class _WithClaims:
    """The rule of `impact`, where claims overrule what is known of the jobs that read the dataset itself."""

    def __init__(self, claims: Sequence[Claim], steps: JobSteps, root_id: int, *, by_column: bool) -> None:
        self._claims = claims
        self._steps = steps
        self._nodes = steps.nodes
        self._root_id = root_id
        self._by_column = by_column
        self.is_passed_on = any(claim.use == "passed on" for claim in claims)
        self.recognised: set[int] = set()

    def __call__(self, path: Path, step: JobStep) -> list[Effect]:
        job = self._nodes.jobs[step.job_id]
        # A claim is about the dataset itself, and clears no doubt about a counterpart.
        is_first_step = _is_before_any_job(path) if self.is_passed_on else path.length == 0
        uses = self._claimed_uses(job, step) if is_first_step else set()
        found = list(effects(path, step, by_column=self._by_column))
        if self.is_passed_on and is_first_step:
            return [effect for effect in found if uses and (effect.column or effect.strength == POSSIBLE)]
        if "reads" in uses and not any(effect.strength == CERTAIN for effect in found):
            return [Effect(None, CERTAIN, "read")]
        if "reads" in uses or not uses:
            # A consumer that names no columns is taken at its word: it reads the dataset.
            if is_consumer(job) and step.target_id is None:
                return [replace(effect, strength=path.effect.strength) for effect in found]
            return found
        if uses & {"stopped", "removed"}:
            return []
        # The SQL says that it never did, which clears a doubt but not what was seen.
        return [effect for effect in found if effect.strength != POSSIBLE]

    def clears(self, dataset_id: int, task: BlindTask) -> bool:
        """Whether the claims rule out that a blind task is hurt. Its SQL tells all only if it has no other gap."""
        if dataset_id != self._root_id:
            return False
        uses = set()
        for step in self._steps.leaving([dataset_id])[dataset_id]:
            if step.job_id == task.job_id:
                uses |= self._claimed_uses(self._nodes.jobs[step.job_id], step)
        if self.is_passed_on:
            return not uses or UNWATCHED in task.gaps
        if not uses or "reads" in uses:
            return False
        return uses == {"removed"} or UNWATCHED in task.gaps

    def _claimed_uses(self, job: JobRow, step: JobStep) -> set[ClaimedUse]:
        positions = [at for at, claim in enumerate(self._claims) if claim.is_about(job, step)]
        self.recognised.update(positions)
        return {self._claims[at].use for at in positions} - {"unsure"}
