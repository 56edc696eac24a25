"""What lies within some steps of a job or a dataset, in every direction. The database walks it in one statement."""

from collections import defaultdict
from dataclasses import dataclass, field

from contrail.server.marquez.plain_sql import Query
from contrail.store.database.db import Db
from contrail.store.derive.shapes import READ, WRITE

Link = tuple[int, str, int]
"""A job, its role and a dataset."""

# The edges are those of `graph.Graph`.
_HAS_RUNS = "(SELECT runs > 0 FROM contrail_shapes WHERE id = link.shape_id)"
_IS_SHOWN = {
    "job_id": "(SELECT NOT hidden AND NOT removed FROM contrail_jobs WHERE id = job_id)",
    "dataset_id": "(SELECT NOT hidden FROM contrail_datasets WHERE id = dataset_id)",
}


def _listed(column: str, ids: str) -> str:
    """Those that are shown, as one list, or NULL for none."""
    shown = f"SELECT {column} FROM ({ids}) AS found WHERE {_IS_SHOWN[column]} ORDER BY {column} LIMIT :most + 1"
    return f"(SELECT CASE WHEN count(*) > 0 THEN {{list_of}}({column}) END FROM ({shown}) AS shown)"


def _across(near: str, ids: str) -> str:
    links = f"contrail_links AS link ON (link.{near} = value AND NOT link.retired)"
    return f"{{each}}({ids}) AS {{items}} CROSS JOIN {links} WHERE {_HAS_RUNS}"


def _next_level(near: str, far: str) -> str:
    # Links count in both directions, so a level's neighbours are either new or in the level before it.
    known = "SELECT value FROM {each}(walk.previous) AS {items}"
    return _listed(far, f"SELECT link.{far} FROM {_across(near, 'walk.ids')} EXCEPT {known}")


def _users(role: str) -> str:
    return _listed("job_id", f"SELECT DISTINCT job_id FROM {_across('dataset_id', '{keys}')} AND role = '{role}'")


def _walk(first_jobs: str) -> Query:
    """A row of `walk` is a whole level: jobs at the even steps, and datasets at the odd ones."""
    return Query(f"""
        WITH RECURSIVE walk (step, ids, previous, passed) AS (
            SELECT 0, {first_jobs}, {{no_list}}, 0
            UNION ALL
            SELECT
                step + 1,
                CASE step % 2 WHEN 0 THEN {_next_level("job_id", "dataset_id")}
                ELSE {_next_level("dataset_id", "job_id")} END,
                ids,
                passed + {{length}}(ids)
            FROM walk WHERE step / 2 < :depth AND passed + {{length}}(ids) <= :most
        )
        SELECT DISTINCT step, job_id, role, dataset_id FROM walk CROSS JOIN {_across("job_id", "walk.ids")}
        AND step % 2 = 0 AND {_IS_SHOWN["dataset_id"]}
    """)


_FROM_JOB = _walk(_listed("job_id", "SELECT value AS job_id FROM {each}({keys}) AS {items}"))
_FROM_DATASET = _walk(f"coalesce({_users(WRITE)}, {_users(READ)})")


@dataclass
class Surroundings:
    """Every job that was reached has all its inputs and outputs, unless there was no room for them."""

    jobs: set[int] = field(default_factory=set)
    datasets: set[int] = field(default_factory=set)
    links: list[Link] = field(default_factory=list)
    truncated: bool = False


def of_job(db: Db, job_id: int, depth: int, max_nodes: int) -> Surroundings:
    """`depth` counts jobs. Where there are more than `max_nodes`, the nearest are kept."""
    return _fill(Surroundings(jobs={job_id}), _FROM_JOB.rows(db, [job_id], depth=depth, most=max_nodes), max_nodes)


def of_dataset(db: Db, dataset_id: int, depth: int, max_nodes: int) -> Surroundings:
    """The walk starts at the dataset's writers, or at its readers if it has none."""
    rows = _FROM_DATASET.rows(db, [dataset_id], depth=depth, most=max_nodes)
    return _fill(Surroundings(datasets={dataset_id}), rows, max_nodes)


def _fill(found: Surroundings, rows: list[tuple[int, int, str, int]], max_nodes: int) -> Surroundings:
    def admit(known: set[int], reached: set[int]) -> None:
        new, room = sorted(reached - known), max_nodes - len(found.jobs) - len(found.datasets)
        found.truncated |= len(new) > room
        known.update(new[:room])

    levels: dict[int, list[Link]] = defaultdict(list)
    for step, job, role, dataset in rows:
        levels[step].append((job, role, dataset))
    for _, links in sorted(levels.items()):
        admit(found.jobs, {job for job, _, _ in links})
        admit(found.datasets, {dataset for job, _, dataset in links if job in found.jobs})
        found.links += [link for link in links if link[0] in found.jobs and link[2] in found.datasets]
    return found
