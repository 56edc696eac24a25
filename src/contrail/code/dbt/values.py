"""What dbt's Jinja works with: relations, their columns, and values that only a run would know."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from contrail.code.dbt.project import Node
from contrail.code.dbt.sandbox import Unrenderable
from contrail.code.unknowns import unknown


class Unknown:
    """It prints as an unknown part. A branch on it asks `decide`, and a loop over it cannot be run."""

    def __init__(self, label: str, decide: Callable[[str], bool], arguments: list[str] | None = None) -> None:
        """What it is called with is added to `arguments`."""
        self._label = label
        self._decide = decide
        self._arguments = arguments

    def _then(self, more: str) -> "Unknown":
        return Unknown(self._label + more, self._decide, self._arguments)

    def __getattr__(self, name: str) -> "Unknown":
        if name.startswith(("_", "jinja_")) or name in ("unsafe_callable", "alters_data"):  # Jinja looks for these
            raise AttributeError(name)
        return self._then(f".{name}")

    def __getitem__(self, key: object) -> "Unknown":
        return self._then("[]")

    def __call__(self, *args: object, **kwargs: object) -> "Unknown":
        if self._arguments is not None:
            self._arguments += map(str, (*args, *kwargs.values()))
        return self._then("()")

    def __str__(self) -> str:
        return unknown(self._label, per_run=False)

    def __bool__(self) -> bool:
        return self._decide(self._label)

    def __eq__(self, other: object) -> bool:
        return self._decide(f"{self._label} == {other}")

    def __contains__(self, item: object) -> bool:
        return self._decide(f"{item} in {self._label}")

    def __hash__(self) -> int:
        return hash(self._label)

    def _combined(self, other: object) -> "Unknown":
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _combined

    def _refuse(self, *_: object) -> NoReturn:
        raise Unrenderable(f"depends on {self._label}, which only dbt can work out")

    __iter__ = __len__ = __int__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


@dataclass(frozen=True)
class Relation:
    database: str | None = None
    schema: str | None = None
    identifier: str | None = None
    _text: str | None = None
    _node: Node | None = None

    @classmethod
    def of(cls, node: Node, text: str | None) -> "Relation":
        return cls(node.database, node.schema, node.identifier, text, node)

    @classmethod
    def create(cls, database: Any = None, schema: Any = None, identifier: Any = None, **_: Any) -> "Relation":
        return cls(database, schema, identifier)

    @property
    def name(self) -> str | None:
        return self.identifier

    table = name

    @property
    def is_cte(self) -> bool:
        return self._node is not None and self._node.is_ephemeral

    @property
    def metadata(self) -> dict[str, str]:
        """Packages tell a relation by this."""
        return {"type": "Relation"}

    def get(self, key: str, default: object = None) -> object:
        return getattr(self, key, default)

    def include(self, database: bool = True, schema: bool = True, identifier: bool = True) -> "Relation":
        """Without its database it is still the same table."""
        if schema and identifier:
            return self
        kept = replace(self, database=self.database if database else None, schema=self.schema if schema else None)
        return replace(kept, identifier=self.identifier if identifier else None, _text=None)

    def render(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return self._text or ".".join(str(part) for part in (self.database, self.schema, self.identifier) if part)


def node_of(relation: object) -> Node | None:
    return relation._node if isinstance(relation, Relation) else None


@dataclass(frozen=True)
class RelationColumn:
    name: str
    quoted: str
    _unknown: Unknown

    @property
    def column(self) -> str:
        return self.name

    def __getattr__(self, name: str) -> Unknown:
        """Such as its type."""
        value: Unknown = getattr(self._unknown, name)
        return value
