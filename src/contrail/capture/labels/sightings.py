"""Where a recording met labels: what they came with, where they went, and which were made from cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from contrail.capture.labels import headers
from contrail.capture.reports import Heading
from contrail.model.lineage import Column, DatasetId
from contrail.privacy.words import words_of

MAX_LABELS = 60_000
MAX_HEADINGS = 2_000
MAX_PLACES = 2_000
MAX_WORDS = 30

Places = set[DatasetId | None]
"""None stands for a buffer."""


@dataclass
class Sightings:
    read: dict[Heading, Places] = field(default_factory=dict)
    written: dict[Heading, Places] = field(default_factory=dict)
    record_keys: set[Heading] = field(default_factory=set)
    literals: set[str] = field(default_factory=set)
    """The labels that a view made of its own literals."""
    in_values: dict[DatasetId, Sequence[str]] = field(default_factory=dict)
    """The labels in the XComs that the run pushed and that are no frames."""
    from_sql: set[str] = field(default_factory=set)
    """Labels of the frames that queries gave."""
    given_to_sql: set[str] = field(default_factory=set)
    """Labels of frames, which a library may spell out in SQL."""
    old_names: dict[str, str] = field(default_factory=dict)
    """Of the columns that were renamed, by their new names."""
    cells: set[tuple[str, ...]] = field(default_factory=set)
    has_unknown_cells: bool = False
    _written_labels: set[str] = field(default_factory=set)

    def add_read(self, source: DatasetId | None, heading: Heading) -> None:
        """A label does not become a name by being written and read again."""
        if not self._written_labels.isdisjoint(heading.labels) and not self._is_new(source, heading):
            heading = Heading(heading.labels, heading.names - self._written_labels)
        _add(self.read, heading, source)

    def add_written(self, target: DatasetId | None, columns: Sequence[Column]) -> None:
        heading = headers.of_schema(columns)
        _add(self.written, heading, target)
        if len(self._written_labels) < MAX_LABELS:
            self._written_labels |= heading.names

    def add_record_keys(self, keys: Heading) -> None:
        if len(self.record_keys) < MAX_HEADINGS:
            self.record_keys.add(keys)

    def add_value(self, xcom: DatasetId, labels: Sequence[str]) -> None:
        if len(self.in_values) < MAX_PLACES:
            self.in_values[xcom] = labels

    def add_from_sql(self, labels: Iterable[str]) -> None:
        if len(self.from_sql) < MAX_LABELS:
            self.from_sql.update(labels)

    def add_given_to_sql(self, labels: Iterable[str]) -> None:
        if len(self.given_to_sql) < MAX_LABELS:
            self.given_to_sql.update(labels)
        else:
            self.has_unknown_cells = True

    def add_renames(self, old_names: dict[str, str]) -> None:
        if len(self.old_names) < MAX_LABELS:
            self.old_names |= old_names

    def add_cells(self, labels: Iterable[str] | None) -> None:
        if labels is None or len(self.cells) >= MAX_LABELS:
            self.has_unknown_cells = True
        else:
            self.cells.update(map(first_words, labels))

    def _is_new(self, source: DatasetId | None, heading: Heading) -> bool:
        """Whether this is other data than the task wrote, though the two have a label in common."""
        labels = {label for label in heading.labels if not headers.is_made_up(label)}
        was_written = any(source in places for places in self.written.values())
        return not was_written and not labels <= self._written_labels


def first_words(label: str) -> tuple[str, ...]:
    return tuple(words_of(label.lower())[:MAX_WORDS])


def _add(headings: dict[Heading, Places], heading: Heading, place: DatasetId | None) -> None:
    if heading.labels and (heading in headings or len(headings) < MAX_HEADINGS):
        places = headings.setdefault(heading, set())
        if len(places) < MAX_PLACES:
            places.add(place)
