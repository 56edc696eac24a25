"""What the tasks that a branch removes have written. The store knows that also where their code has no SQL."""

import ast
from collections.abc import Iterator

from contrail.answers.questions.lineage import lineage
from contrail.answers.questions.readers import Claim
from contrail.answers.replies import Dataset
from contrail.check.changes import Change, writers_of
from contrail.check.names import KnownTables, counterpart
from contrail.check.revision import Revision
from contrail.client.typed import Asked, ask
from contrail.code.places import Place, place_of
from contrail.code.tasks import Task
from contrail.code.unknowns import has_unknown
from contrail.model import systems
from contrail.store.read.find import AmbiguousNameError, NotFoundError


class RemovedTasks:
    def __init__(self, base: Revision, head: Revision) -> None:
        self._head = head
        before = base.tasks()
        after = head.tasks()
        old_names = set(map(_job_name, before))
        added = [task for task in after if _job_name(task) is None or _job_name(task) not in old_names]
        # A task that does the same under another name is not removed.
        kept_work = set(map(_work_of, added))
        kept_names = set(map(_job_name, after))
        self._removed = {
            name: task
            for task in before
            if (name := _job_name(task)) and name not in kept_names and _work_of(task) not in kept_work
            if not task.is_empty and task.module.path not in head.unreadable
        }
        self._may_be_replaced = bool(kept_work - set(map(_work_of, before)))
        self._with_sql = {unit.work.task for unit in base.units}
        self._jobs = set(self._removed)
        """With the jobs that they start, once the store has been asked."""
        self.gaps: list[tuple[Place, str]] = []

    def __bool__(self) -> bool:
        return bool(self._removed)

    def is_surely_gone(self, job_name: str | None) -> bool:
        """Not where the branch adds a task that may do its work under another name."""
        return job_name in self._jobs and not self._may_be_replaced

    def claims(self) -> list[Claim]:
        tasks = (task for name, task in self._removed.items() if self.is_surely_gone(name))
        return [Claim("removed", task.dag["dag_id"], task.task_id) for task in tasks]

    def changes(self, store: Asked, known: KnownTables, found: list[Change]) -> Iterator[Change]:
        """Those that the SQL has not told already, in `found`."""
        told = {*writers_of(self._head.units), *(change.table for change in found if not change.column)}
        outputs: dict[str, tuple[Dataset, Place]] = {}
        for name, task in self._removed.items():
            place = place_of(task.module, task.node)
            try:
                answer = ask(store, lineage, name=name, job=True, down=True, depth=1)
            except (NotFoundError, AmbiguousNameError):
                if task not in self._with_sql:
                    self.gaps.append((place, f"the task {name} is removed, and the store cannot tell what it writes"))
                continue
            own = {job["id"]: job["name"] for job in answer["jobs"] if job["depth"] == 0}
            self._jobs.update(own.values())
            written = {edge["target"] for edge in answer["edges"] if edge["source"] in own}
            outputs |= {each["id"]: (each, place) for each in answer["datasets"] if each["id"] in written}
            if any(gap["task"] == name for gap in answer["gaps"]) and task not in self._with_sql:
                self.gaps.append((place, f"the task {name} is removed, and its gaps may hide what it writes"))

        for dataset, place in outputs.values():
            key = _key_of(dataset)
            if dataset["namespace"].startswith("xcom://") or counterpart(key, told):
                continue
            writers = {name for each in known.datasets(key) if each["id"] == dataset["id"] for name in each["writers"]}
            if writers <= self._jobs:
                yield Change(key, None, "no longer written", place, is_certain=not self._may_be_replaced)


def _job_name(task: Task) -> str | None:
    ids = [task.dag.get("dag_id"), task.task_id]
    if all(isinstance(each, str) and each and not has_unknown(each) for each in ids):
        return f"{ids[0]}.{ids[1]}"
    return None


def _work_of(task: Task) -> str:
    """What a task does, whatever it is called."""
    arguments = {key: value for key, value in task.arguments.items() if key not in ("task_id", "python_callable")}
    body = task.function.node.body if task.function and hasattr(task.function.node, "body") else []
    return repr([sorted(task.kinds), arguments, [ast.dump(each) for each in body]])


def _key_of(dataset: Dataset) -> str:
    is_table = systems.of_scheme(dataset["namespace"].partition(":")[0]).kind == "database"
    return dataset["name"].lower() if is_table and "/" not in dataset["name"] else dataset["uri"]
