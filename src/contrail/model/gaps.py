"""A gap is work of a run that Contrail could not follow. Its scope says which data that work could have touched.

Each entry of a scope is one of these:

    postgres://db:5432   one namespace; `file` is the local files
    kafka://             any system of one kind
    //db:5432            whatever listens at an address; `*` stands for an unknown port, or a host that may be data
    *                    anything that the task could have connected to
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from contrail.model import systems
from contrail.model.facets import Json

GapKind = Literal["program", "library", "connection", "statement", "elsewhere", "limit", "fault"]
"""`elsewhere` is work that ran outside the task's processes, and `fault` is a failure to watch."""

ANYWHERE = "*"
LOCAL_FILES = "file"
USED_NATIVE_CODE = "used native code of"
LOOPBACK = ("localhost", "127.0.0.1", "::1", "[::1]")


class Gap(NamedTuple):
    """All its texts are shown to users, so none holds a data value."""

    reason: str
    kind: GapKind = "fault"
    subject: str | None = None
    """The program or library."""
    systems: tuple[str, ...] = (ANYWHERE,)

    @property
    def is_open(self) -> bool:
        """Whether it may have reached systems that it does not name."""
        return ANYWHERE in self.systems

    def names(self, namespace: str) -> bool:
        """Whether its scope points at a namespace. An open gap may also reach others.

        >>> Gap("used the network", systems=("//db:5432",)).names("postgres://db")
        True
        >>> Gap("used the network", systems=("//db:5432",)).names("file")
        False
        """
        return any(_points_at(entry, namespace) for entry in self.systems)

    def could_reach(self, namespace: str) -> bool:
        return self.is_open or self.names(namespace)


def reasons_of(gaps: Iterable[Gap]) -> list[str]:
    return list(dict.fromkeys(gap.reason for gap in gaps))


def gap_json(gap: Gap) -> Json:
    return gap._asdict() | {"systems": list(gap.systems)}


def _points_at(entry: str, namespace: str) -> bool:
    if entry == namespace:
        return True
    scheme, _, address = namespace.partition("://")
    system = systems.of_scheme(scheme)
    if entry.endswith("://"):
        return systems.of_scheme(entry.removesuffix("://")) == system
    if entry.startswith("//") and system.address == "host":
        return _listens_at(system, address, entry.removeprefix("//"))
    return False


def _listens_at(system: systems.System, address: str, endpoint: str) -> bool:
    wanted_host, _, wanted_port = endpoint.rpartition(":")
    host, _, port = address.rpartition(":")
    if host and port.isdigit():
        ports = {port}
    else:
        host = address
        ports = {str(default) for default in (system.port, *system.other_ports)}
    if wanted_port == ANYWHERE:
        is_at_port = not system.holds_files or system.port is not None
    else:
        is_at_port = wanted_port in ports
    return is_at_port and _is_same_host(system, wanted_host.lower(), host.lower())


def _is_same_host(system: systems.System, wanted: str, host: str) -> bool:
    if wanted in (ANYWHERE, host) or (wanted in LOOPBACK and host in LOOPBACK):
        return True
    return system.standard_host is not None and system.standard_host(wanted) == host
