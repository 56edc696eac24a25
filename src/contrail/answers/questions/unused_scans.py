"""What scans add to `unused`: which readers were looked for, and the tables that nothing has touched."""

from typing import TypedDict

from contrail.answers.nodes import Nodes
from contrail.answers.questions.unused_gaps import Judged, UnseenUse
from contrail.answers.replies import Dataset, Owned
from contrail.model.lineage import DatasetId
from contrail.model.times import DAY, format_time, parse_time
from contrail.store.database.db import Db
from contrail.store.read import scans, untouched

_MOST_VIEWS = 10
_LONGEST_PAUSE = 2 * DAY
"""A history that was read longer before the period's end says too little about it."""
_NOT_SEEN = "Readers that send no lineage, such as BI tools and people, are not seen: declare them in the catalog file."
_OTHERS_NOT_SEEN = (
    "Any other reader that sends no lineage is not seen: scan its tool, or declare it in the catalog file."
)


class SearchedReaders(TypedDict):
    """`at` is the time of the scan that looked for them, and `since` the beginning of a query history."""

    readers: str
    at: str | None
    since: str | None


class UntouchedDataset(Dataset, Owned, Judged):
    """It is `certain` only if a whole query history covers the period. `views` are up to ten that are made of it."""

    type: str | None
    views: list[str]
    has_history: bool


class Scans:
    def __init__(self, db: Db, since: int, until: int) -> None:
        self._db = db
        self._since = since
        self._searches = scans.searches(db)
        self._covering: set[int] = set()
        """The ids of the origins whose history has every use in the period."""
        for search in self._searches:
            history = search.looked_for
            is_recent = search.at >= until - _LONGEST_PAUSE
            if history.is_whole and history.since and parse_time(history.since) <= since and is_recent:
                self._covering.add(search.origin_id)

    def maybe_used(self) -> set[DatasetId]:
        """The tables that a statement in a query history may have meant."""
        histories = (search.looked_for for search in self._searches)
        return {DatasetId(each.namespace or "", name) for each in histories for name in each.maybe_used}

    def looked_for(self) -> list[SearchedReaders]:
        found: list[SearchedReaders] = [
            {"readers": "the tasks and jobs that send lineage", "at": None, "since": None},
            {"readers": "the consumers in the catalog file", "at": None, "since": None},
        ]
        for search in self._searches:
            since = search.looked_for.since
            begins = format_time(parse_time(since)) if since else None
            found.append({"readers": search.looked_for.readers, "at": format_time(search.at), "since": begins})
        return found

    def notes(self) -> list[str]:
        return [_OTHERS_NOT_SEEN if self._searches else _NOT_SEEN]

    def untouched(self, nodes: Nodes, unseen: UnseenUse, most: int) -> tuple[list[UntouchedDataset], int]:
        """The first ones, and how many there are."""
        found = untouched.since(self._db, self._since)
        keys = list(found)[:most]
        rows = nodes.load(datasets=[*keys, *(view for key in keys for view in found[key].views)]).datasets
        owners = nodes.owners_of_datasets(keys)
        blind = unseen.readers(keys)
        listed: list[UntouchedDataset] = []
        for key in keys:
            has_history = not self._covering.isdisjoint(found[key].origin_ids)
            judged = unseen.judged(blind[key], rows[key])
            if not has_history:
                judged["certainty"] = "possible"
            views = sorted(rows[view].name for view in found[key].views if view in rows)
            listed.append(
                {
                    **nodes.dataset(key),
                    **judged,
                    "type": rows[key].type,
                    "views": views[:_MOST_VIEWS],
                    "has_history": has_history,
                    "owners": owners[key],
                }
            )
        return listed, len(found)
