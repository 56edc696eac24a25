"""Scrub the names of an event's datasets, so that each is sent alike wherever the event repeats it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from contrail.delivery.masks import Masks, without_credentials
from contrail.model import systems
from contrail.model.facets import ACCESS, OBSERVATION, PRODUCER, Json
from contrail.model.names import holds_files
from contrail.privacy.paths import Paths, Place

_DATABASE_FILE = re.compile(r"((?:sqlite|duckdb)://)(/.+)")
_BUCKET = re.compile(r"(\w+)://([^/@]+)(.*)")
_OBJECT_OR_FILE = re.compile(r"(file://|\w+://[^/]+/|)(.+)")
_QUOTED_PATH = re.compile(r""""[^"\s]*[./][^"]*"|`[^`\s]*[./][^`]*`""")


class DatasetNames:
    def __init__(self, paths: Paths, masks: Masks) -> None:
        self._paths = paths
        self._masks = masks
        self._sent_paths: dict[tuple[str, str], str] = {}
        self._database_names: dict[str, str] = {}
        self._open_to_any_name: set[str] = set()
        """The task's Kafka and MongoDB namespaces. Like a file, a topic or a collection is made by using its name."""

    def learn(self, event: Json, *, has_data: bool, own_reason: str | None) -> None:
        """Judge all its paths, before any facet repeats one. See `Scrubber.event`."""
        self._sent_paths.clear()
        observation = (event.get("run") or {}).get("facets", {}).get(OBSERVATION)
        was_seen = isinstance(observation, dict)
        inputs = event.get("inputs") or []
        outputs = event.get("outputs") or []
        self._open_to_any_name = {each["namespace"] for each in (*inputs, *outputs) if _is_named_by_code(each)}
        self._learn_words(inputs, outputs, str((event.get("job") or {}).get("name")))

        read = self._places_in(inputs)
        written = self._places_in(outputs)
        if was_seen:
            has_data |= any(not self._has_paths(str(dataset.get("namespace"))) for dataset in inputs)
            has_data |= any(str(dataset.get("namespace")).startswith("http") for dataset in (*inputs, *outputs))
            has_data |= any(reason != own_reason for reason in observation.get("reasons") or ())
            read += self._places_in_scopes(observation)
        elif not has_data:  # the names of Spark and dbt, and those that a task starts with, are in no code here
            read = []
        self._paths.judge_run(read, written, has_other_data=has_data)
        self._paths.leave_word(written, was_seen=was_seen)
        self._learn_databases([*inputs, *outputs])

    def _has_paths(self, namespace: str) -> bool:
        return _has_paths(namespace) or namespace in self._open_to_any_name

    def _learn_words(self, inputs: list[Json], outputs: list[Json], job: str) -> None:
        """Those that may stand in a path."""
        self._paths.add_names([job])
        for dataset in inputs:
            self._paths.add_names(_column_names(dataset))
        for dataset in (*inputs, *outputs):
            namespace, name = str(dataset.get("namespace")), str(dataset.get("name"))
            if self._has_paths(namespace):
                continue
            self._paths.add_tables([name])
            if namespace.startswith("duckdb:"):
                name = name.partition(".")[2]
            self._paths.add_names([name])

    def _learn_databases(self, datasets: list[Json]) -> None:
        """DuckDB names a database after its file."""
        for place in self._places_in([each for each in datasets if str(each.get("namespace")).startswith("duckdb:")]):
            sent = _stem(self._paths.name(place))
            if sent != _stem(place.path):
                self._database_names[_stem(place.path)] = sent

    def _places_in(self, datasets: list[Json]) -> list[Place]:
        names = ((str(dataset.get("namespace")), str(dataset.get("name"))) for dataset in datasets)
        return list(dict.fromkeys(place for name in names for place in self._places_of(*name)))

    def _places_in_scopes(self, observation: Json) -> list[Place]:
        entries = [entry for gap in observation.get("gaps") or () for entry in gap.get("systems") or ()]
        return [place for entry in entries for place in self._places_of(entry, "") if place.path]

    def _places_of(self, namespace: str, name: str) -> Iterator[Place]:
        if bucket := _bucket_of(namespace):
            yield self._place(bucket[1], bucket[2])
        if self._has_paths(namespace):
            yield self._place(namespace, name)
        elif database := _DATABASE_FILE.fullmatch(namespace):
            yield self._place("file", database[2])

    def _place(self, namespace: str, name: str) -> Place:
        return Place(namespace, self._masks.path(without_credentials(name)))

    def _path(self, namespace: str, name: str) -> str:
        if (namespace, name) not in self._sent_paths:
            self._sent_paths[namespace, name] = self._paths.name(self._place(namespace, name))
        return self._sent_paths[namespace, name]

    def _without_bucket_values(self, uri: str) -> str:
        bucket = _bucket_of(uri)
        if bucket is None:
            return uri
        scheme, name, rest = bucket.groups()
        return f"{scheme}://{self._path(scheme, name)}{rest}"

    def renamed(self, named: Json) -> Json:
        namespace, name = named.get("namespace"), named.get("name")
        if not isinstance(namespace, str) or not isinstance(name, str):
            return dict(named)
        if self._has_paths(namespace):
            name = self._path(namespace, name)
            namespace = self._without_bucket_values(namespace)
        elif database := _DATABASE_FILE.fullmatch(namespace):
            file = self._path("file", database[2])
            namespace = database[1] + file
            if name.startswith(f"{_stem(database[2])}."):  # DuckDB names a database after its file
                name = _stem(file) + name.removeprefix(_stem(database[2]))
        return named | {"namespace": without_credentials(namespace), "name": without_credentials(name)}

    def of_namespace(self, namespace: str) -> str:
        return str(self.renamed({"namespace": namespace, "name": ""})["namespace"])

    def of_uri(self, uri: str) -> str:
        """As the task that wrote the file or object named it."""
        uri = self._masks.path(uri)
        found = _OBJECT_OR_FILE.fullmatch(uri)
        if found is None:
            return uri
        start, path = found.groups()
        namespace = "file" if path.startswith("/") else start.rstrip("/")
        return self._without_bucket_values(start) + self._paths.name(Place(namespace, path))

    def in_sql(self, query: str) -> str:
        query = _QUOTED_PATH.sub(lambda path: self._paths.in_text(path[0]), query)
        for stem, sent in self._database_names.items():
            query = re.sub(rf"(?i)(?<!\w){re.escape(stem)}(?!\w)", sent.replace("\\", "_"), query)
        return query


def _is_named_by_code(dataset: Json) -> bool:
    if not str(dataset.get("namespace")).startswith(("kafka://", "mongodb://")):
        return False
    own_facets = dataset.get("inputFacets") or dataset.get("outputFacets") or {}
    return bool(own_facets.get(ACCESS, {}).get("evidence") == "observed")


@lru_cache
def _has_paths(namespace: str) -> bool:
    return holds_files(namespace) or namespace.startswith("http")


@lru_cache
def _bucket_of(uri: str) -> re.Match[str] | None:
    """Its scheme, its bucket and the rest. An Azure account comes from a connection, and counts as the rest."""
    found = _BUCKET.fullmatch(without_credentials(uri))
    return found if found and systems.of_scheme(found[1]).kind == "bucket" else None


def _column_names(dataset: Json) -> list[str]:
    schema = (dataset.get("facets") or {}).get("schema")
    if not isinstance(schema, dict) or schema.get("_producer") != PRODUCER:
        return []
    return [str(column.get("name")) for column in schema.get("fields") or ()]


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]
