"""Print users' text as text, and show progress where a person is watching."""

from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def printable(text: str) -> str:
    """Control characters spelled out, so that a name can neither move the cursor nor fake a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def plain_console(**options: Any) -> Console:
    """A console that reads no markup or emoji codes in what it prints, and cuts no line."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, **options)


def progress_bar() -> Progress:
    console = plain_console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
