"""The tags and the description of a dataset, a column or a job, as replies have them."""

from collections.abc import Sequence
from typing import TypedDict

from contrail.store.read.labels import Label


class Tag(TypedDict):
    name: str
    value: str | None
    origin: str


class Labelled(TypedDict):
    description: str | None
    tags: list[Tag]


def labels_json(stated: Sequence[Label], column: str | None) -> Labelled:
    """Those of one column, or of the subject as a whole. Of labels that say the same, the first counts."""
    own = [label for label in stated if (label.column or "").casefold() == (column or "").casefold()]
    tags = {(each.value.casefold(), each.detail): each for each in reversed(own) if each.kind == "tag"}
    return {
        "description": next((label.value for label in own if label.kind == "description"), None),
        "tags": [{"name": tag.value, "value": tag.detail, "origin": tag.origin} for tag in reversed(tags.values())],
    }
