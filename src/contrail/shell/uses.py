"""What goes into the reading of one program's arguments, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from contrail.shell.options import Arguments

NO_FILE = ("", "-")
"""These operands stand for the standard streams."""


class Unfollowed(Exception):
    """The program was given something with which it may do more than its row in the table tells."""


class NotKnown(Unfollowed):
    """The code that it was given is not at hand. Lint says nothing of that, since capture may well have it."""


class Call(NamedTuple):
    arguments: Arguments
    variables: Mapping[str, str]
    input_text: Callable[[], str]
    """Its standard input, for a program that takes code there. Raises `Unfollowed` where that is not known."""
    code_in: Callable[[str], str]
    """The text of a file of code. Raises `Unfollowed` where that is not known."""


class Copy(NamedTuple):
    source: str
    target: str
    """A file, or the folder that gets the source."""
    removes_source: bool = False
    of_contents: bool = False
    """What is in the source goes straight into the target."""
    is_selective: bool = False
    """Only some of a folder's files are taken."""
    keeps_target: bool = False
    """A target that is there already is left alone, without an error."""


class Unpacking(NamedTuple):
    archive: str
    folder: str
    keeps_names: bool = True
    """Whether each member comes out under its own name."""


class Request(NamedTuple):
    method: str
    url: str
    sends_data: bool = False
    body: str = ""
    is_checked: bool = True
    """Whether it is known to have succeeded where the program's exit status is 0."""
    status: int = 200


class Sent(NamedTuple):
    """A text that a database's client sends."""

    sql: str
    is_checked: bool = True
    """Whether it is known to have succeeded where the client's exit status is 0."""
    log: Literal["result", "unclear", "absent"] = "result"
    """What psql's log has for it. A result means success, but some texts succeed without one, or fail after one."""
    file: str = ""
    """The client sends the statement only if it can open this."""


class Login(NamedTuple):
    """How a program reaches a machine over SSH."""

    root: str
    """The start of the URLs that stand for its files. `/~` follows for the home folder."""
    destination: str
    options: Sequence[str]
    """As both `ssh` and `sftp` take them."""


Client = Literal["psql", "mysql", "sqlite3", "duckdb", "snowsql", "bq"]


class Session(NamedTuple):
    """One connection of a database's client."""

    client: Client
    address: Sequence[tuple[str, str]]
    """The client's own options that choose the server, the user and the database."""
    statements: Sequence[Sent]
    dumps: Callable[[str, str], bool] | None = None
    """Whether it reads a whole table, given the table's schema and name."""


class Use(NamedTuple):
    """What a program does if it succeeds. A place is a URL, or a path as the program was given it."""

    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    copies: Sequence[Copy] = ()
    unpacks: Sequence[Unpacking] = ()
    requests: Sequence[Request] = ()
    sessions: Sequence[Session] = ()
    replaces: bool = False
    """Whether nothing is left of what its `writes` held."""
    good_statuses: Sequence[int] = ()
    """The exit statuses beside 0 with which it has done its work."""
    logins: Sequence[Login] = ()

    def sources(self) -> list[str]:
        return [*self.reads, *(each.source for each in self.copies), *(each.archive for each in self.unpacks)]

    def places(self) -> list[str]:
        targets = [*self.writes, *(each.target for each in self.copies), *(each.folder for each in self.unpacks)]
        return [*self.sources(), *targets, *(request.url for request in self.requests)]

    def shows_on_disk(self) -> bool:
        """Whether its local files tell afterwards all that it has done."""
        return not (self.sessions or self.unpacks or any("://" in place for place in self.places()))


def files(words: Sequence[str]) -> list[str]:
    return [word for word in words if word not in NO_FILE]
