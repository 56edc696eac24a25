"""The state of a walk downstream from one change."""

from collections import deque
from dataclasses import dataclass, field
from typing import Final, TypedDict

from contrail.answers.replies import Certainty, NamedGap
from contrail.answers.wording import place_text
from contrail.check.dbt_models import Model
from contrail.check.names import last_word

_LONGEST_PATH: Final = 40


class AffectedReader(TypedDict):
    name: str
    type: str
    consumer: bool
    certainty: Certainty
    by_name: bool
    owners: list[str]
    through: list[str]


@dataclass(frozen=True)
class Loss:
    """A table or a column that goes away, or that is made from one that does."""

    label: str
    column: str | None
    table: str | None = None
    """Its name in SQL, unless it is a dbt model's."""
    model: Model | None = None
    """The dbt model whose table it is."""
    key: str | None = None
    """What `ref()` or `source()` gives for it, if that is lost too."""
    only_for: str | None = None
    """The key of the one model that it is lost to."""
    is_gone: bool = True
    """False where it is still there, and what fills it fails."""
    is_certain: bool = True
    is_from_store: bool = False
    """Then the store has already been followed from here."""
    through: tuple[str, ...] = ()

    @property
    def last_name(self) -> str:
        """Empty where it has no table."""
        return last_word((self.model.table if self.model else self.table) or "")

    @property
    def path(self) -> tuple[str, ...]:
        steps = (*self.through, place_text(self.label, self.column))
        return steps if len(steps) <= _LONGEST_PATH else (steps[0], *steps[2:])

    def then(self, label: str, column: str | None, *, is_certain: bool) -> "Loss":
        return Loss(label, column, is_gone=False, is_certain=self.is_certain and is_certain, through=self.path)


@dataclass
class Found:
    readers: dict[tuple[str, bool], AffectedReader] = field(default_factory=dict)
    gaps: list[NamedGap] = field(default_factory=list)
    waiting: deque[Loss] = field(default_factory=deque)
    followed: set[object] = field(default_factory=set)

    def next_loss(self) -> Loss | None:
        while self.waiting:
            loss = self.waiting.popleft()
            identity = (
                loss.table,
                loss.model,
                loss.key,
                loss.column,
                loss.is_gone,
                loss.is_certain,
                loss.is_from_store,
            )
            if identity not in self.followed:
                self.followed.add(identity)
                return loss
        return None

    def add(
        self,
        loss: Loss,
        name: str,
        kind: str,
        *,
        is_certain: bool,
        owners: list[str] | None = None,
        consumer: bool = False,
    ) -> None:
        self.keep(
            {
                "name": name,
                "type": kind,
                "consumer": consumer,
                "certainty": "certain" if is_certain and loss.is_certain else "possible",
                "by_name": False,
                "owners": owners or [],
                "through": list(loss.path),
            }
        )

    def keep(self, reader: AffectedReader) -> None:
        """Of two ways to one reader, the surer one."""
        key = (reader["name"], reader["consumer"])
        if key not in self.readers or _sureness(reader) > _sureness(self.readers[key]):
            self.readers[key] = reader


def _sureness(reader: AffectedReader) -> tuple[bool, bool]:
    return reader["certainty"] == "certain", reader["by_name"]
