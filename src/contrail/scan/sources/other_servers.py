"""Tables on other servers, in SQL where stand-ins take the place of unknown values."""

from contrail.capture.databases.unfollowed import OTHER_SERVER
from contrail.model.gaps import ANYWHERE, Gap
from contrail.sql.types import RemoteTable, SqlNode


def whole_name(node: SqlNode) -> str:
    """All that goes into a dataset's name, to search it for stand-ins."""
    if not isinstance(node, RemoteTable):
        return str(node)
    server = node.server
    return " ".join([server.host, server.port, server.database, server.schema, str(node)])


def gap_on(system: str) -> Gap:
    """For a table that cannot be named, on a server of this kind. "" stands for any kind."""
    return Gap(OTHER_SERVER, "statement", None, (f"{system}://" if system else ANYWHERE,))
