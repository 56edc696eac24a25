"""What a project says about its nodes: descriptions, owners and tags, also of columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final, TypedDict

from contrail.code.dbt.project import listed, mapping
from contrail.model.facets import WITHHELD
from contrail.scan.facts import Column
from contrail.scan.sources.dbt.artifacts import CatalogTable, Described, Entry, Group

_PII_KEYS: Final = ("pii", "contains_pii")


class Labels(TypedDict):
    description: str | None
    owners: list[str]
    tags: list[str]


def labels_of(entry: Entry, groups: Mapping[str, Group]) -> Labels:
    meta = (entry.source_meta or {}) | _meta(entry)
    owners = [name for key in ("owner", "owners") for owner in listed(meta.get(key)) for name in _names(owner)]
    group = groups.get(entry.group or mapping(entry.config).get("group") or "")
    owner = entry.owner or (group and group.owner)
    if not owners and owner:
        owners = list(_names({"name": owner.name, "email": owner.email}))
    return {"description": _description(entry), "owners": owners, "tags": _tags(entry)}


def columns_of(entry: Entry, names: Sequence[str] | None, table: CatalogTable | None) -> list[Column]:
    """Where the table's columns are not known, those that are documented stand beside a mark for the others."""
    documented = {each.name.strip('"`').casefold(): each for each in entry.columns.values()}
    in_catalog = {each.name.casefold(): each for each in table.columns.values()} if table else {}
    found = []
    for name in names or [each.name.strip('"`') for each in documented.values()]:
        said = documented.get(name.casefold(), Described(name=name))
        live = in_catalog.get(name.casefold())
        column_type = (live and live.type) or said.data_type
        found.append(Column(name, column_type, _description(said) or (live and live.comment) or None, _tags(said)))
    if found and not names:
        found.append(Column(WITHHELD))
    return found


def _description(described: Described) -> str | None:
    return (described.description or "").strip() or None


def _meta(described: Described) -> dict[str, Any]:
    return mapping(mapping(described.config).get("meta")) | (described.meta or {})


def _tags(described: Described) -> list[str]:
    tags = [*(described.tags or ()), *listed(mapping(described.config).get("tags"))]
    if any(_meta(described).get(key) is True for key in _PII_KEYS):
        tags.append("pii")
    return [tag for tag in map(str, tags) if tag.strip()]


def _names(owner: object) -> Iterator[str]:
    if isinstance(owner, dict):
        owner = owner.get("name") or owner.get("email")
    return (name.strip() for name in listed(owner) if isinstance(name, str) and name.strip())
