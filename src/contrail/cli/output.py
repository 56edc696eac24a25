"""Print plain text and JSON. This needs no Rich, so every command may import it at its start."""

import json
from typing import Any

import typer


def print_json(answer: Any) -> None:
    typer.echo(json.dumps(answer, indent=2))


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def printable(text: str) -> str:
    """Control characters spelled out, so that a name can neither move the cursor nor fake a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
