"""`contrail sql`: the lineage of a SQL file."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from contrail.cli.output import print_json, printable
from contrail.support.errors import ContrailError
from contrail.support.text_files import read_text


def command(
    file: Annotated[Path, typer.Argument(help="A SQL script, or - for standard input.")],
    dialect: Annotated[
        str | None, typer.Option(help="Such as postgres, snowflake or bigquery. Without one, SQL is read as generic.")
    ] = None,
    schema: Annotated[
        Path | None, typer.Option(help='A JSON or YAML file of columns, such as {"raw.orders": ["id", "amount"]}.')
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, as is the default outside a terminal.")] = False,
    store: Annotated[
        str | None, typer.Option(hidden=True, help="Taken as by the other commands, and not needed.")
    ] = None,
) -> None:
    """Show the tables and columns that a SQL script reads and writes."""
    from contrail.sql import analyze

    script = read_text(file)
    tables = _read_schema(schema) if schema else None
    result = analyze(script, dialect, tables).to_dict()
    if dialect and result.get("dialect") not in (None, dialect.lower()):
        typer.echo(f"The dialect {dialect!r} is not known, so the script was read as generic SQL.", err=True)
    if as_json or not sys.stdout.isatty():
        print_json(result)
    else:
        typer.echo(describe(result))


def describe(result: dict[str, Any]) -> str:
    files = result.get("files", {})
    inferred = result.get("inferred", []) + files.get("inferred", [])
    sections = {
        "Reads": result["inputs"] + files.get("inputs", []),
        "Writes": result["outputs"] + files.get("outputs", []),
        "Columns": [_edge_text(edge) for edge in result["columns"] + files.get("columns", [])],
        "Inferred from names": [_edge_text(edge) for edge in inferred],
        "Unresolved": [f"line {item['line']}: {item['reason']}" for item in result["unresolved"]],
    }
    blocks = ["\n  ".join([f"{title}:", *map(printable, lines)]) for title, lines in sections.items() if lines]
    return "\n".join(blocks) or "The script reads and writes nothing."


def _edge_text(edge: dict[str, Any]) -> str:
    how = edge["subtype"].lower()
    if edge["masking"]:
        how += ", masked"
    return f"{edge['target']} <- {edge['source']} ({how})"


def _read_schema(path: Path) -> Any:
    import yaml

    text = read_text(path)
    try:
        if path.suffix.lower() == ".json":
            return json.loads(text)
        # YAML would turn columns named `no` or `2024` into a boolean and a number, but its base loader keeps strings.
        return yaml.load(text, yaml.BaseLoader)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise ContrailError(f"{path} is not valid JSON or YAML: {error}") from error
