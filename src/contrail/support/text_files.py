"""Turn users' files into text, however their editors saved them."""

import json
import sys
from pathlib import Path

from contrail.support.errors import ContrailError


class NotTextError(ContrailError):
    pass


def decode(content: bytes, name: str = "it") -> str:
    """Text in the encoding of its byte order mark, else in UTF-8, else in Windows-1252. Lines end in a line feed."""
    from bs4 import UnicodeDammit  # Capture imports this module where only the standard library is at hand.

    if not content:  # which Beautiful Soup 4.13 would read as "b''"
        return ""
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise NotTextError(f"{name} holds NUL bytes, as a binary file does, or UTF-16 without a byte order mark")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, most_bytes: int | None = None) -> str:
    """The text of a file that the user named, where `-` is standard input."""
    size = -1 if most_bytes is None else most_bytes + 1
    try:
        if str(path) == "-":
            content = sys.stdin.buffer.read(size)
        else:
            with path.open("rb") as file:
                content = file.read(size)
    except OSError as error:
        raise ContrailError(f"cannot read {path}: {error.strerror}") from None
    if most_bytes is not None and len(content) > most_bytes:
        raise ContrailError(f"{path} is larger than {most_bytes // 1_000_000} MB")
    return decode(content, str(path))


def decode_in_task(content: bytes) -> str:
    """For capture, which has only the standard library, often reads just a file's start, and must never fail.

    It reads UTF-8, UTF-16 and UTF-32. Any other byte becomes a replacement character.
    """
    return content.decode(json.detect_encoding(content), errors="replace")
