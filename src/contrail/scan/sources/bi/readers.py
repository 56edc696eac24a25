"""Dashboards and charts as facts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from contrail.model.facets import ONLY_ROWS, OTHER_COLUMNS
from contrail.model.gaps import Gap
from contrail.model.lineage import DatasetId
from contrail.scan.facts import Fact, LookedFor, Note, Problem, Reader
from contrail.scan.scanning import Context
from contrail.scan.sources.bi.connections import Stated
from contrail.scan.sources.bi.placing import Places, label_of, some_of
from contrail.scan.sources.bi.uses import EVERY_COLUMN, Need, Unfollowed, UnreadError, Use, tables_in

_LONGEST_TITLE = 200
_MOST_PROBLEMS = 20


class Item(NamedTuple):
    """A dashboard, or anything else in the tool that reads."""

    type: str
    key: str | int
    """Its id in the tool."""
    title: str | None
    read: Callable[[], Use]
    url: str | None = None
    owners: Sequence[str] = ()
    description: str | None = None


def facts(
    context: Context, namespace: str, items: Sequence[Item], stated: Stated, looked_for: str, problems: Sequence[str]
) -> Iterator[Fact]:
    """Of items with one title, the first keeps it as its name. `problems` are those that the source has met so far."""
    problems = list(problems)
    names = _names(items)
    uses: dict[int, Use] = {}
    for number, item in enumerate(context.track(items, "Reading dashboards")):
        try:
            uses[number] = item.read()
        except UnreadError as error:
            problems.append(f"{names[number]} could not be read: {error}.")
        except RecursionError:
            problems.append(f"{names[number]} could not be read: it is nested too deeply.")

    places = Places(context.backend, tables_in(uses.values()))
    unfollowed: dict[str, set[str]] = defaultdict(set)
    for number, use in uses.items():
        yield _reader(namespace, names[number], items[number], use, places)
        for each in use:
            if not isinstance(each, Need):
                unfollowed[each.reason].add(names[number])
    yield from places.notes()
    yield from (Note(f"A gap in {some_of(found)}: it {reason}.") for reason, found in sorted(unfollowed.items()))
    yield from (Note(f"Nothing that was read uses the connection {name}.") for name in stated.unmet())

    yield from map(Problem, problems[:_MOST_PROBLEMS])
    if len(problems) > _MOST_PROBLEMS:
        yield Problem(f"{len(problems) - _MOST_PROBLEMS:,} more could not be read.")
    if not problems:
        yield LookedFor(looked_for)


def _names(items: Iterable[Item]) -> list[str]:
    names: dict[str, str] = {}
    for item in items:
        name = " ".join((item.title or "").replace("\0", "").split())[:_LONGEST_TITLE]
        while not name or name.casefold() in names:
            name = f"{name} ({item.type.lower()} {item.key})".strip()
        names[name.casefold()] = name
    return list(names.values())


def _reader(namespace: str, name: str, item: Item, use: Use, places: Places) -> Reader:
    reads: dict[DatasetId, set[str]] = defaultdict(set)
    gaps = {each for each in use if isinstance(each, Gap)}
    gaps.update(places.gap(each.reason, each.connection) for each in use if isinstance(each, Unfollowed))
    for table in tables_in([use]):
        place = places.of[table]
        if place.dataset:
            reads[place.dataset].add(ONLY_ROWS)
        if place.doubt:
            gaps.add(places.gap(f"reads {label_of(table)}, and {place.doubt}", table.connection, place.scope))
    for need in use:
        if isinstance(need, Need):
            for dataset, column in _columns(need, places):
                reads[dataset].add(column)
    return Reader(
        namespace,
        name,
        {dataset: columns - {ONLY_ROWS} or columns for dataset, columns in reads.items()},
        type=item.type,
        url=item.url,
        gaps=list(gaps),
        owners=item.owners,
        description=item.description,
    )


def _columns(need: Need, places: Places) -> Iterator[tuple[DatasetId, str]]:
    """A name that may be in several tables counts for each, unless the store knows which has it."""
    found = [places.of[table] for table in need.tables]
    spellings = [place.spelling(need.column) for place in found]
    for place, spelling in zip(found, spellings, strict=True):
        if place.dataset is None:
            continue
        if need.column == EVERY_COLUMN:
            yield from ((place.dataset, column) for column in (*place.columns.values(), OTHER_COLUMNS))
        elif spelling:
            yield place.dataset, spelling
        elif not place.has_all_columns or not (need.is_optional or any(spellings)):
            yield place.dataset, need.column
            if place.dataset.name.lower().rpartition(".")[2] == need.column.lower():
                yield place.dataset, OTHER_COLUMNS  # it may be the whole row, as in `to_json(orders)`
