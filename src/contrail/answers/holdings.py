"""What an owner has: the datasets and jobs that name them, and those that take their owner from these."""

from collections.abc import Collection

from contrail.answers.nodes import Nodes
from contrail.store.read import jobs, labels
from contrail.store.read.graph import WRITE, Graph


class Holdings:
    """The labels lead to the candidates, and `Nodes` judges each, so that the result agrees with every other answer."""

    def __init__(self, nodes: Nodes, owners: Collection[str], most: int | None = None) -> None:
        """With `most`, no step looks at more candidates than that, and `truncated` tells."""
        self._nodes = nodes
        self._owners = {owner.casefold() for owner in owners}
        self._most = most
        self.truncated = False

    def jobs(self) -> dict[int, str]:
        """By id, each with the owner that fits."""
        named = self._noted(labels.jobs_naming_owner(self._nodes.db, self._owners, self._most))
        children = self._noted(jobs.children_of(self._nodes.db, named, self._most))
        visible = self._nodes.load(jobs=[*named, *children]).jobs
        return self._confirmed(self._nodes.owners_of_jobs([key for key in (*named, *children) if key in visible]))

    def datasets(self) -> dict[int, str]:
        named = self._noted(labels.datasets_naming_owner(self._nodes.db, self._owners, self._most))
        writes = Graph(self._nodes.db).of_jobs(WRITE, self.jobs(), self._most)
        written = self._noted([edge.dataset_id for edge in writes])
        return self._confirmed(self._nodes.owners_of_datasets({*named, *written}))

    def _noted(self, candidates: list[int]) -> list[int]:
        self.truncated |= len(candidates) == self._most
        return candidates

    def _confirmed(self, owners: dict[int, list[str]]) -> dict[int, str]:
        return {key: name for key, names in owners.items() for name in names if name.casefold() in self._owners}
