"""What the linter reports, and where."""

from typing import Final, Literal, NamedTuple

from contrail.code.places import Place

Severity = Literal["error", "warning", "advice"]
SEVERITIES: Final[tuple[Severity, ...]] = ("error", "warning", "advice")


class Remark(NamedTuple):
    """What a rule says: what is lost, and how to mend it."""

    place: Place
    loss: str
    remedy: str


class Finding(NamedTuple):
    file: str
    line: int
    rule: str
    severity: Severity
    loss: str
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.loss} {self.remedy}"
