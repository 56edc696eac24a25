"""Print plain text and JSON. This needs no Rich, so every command may import it at its start."""

import json
from typing import Any

import typer

from contrail.support.json_pieces import json_pieces


def print_json(answer: Any) -> None:
    for piece in json_pieces(answer, _indented):
        typer.echo(piece, nl=False)
    typer.echo()


def _indented(value: Any) -> bytes:
    """Printable ASCII, so that any terminal shows it as it is."""
    import msgspec

    try:
        text = msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate
        return json.dumps(value, indent=2).encode()
    if not text.isascii() or b"\x7f" in text:
        text = json.dumps(value).encode()
    return msgspec.json.format(text, indent=2)


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def printable(text: str) -> str:
    """Control characters spelled out, so that a name can neither move the cursor nor fake a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
