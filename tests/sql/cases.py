"""Read the corpus: one file for each dialect, with model-labelled cases in this form.

## what the case is about
schema t: a b; u: c          (optional)
SELECT ...
=> inputs -> outputs
=> column: sources; ...      (every direct edge; a name needs no table where that side has only one)
=> unresolved: words         (optional: without it, nothing may be unresolved)
"""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Case:
    dialect: str
    title: str
    sql: str = ""
    schema: dict = field(default_factory=dict)
    inputs: set = field(default_factory=set)
    outputs: set = field(default_factory=set)
    columns: set = field(default_factory=set)
    unresolved: list = field(default_factory=list)


def _entries(text):
    return [(name.strip(), values.split()) for name, _, values in (entry.rpartition(": ") for entry in text.split(";"))]


def _in_full(name, tables):
    return name if "." in name or len(tables) != 1 else f"{next(iter(tables))}.{name}"


def _read_case(dialect, block):
    title, *lines = block.strip().split("\n")
    case = Case(dialect, title)
    for line in lines:
        if line.startswith("schema "):
            case.schema = dict(_entries(line.removeprefix("schema ")))
        elif line.startswith("=> unresolved: "):
            case.unresolved.append(line.removeprefix("=> unresolved: "))
        elif line.startswith("=> ") and "->" in line:
            case.inputs, case.outputs = (set(side.split()) for side in line[3:].split("->"))
        elif line.startswith("=> "):
            case.columns |= {
                (_in_full(source, case.inputs), _in_full(target, case.outputs))
                for target, sources in _entries(line[3:])
                for source in sources
            }
        else:
            case.sql += line + "\n"
    return case


CASES = [
    _read_case(path.stem, block)
    for path in sorted((Path(__file__).parent / "corpus").glob("*.txt"))
    for block in ("\n" + path.read_text()).split("\n## ")[1:]
]
