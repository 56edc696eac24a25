"""What a project's YAML files say needs a model: tests, contracts, exposures and semantic models."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Final

from contrail.check.dbt_models import Model, Models
from contrail.check.needs import Use, names
from contrail.code.dbt.project import Node, listed, mapping

_OPTIONS: Final = frozenset({"name", "description", "severity", "tags", "meta", "values", "value_set", "to", "field"})
"""What a generic test takes, beside that which may name a column of the tested table."""
_NAMING_COLUMNS: Final = re.compile(r"column|expression|condition|where|group_by")
_STRING: Final = re.compile(r"'[^']*'")
_MOST_VALUES: Final = 10_000
"""In the arguments of one test."""


@dataclass(eq=False)
class Property:
    name: str
    type: str
    key: str
    """Of the model that it reads."""
    sql: str | None = None
    """The text that names the columns which it needs. None where it may need any."""
    unsure: str = ""
    """Further text, in which a word may be a column."""
    owners: list[str] = field(default_factory=list)
    is_consumer: bool = False

    def use(self, column: str | None) -> Use | None:
        if column is None or self.sql is None or names(_STRING.sub("", self.sql), column):
            return Use("needs")
        return Use("maybe") if names(self.unsure, column) else None


def properties_of(models: Models) -> Iterator[Property]:
    for model in models.by_key.values():
        yield from _of_model(model, models)
    for _, package, content in models.files.properties:
        caller = Node(id="", kind="exposure", name="", package=package)
        for entry in map(mapping, listed(content.get("exposures"))):
            if mapping(entry.get("config")).get("enabled") is not False:
                yield from _exposure(entry, models.referred_to(caller, _text(entry.get("depends_on"))))
        for entry in map(mapping, listed(content.get("semantic_models"))):
            parts = [
                mapping(each) for kind in ("entities", "dimensions", "measures") for each in listed(entry.get(kind))
            ]
            sql = " ".join(str(part.get("expr", part.get("name"))) for part in parts)
            for key in models.referred_to(caller, _text(entry.get("model"))):
                yield Property(str(entry.get("name")), "dbt semantic model", key, sql)


def _exposure(entry: dict[str, Any], keys: set[str]) -> Iterator[Property]:
    owner = mapping(entry.get("owner"))
    owners = list(map(str, listed(owner.get("name") or owner.get("email"))))
    for key in keys:
        yield Property(str(entry.get("name")), str(entry.get("type", "exposure")), key, None, "", owners, True)


def _of_model(model: Model, models: Models) -> Iterator[Property]:
    entry = model.node.properties
    columns = list(map(mapping, listed(entry.get("columns"))))
    if mapping(model.config.get("contract")).get("enforced"):
        sql = " ".join(str(column.get("name")) for column in columns)
        yield Property(model.label, "dbt contract", model.key, sql)
    for holder in (entry, *columns):
        column = "" if holder is entry else str(holder.get("name", ""))
        for test in (*listed(holder.get("tests")), *listed(holder.get("data_tests"))):
            yield from _test(model, models, column, test)


def _test(model: Model, models: Models, column: str, test: object) -> Iterator[Property]:
    if isinstance(test, dict) and "test_name" in test:
        kind, given = str(test["test_name"]), test
    elif isinstance(test, dict):
        kind, given = next(((str(name), mapping(value)) for name, value in test.items()), ("", {}))
    else:
        kind, given = str(test), {}
    arguments = {name: value for name, value in given.items() if name not in ("arguments", "config")}
    arguments |= mapping(given.get("arguments")) | mapping(given.get("config"))
    if arguments.get("enabled") is False:
        return
    name = f"{kind} on {'.'.join(filter(None, [model.label, column]))}"
    own = {str(key): _text(value) for key, value in arguments.items() if key not in _OPTIONS}
    sql = " ".join([column, *(text for key, text in own.items() if _NAMING_COLUMNS.search(key))])
    macro = models.files.project.with_macros(f"test_{kind.rpartition('.')[2]}")
    yield Property(name, "dbt test", model.key, sql, " ".join([*own.values(), macro]))
    for key in models.referred_to(model.node, _text(arguments)):
        yield Property(name, "dbt test", key, _text(arguments.get("field")), _text(list(own.values())))


def _text(value: object) -> str:
    """All the strings in a value. YAML's aliases can make one that is endless."""
    texts, waiting = [], [value]
    for _ in range(_MOST_VALUES):
        if not waiting:
            break
        item = waiting.pop()
        if isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item
        elif item is not None:
            texts.append(str(item))
    return " ".join(texts)
