"""The outcome of one test."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from contrail.delivery.masks import Masks
from contrail.support.errors import ContrailError

Status = Literal["ok", "skipped", "warning", "problem"]
"""A problem loses lineage or fails tasks now. A warning may, or costs something else."""

_LONGEST_CAUSE = 400


class Result(NamedTuple):
    status: Status
    message: str
    remedy: str = ""


Test = Callable[[], Iterable[Result]]


def run(test: Test) -> Iterator[Result]:
    """A test that raises has found a problem, and the others still run."""
    try:
        yield from test()
    except Exception as error:
        yield Result("problem", cause(error), "Mend that, and run `contrail doctor` again.")


def cause(error: BaseException) -> str:
    """Its first line, without passwords, keys and tokens."""
    line = Masks().known_values(str(error).strip().partition("\n")[0])[:_LONGEST_CAUSE]
    return line if isinstance(error, ContrailError) else f"{type(error).__name__}: {line}".removesuffix(": ")
