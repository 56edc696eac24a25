"""Read the catalog file. Every value keeps its line, so that a mistake found later can be placed too."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from contrail.support.errors import ContrailError

VERSION = "1"
MOST_CHARACTERS = 20_000_000
MOST_VALUES = 2_000_000
"""Counted with YAML's aliases spelled out, since a few lines of them can stand for billions."""
_MOST_DEPTH = 32
_MOST_REPORTED = 50
_SINGULARS = {"owner": "owners", "tag": "tags", "alias": "aliases"}
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Text(NamedTuple):
    value: str
    line: int


class Read(NamedTuple):
    dataset: Text
    columns: list[Text]


@dataclass
class Entry:
    """A consumer, a dataset, a column or a job. Each kind allows only some of the fields."""

    name: Text
    description: Text | None = None
    type: Text | None = None
    url: Text | None = None
    fresh_within: Text | None = None
    owners: list[Text] = field(default_factory=list)
    tags: list[Text] = field(default_factory=list)
    aliases: list[Text] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    columns: "list[Entry]" = field(default_factory=list)


class Alert(NamedTuple):
    to: Text
    owners: list[Text]
    datasets: list[Text]


class Mistakes:
    """Collects them, so that one run reports all."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.found: set[tuple[int, str]] = set()

    def add(self, line: int, message: str) -> None:
        self.found.add((line, message))

    def lines(self) -> list[str]:
        return [f"{self.source}, line {line}: {message}" for line, message in sorted(self.found)]

    def refuse(self) -> None:
        if lines := self.lines():
            more = [f"and {len(lines) - _MOST_REPORTED:,} more"] * (len(lines) > _MOST_REPORTED)
            raise ContrailError("\n".join(["nothing was applied.", *lines[:_MOST_REPORTED], *more]))


class CatalogFile:
    def __init__(self, text: str, mistakes: Mistakes) -> None:
        self._mistakes, self._values = mistakes, 0
        sections = self._fields(self._compose(text), ("version", "consumers", "datasets", "jobs", "alerts"))
        if (version := self._text(sections.get("version"))) and version.value != VERSION:
            mistakes.add(version.line, f"this release reads version {VERSION} of the file, not {version.value!r}")
            mistakes.refuse()
        self.consumers = self._entries(sections.get("consumers"), "type", "url", "owners", "reads")
        for consumer in self.consumers:
            # A title that was pasted from a page may bring no-break spaces along.
            consumer.name = consumer.name._replace(value=" ".join(consumer.name.value.split()))
        self.datasets = self._entries(sections.get("datasets"), "owners", "aliases", "columns", "fresh_within")
        self.jobs = self._entries(sections.get("jobs"), "owners")
        self.alerts = list(self._alerts(sections.get("alerts")))

    def _compose(self, text: str) -> Node | None:
        if len(text) > MOST_CHARACTERS:
            raise ContrailError(f"{self._mistakes.source} has more than {MOST_CHARACTERS:,} characters")
        try:
            depth = 0
            for event in yaml.parse(text, _LOADER):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                if depth > _MOST_DEPTH:
                    self._mistakes.add(_line(event), f"it is nested more than {_MOST_DEPTH} levels deep")
                    self._mistakes.refuse()
            root: Node | None = yaml.compose(text, _LOADER)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = ", ".join(filter(None, [error.context, error.problem]))
            has_tab = "\t" in "".join(text.splitlines()[line - 1 : line])
            self._mistakes.add(line, f"not valid YAML: {'indent with spaces, not tabs' if has_tab else problem}")
        except (yaml.YAMLError, UnicodeError):
            line = next((n for n, each in enumerate(text.split("\n"), 1) if not "".join(each.split()).isprintable()), 1)
            self._mistakes.add(line, "not valid YAML: it holds a control character")
        else:
            if root is not None and root.tag != _NULL:
                return root
            # An empty file is more often an accident than a wish to withdraw everything.
            self._mistakes.add(1, f"the file is empty. To withdraw everything, apply one with `version: {VERSION}`")
        self._mistakes.refuse()
        return None

    def _entries(self, node: Node | None, *keys: str) -> list[Entry]:
        """A list of entries with a `name` each, or a mapping from names to entries."""
        keys = ("description", "tags", *keys)
        entries = []
        if isinstance(node, MappingNode):
            named = [(self._text(name), self._fields(body, keys), name) for name, body in self._pairs(node)]
        else:
            listed = [(item, self._fields(item, ("name", *keys))) for item in self._items(node)]
            named = [(self._text(fields.get("name")), fields, item) for item, fields in listed]
        for name, fields, place in named:
            if name:
                entries.append(self._entry(name, fields))
            elif fields or not isinstance(place, ScalarNode | SequenceNode):
                self._mistakes.add(_line(place), "this entry needs a `name`")
        return entries

    def _entry(self, name: Text, fields: dict[str, Node]) -> Entry:
        description, kind, url = (self._text(fields.get(key)) for key in ("description", "type", "url"))
        owners, tags, aliases = (self._texts(fields.get(key)) for key in ("owners", "tags", "aliases"))
        reads = list(self._reads(fields.get("reads")))
        columns = self._entries(fields["columns"]) if "columns" in fields else []
        fresh_within = self._text(fields.get("fresh_within"))
        return Entry(name, description, kind, url, fresh_within, owners, tags, aliases, reads, columns)

    def _reads(self, node: Node | None) -> Iterator[Read]:
        for item in self._items(node):
            fields = self._fields(item, ("dataset", "columns")) if isinstance(item, MappingNode) else {"dataset": item}
            if dataset := self._text(fields.get("dataset")):
                yield Read(dataset, self._texts(fields.get("columns")))
            else:
                self._mistakes.add(_line(item), "this entry needs a `dataset`")

    def _alerts(self, node: Node | None) -> Iterator[Alert]:
        for item in self._items(node):
            fields = {"to": item}
            if isinstance(item, MappingNode):
                fields = self._fields(item, ("to", "owners", "datasets"))
            urls = self._texts(fields.get("to"))
            if not urls:
                self._mistakes.add(_line(item), "this entry needs a `to`")
            for url in urls:
                yield Alert(url, self._texts(fields.get("owners")), self._texts(fields.get("datasets")))

    def _fields(self, node: Node | None, keys: Sequence[str]) -> dict[str, Node]:
        if node is None or node.tag == _NULL:
            return {}
        if not isinstance(node, MappingNode):
            self._mistakes.add(_line(node), f"expected `key: value` pairs here, with keys among {', '.join(keys)}")
            return {}
        fields: dict[str, Node] = {}
        own = {id(key) for key, _ in node.value}
        for key, value in self._pairs(node):
            written = str(key.value).strip().casefold() if isinstance(key, ScalarNode) else ""
            name = _SINGULARS.get(written, written)
            if name == "dataset" and "to" in keys:
                name = "datasets"
            if name not in keys:
                close = difflib.get_close_matches(written[:100], keys, n=1)
                advice = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(keys)}"
                shown = re.sub(r"://.*", "://...", written[:100])  # a receiver's URL may hold a secret
                self._mistakes.add(_line(key), f"unknown key {shown!r}. {advice}")
            elif name not in fields:
                fields[name] = value
            elif id(key) in own:
                self._mistakes.add(_line(key), f"`{name}` is given twice")
        return fields

    def _pairs(self, node: MappingNode, depth: int = 0) -> Iterator[tuple[Node, Node]]:
        """A mapping's own pairs, and then those that it takes from others with `<<`."""
        self._count(node, len(node.value) if depth < _MOST_DEPTH else MOST_VALUES)
        yield from ((key, value) for key, value in node.value if key.tag != _MERGE)
        for merged in (each for key, value in node.value if key.tag == _MERGE for each in self._items(value)):
            if isinstance(merged, MappingNode):
                yield from self._pairs(merged, depth + 1)
            else:
                self._mistakes.add(_line(merged), "`<<` takes the alias of a mapping")

    def _items(self, node: Node | None) -> list[Node]:
        """One value counts as a list of one."""
        if node is None or node.tag == _NULL:
            return []
        items = node.value if isinstance(node, SequenceNode) else [node]
        self._count(node, len(items))
        return [item for item in items if item.tag != _NULL]

    def _texts(self, node: Node | None) -> list[Text]:
        return list(filter(None, map(self._text, self._items(node))))

    def _text(self, node: Node | None) -> Text | None:
        """As it was written: `no` and `1.10` are names here, and not a boolean and a number."""
        if node is None or node.tag == _NULL:
            return None
        if not isinstance(node, ScalarNode):
            self._mistakes.add(_line(node), "expected text here. Put it in quotes if it holds `: ` or brackets")
            return None
        return Text(node.value.strip(), _line(node)) if node.value.strip() else None

    def _count(self, node: Node, values: int) -> None:
        self._values += values
        if self._values > MOST_VALUES:
            self._mistakes.add(_line(node), f"with its aliases, the file has more than {MOST_VALUES:,} values")
            self._mistakes.refuse()


def _line(node: Node | yaml.Event) -> int:
    return int(node.start_mark.line) + 1 if node.start_mark else 1
