"""The parts of dbt's manifest.json and catalog.json that a scan needs."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, Final, TypeVar

import msgspec
from msgspec import Struct

from contrail.code.dbt.project import Node
from contrail.support.errors import ContrailError
from contrail.support.text_files import read_text

MOST_BYTES: Final = 2_000_000_000
_OLDEST_MANIFEST: Final = 7
"""That of dbt 1.3."""

Artifact = TypeVar("Artifact")


class Owner(Struct):
    name: str | None = None
    email: str | list[str] | None = None


class Described(Struct, kw_only=True):
    name: str
    description: str | None = None
    tags: list[str] | None = None
    meta: dict[str, Any] | None = None
    config: dict[str, Any] | None = None
    data_type: str | None = None


class DependsOn(Struct):
    nodes: list[str] = []


class GenericTest(Struct):
    name: str
    kwargs: dict[str, Any] = {}


class Entry(Described, kw_only=True):
    """A node, a source or an exposure."""

    unique_id: str
    resource_type: str
    package_name: str
    original_file_path: str = ""
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    language: str = "sql"
    raw_code: str | None = None
    compiled_code: str | None = None
    depends_on: DependsOn = msgspec.field(default_factory=DependsOn)
    columns: dict[str, Described] = {}
    version: str | int | float | None = None
    latest_version: str | int | float | None = None
    group: str | None = None
    source_name: str | None = None
    source_meta: dict[str, Any] | None = None
    test_metadata: GenericTest | None = None
    attached_node: str | None = None
    column_name: str | None = None
    type: str | None = None
    label: str | None = None
    url: str | None = None
    owner: Owner | None = None

    def node(self) -> Node:
        return Node(
            id=self.unique_id,
            kind=self.resource_type,
            name=self.name,
            package=self.package_name,
            path=self.original_file_path,
            database=self.database,
            schema=self.schema,
            identifier=self.identifier or self.alias or self.name,
            relation=self.relation_name,
            code=self.raw_code or "",
            language=self.language,
            config=self.config or {},
            source_name=self.source_name,
            version=None if self.version is None else str(self.version),
            latest_version=None if self.latest_version is None else str(self.latest_version),
            parents=list(dict.fromkeys(self.depends_on.nodes)),
        )


class Macro(Struct):
    name: str
    package_name: str
    macro_sql: str


class Group(Struct):
    name: str
    owner: Owner


class Metadata(Struct):
    dbt_schema_version: str
    adapter_type: str | None = None
    project_name: str | None = None


class Manifest(Struct):
    metadata: Metadata
    nodes: dict[str, Entry]
    sources: dict[str, Entry] = {}
    exposures: dict[str, Entry] = {}
    metrics: dict[str, Entry] = {}
    semantic_models: dict[str, Entry] = {}
    macros: dict[str, Macro] = {}
    groups: dict[str, Group] = {}

    def entries(self) -> dict[str, Entry]:
        return self.nodes | self.sources | self.exposures | self.metrics | self.semantic_models

    def macro_texts(self) -> dict[str, dict[str, str]]:
        texts: dict[str, dict[str, str]] = defaultdict(dict)
        for macro in self.macros.values():
            texts[macro.package_name][macro.name] = macro.macro_sql
        return dict(texts)


class CatalogColumn(Struct):
    name: str
    index: int
    type: str | None = None
    comment: str | None = None


class CatalogPlace(Struct):
    name: str
    schema: str | None = None
    database: str | None = None


class CatalogTable(Struct):
    metadata: CatalogPlace
    columns: dict[str, CatalogColumn]

    def describes(self, node: Node) -> bool:
        """The catalog may be from another target, or from before the table was renamed."""
        place = self.metadata
        pairs = [(place.database, node.database), (place.schema, node.schema), (place.name, node.identifier)]
        return all(one.casefold() == other.strip('"`').casefold() for one, other in pairs if one and other)


class Catalog(Struct):
    nodes: dict[str, CatalogTable]
    sources: dict[str, CatalogTable] = {}


def read_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise ContrailError(f"there is no {path}: run `dbt parse` first, or name its folder with --target-path")
    manifest = _read(path, Manifest)
    version = manifest.metadata.dbt_schema_version.rpartition("/v")[2].removesuffix(".json")
    if version.isdecimal() and int(version) < _OLDEST_MANIFEST:
        raise ContrailError(f"{path} is from a dbt older than 1.3")
    return manifest


def read_catalog(path: Path) -> dict[str, CatalogTable]:
    """By the ids of their nodes."""
    if not path.is_file():
        return {}
    catalog = _read(path, Catalog)
    return catalog.nodes | catalog.sources


def _read(path: Path, kind: type[Artifact]) -> Artifact:
    text = read_text(path, MOST_BYTES)
    try:
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.DecodeError:  # dbt writes NaN and Infinity, which strict JSON does not have
            return msgspec.convert(json.loads(text), kind)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise ContrailError(f"{path} is not as dbt writes it: {error}") from None
