"""Who would be hurt if a dataset or a column went away, given what a proposed change does to the jobs that read it."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from contrail.answers.downstream import Move, Spread, Trail, path_json
from contrail.answers.job_steps import Hop, Hops
from contrail.answers.nodes import DEFAULT_MAX_NODES, Nodes, is_consumer
from contrail.answers.questions.impact import CERTAIN, POSSIBLE, moves
from contrail.model.facets import Json
from contrail.store.database import ids
from contrail.store.database.db import Db, Row
from contrail.store.read import find
from contrail.store.read.graph import Graph


class Claim(Struct):
    """What the proposed SQL of one task says of the dataset or column."""

    use: Literal["reads", "stopped", "never", "passed on"]
    """With "passed on" the column stays, and only what this task made of it is lost."""
    dag_id: str | None = None
    task_id: str | None = None
    outputs: list[str] = []
    """Dataset ids, by which the task's job is known where its own ids are not."""

    def is_about(self, job: Row, hop: Hop) -> bool:
        is_named = self.task_id is not None and job.name.endswith(f".{self.task_id}")
        if self.dag_id and self.task_id:
            return is_named and job.name.startswith(f"{self.dag_id}.")
        writes_alike = hop.target_id is not None and ids.public(hop.target_id) in self.outputs
        return writes_alike and (is_named or self.task_id is None)


def readers(db: Db, *, name: str, column: str | None = None, claims: list[Claim] | None = None) -> Json:
    """The jobs and consumers that depend on a dataset or column. `recognised` has the claims that fit a known job."""
    root, nodes = find.dataset(db, name), Nodes(db)
    start = Trail(root.id, Move(column, CERTAIN, "changed"))
    recognised: set[int] = set()
    is_passed_on = any(claim.use == "passed on" for claim in claims or ())

    def rule(trail: Trail, hop: Hop) -> Iterator[Move]:
        job = nodes.jobs[hop.job_id]
        fitting = {
            at: claim.use for at, claim in enumerate(claims or ()) if trail is start and claim.is_about(job, hop)
        }
        recognised.update(fitting)
        uses = set(fitting.values())
        found = list(moves(trail, hop, by_column=column is not None))
        if is_passed_on and trail is start:
            yield from (move for move in found if uses and (move.column or move.strength == POSSIBLE))
        elif "reads" in uses and not any(move.strength == CERTAIN for move in found):
            yield Move(None, CERTAIN, "read")
        elif "reads" in uses or not uses:
            # A consumer that names no columns is taken at its word: it reads the dataset.
            is_whole = is_consumer(job) and hop.target_id is None
            yield from (move._replace(strength=trail.move.strength) if is_whole else move for move in found)
        elif "stopped" not in uses:
            yield from (move for move in found if move.strength != POSSIBLE)

    spread = Spread(Hops(Graph(db), nodes), rule, DEFAULT_MAX_NODES).follow([start])
    owners = nodes.load(datasets=spread.places).owners_of_jobs(spread.jobs)
    jobs = [
        nodes.job(key)
        | {
            "certainty": "certain" if trail.move.strength == CERTAIN else "possible",
            "owners": owners[key],
            "path": path_json(trail, nodes),
        }
        for key, trail in spread.jobs.items()
        if not (is_passed_on and trail.length == 1)
    ]
    return {
        "readers": jobs,
        "recognised": sorted(recognised),
        "truncated": spread.truncated,
        "limited": db.dags is not None,
    }
