"""A statement in a SQL file that does not parse."""

from collections.abc import Iterator

from contrail.code.source import Source
from contrail.lint.findings import Remark
from contrail.lint.settings import Settings


def check(source: Source, settings: Settings) -> Iterator[Remark]:
    for script, statement in source.statements():
        # What a template leaves open may be just what is missing.
        if statement.kind == "unknown" and script.is_file and script.is_complete:
            loss = f"Contrail gets no lineage from this statement: {statement.unresolved[0].reason}."
            remedy = "Mend the SQL or, if it is right, set its dialect under [tool.contrail.lint]."
            yield Remark(script.place_of(statement.line), loss, remedy)
