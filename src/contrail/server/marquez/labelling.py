"""The store's labels as Marquez shows them: plain tags, one owner and one description."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from contrail.store.stated.labels import Label


@dataclass
class Labels:
    tags: list[str] = field(default_factory=list)
    owner: str | None = None
    description: str | None = None
    columns: dict[str, "Labels"] = field(default_factory=dict)
    """By the column's name, casefolded."""


NO_LABELS = Labels()


def tag_text(value: str, detail: str | None) -> str:
    """Marquez's tags have no values, so a facet's `tier: gold` reads `tier=gold`."""
    return f"{value}={detail}" if detail else value


def labels_by_subject(labels: Iterable[Label]) -> dict[int, Labels]:
    """Where there is room for only one, the first counts."""
    found: dict[int, Labels] = {}
    for label in labels:
        own = found.setdefault(label.subject_id, Labels())
        if label.column:
            own = own.columns.setdefault(label.column.casefold(), Labels())
        if label.kind == "owner":
            own.owner = own.owner or label.value
        elif label.kind == "description":
            own.description = own.description or label.value
        elif label.kind == "tag":
            tag = tag_text(label.value, label.detail)
            if tag.casefold() not in map(str.casefold, own.tags):
                own.tags.append(tag)
    return found
