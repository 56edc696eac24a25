"""Tag a dataset or a column by hand."""

from contrail.answers.job_steps import JobSteps
from contrail.answers.lookup import column_named, dataset_named
from contrail.answers.nodes import Nodes
from contrail.answers.replies import Dataset, dataset_json
from contrail.answers.wording import place_text
from contrail.store.database import origins
from contrail.store.database.db import Db
from contrail.store.read.graph import Graph
from contrail.store.read.labels import Label, datasets_tagged
from contrail.store.stated import labels
from contrail.support.errors import ContrailError

LONGEST_TAG = 200


class TagReply(Dataset):
    column: str | None
    tag: str


def add_tag(db: Db, *, name: str, tag: str, column: str | None = None) -> TagReply:
    """Tag a dataset, or one of its columns."""
    tag = tag.strip()
    if not 0 < len(tag) <= LONGEST_TAG:
        raise ContrailError(f"a tag has 1 to {LONGEST_TAG} characters")
    dataset = dataset_named(db, name)
    if column is not None:
        column = column_named(JobSteps(Graph(db), Nodes(db)), dataset, column)
    labels.add(db, [Label(dataset.id, "tag", tag, column)])
    return {**dataset_json(dataset), "column": column, "tag": tag}


def remove_tag(db: Db, *, name: str, tag: str, column: str | None = None) -> TagReply:
    """Remove a tag that was added by hand."""
    dataset = dataset_named(db, name)
    tag = tag.strip()
    if labels.remove(db, dataset.id, "tag", tag, column):
        return {**dataset_json(dataset), "column": column, "tag": tag}
    place = repr(place_text(dataset.name, column))
    for label in datasets_tagged(db, tag):
        if label.subject_id == dataset.id and (label.column or "").casefold() == (column or "").casefold():
            source = origins.describe(label.origin)
            raise ContrailError(f"the tag {tag!r} on {place} comes from {source}: remove it there")
    raise ContrailError(f"{place} has no tag {tag!r}")
