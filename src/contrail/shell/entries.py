"""The kinds of row in the table of programs."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import NamedTuple

from contrail.shell.options import Options
from contrail.shell.uses import Call, Use


class NoData(NamedTuple):
    """Moves no data."""

    unless: str = ""
    """The arguments with which it does."""
    may_be_python: bool = False


class Reach(NamedTuple):
    """What a program could have reached where it was not followed. Every program reaches the local files."""

    systems: tuple[str, ...] = ()
    """What else it reaches, unless its arguments name the hosts or buckets."""
    unless: str = ""
    """A regular expression for the start of an argument with which it may reach anything."""
    host_options: str = ""
    port_options: str = "--port"


class Tool(NamedTuple):
    """Moves data. It is a gap without a `use`, and with an option that is not listed."""

    use: Callable[[Call], Use] | None = None
    options: Options = Options()
    reach: Reach = Reach()
    respell: Callable[[list[str]], list[str]] = list
    """Puts arguments of an unusual form as others have them."""


class Wrapper(NamedTuple):
    """Runs the command that follows its own arguments."""

    options: Options = Options()
    own_operands: int = 0
    folder_options: str = ""
    python_options: str = ""
    """With one of these, the command is a Python module or script."""
    lookup_options: str = ""
    """With one of these, it runs nothing."""
    takes_assignments: bool = False
    adds_arguments: bool = False
    drops_environment: bool = False
    is_python: bool = False
    """It joins the recording, and so counts the Pythons that it starts."""


class OwnLineage(NamedTuple):
    """Reports its own lineage, if the task has given it the settings for that."""

    is_python: bool


class Subcommands(NamedTuple):
    """Its first operand chooses the entry."""

    entries: Mapping[str, "Entry"]
    options: Options = Options()
    folder_options: str = ""
    reach: Reach = Reach()
    """Of the subcommands that have no entry, where that is known."""


class Special(Enum):
    """Those that the reader has a method for."""

    SHELL = "runs a script, from `-c` or a file"
    SOURCE = "runs a script in the same shell"
    EVAL = "runs its operands in the same shell"
    FIND = "may run a command for each file"
    TRAP = "runs its first operand later"
    CHANGES_FOLDER = "changes the working directory"
    SETS_VARIABLES = "sets the variables in its operands"
    UNSETS_VARIABLES = "removes the variables in its operands"
    PYTHON = "is the interpreter"
    PYTHON_PROGRAM = "is written in Python"


Entry = NoData | Tool | Wrapper | OwnLineage | Subcommands | Special
