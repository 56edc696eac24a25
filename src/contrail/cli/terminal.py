"""Rich's console and progress bar, set up to take users' text as text."""

from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def plain_console(**options: Any) -> Console:
    """A console that reads no markup or emoji codes in what it prints, and cuts no line."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, **options)


def progress_bar() -> Progress:
    console = plain_console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
