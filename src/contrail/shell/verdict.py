"""What the reader has found out about a command."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from contrail.model.gaps import ANYWHERE, LOCAL_FILES
from contrail.shell.splitting import EXPANDED
from contrail.shell.uses import Use

_PLAIN_NAME = re.compile(r"[\w.+-]{1,60}")


class Gap(NamedTuple):
    """Something that may move data unseen. Its texts may name a program, but never an argument."""

    subject: str
    """What was run, as lint words it."""
    reason: str
    """As a partial run words it."""
    program: str = ""
    """As it is written, which need not be fit to show."""
    systems: tuple[str, ...] = (ANYWHERE, LOCAL_FILES)
    """Its scope, whose hosts may be data."""


Certainty = Literal["ran", "inferred", "possible"]
"""A command `ran` if its shell said so. It is `inferred` if its script has no way around it."""


class Action(NamedTuple):
    """What one program or redirection does with data."""

    use: Use
    folder: str | None
    environment: Mapping[str, str]
    certainty: Certainty
    gap: Gap
    """Stands for it, should one of its places not be found."""
    program: str = ""
    """As it was started. Empty for a redirection."""
    witnesses: tuple[str, ...] = ()
    """The files that its output is redirected to, which show whether it ran."""
    has_replied: bool = False
    """Whether the program itself has told how its requests or statements ended."""


def _ran(subject: str, program: str = "") -> Gap:
    return Gap(subject, f"ran {subject}", program)


def unknown_program(program: str) -> Gap:
    if EXPANDED in program:
        return _ran("a program that a shell variable names", program)
    return _ran(program if _PLAIN_NAME.fullmatch(program) else "a program", program)


UNREADABLE_SCRIPT = _ran("a script that cannot be read")
WINDOWS_SCRIPT = _ran("a script with Windows line endings")
MISENCODED_SCRIPT = _ran("a script in UTF-16 or with a byte order mark")
UNKNOWN_SYNTAX = _ran("a script whose syntax is not understood")
TOO_LARGE = _ran("a script that is too long or too deeply nested")
MOVED_FUNCTION = _ran("a shell function after a change of folder or PYTHONPATH")
CHANGED_CODE = _ran("a file of code that the same script changed afterwards")
NETWORK_REDIRECTION = _ran("a redirection to the network")
UNKNOWN_INPUT = Gap(
    "a redirection from a file that a shell variable names",
    "read a file that a shell variable names",
    systems=(LOCAL_FILES,),
)
UNKNOWN_OUTPUT = Gap(
    "a redirection to a file that a shell variable names",
    "wrote to a file that a shell variable names",
    systems=(LOCAL_FILES,),
)
UNKNOWN_FOLDER = _ran("a redirection in a folder that is not known")._replace(systems=(LOCAL_FILES,))
UNWATCHED_PYTHON = Gap(
    "a Python that ignores or loses the task's PYTHONPATH", "started a Python that could not be watched", "python"
)


class Verdict:
    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        """Empty if all that the command does is accounted for."""
        self.pythons = 0
        """How many Pythons it starts that should join the recording."""
        self.actions: list[Action] = []
        self.good_statuses = [0]
        """For a verdict on one command, the exit statuses with which that has done its work."""
        self.commands: list[list[str]] = []
        """The words of each command that may move data, without its wrappers."""
        self.assignments: list[str] = []
        self.values: list[str] = []
        """Every argument and assigned value, any of which may be a secret."""
