"""Give the gaps of a finished recording their last scope."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cached_property

from contrail.model import addresses, systems
from contrail.model.gaps import LOOPBACK, Gap
from contrail.privacy.user_code import UserCode

MAX_SYSTEMS = 50


class Scopes:
    def __init__(self, code: UserCode, reachable: Collection[str], namespaces: Iterable[str]) -> None:
        """`reachable` has the systems of the task's connections, and `namespaces` those of its datasets."""
        self._code = code
        self._known = {*reachable, *filter(_is_remote, namespaces)}

    def finish(self, gaps: list[Gap]) -> list[Gap]:
        """Gaps that differ only in their scope become one."""
        merged: dict[Gap, list[str]] = {}
        for gap in gaps:
            merged.setdefault(gap._replace(systems=()), []).extend(self._told(gap))
        # A program that is open may have been given what another program of the task was.
        named_in_commands = {entry for gap, scope in merged.items() if gap.kind == "program" for entry in scope}
        known = self._known.union(filter(addresses.host_of, named_in_commands))
        finished = []
        for unscoped, scope in merged.items():
            gap = unscoped._replace(systems=tuple(scope))
            if gap.is_open:
                scope += sorted(known)
            finished.append(gap._replace(systems=_shortened(scope)))
        return finished

    def _told(self, gap: Gap) -> list[str]:
        """A host that a socket or a command was given may be data."""
        if gap.kind not in ("connection", "program"):
            return list(gap.systems)
        return [entry if self._may_tell(entry) else addresses.without_host(entry) for entry in gap.systems]

    def _may_tell(self, entry: str) -> bool:
        host = addresses.host_of(entry)
        if host is None or host in LOOPBACK or entry in self._known:
            return True
        return host in self._given_hosts or self._code.spells(host)

    @cached_property
    def _given_hosts(self) -> set[str]:
        texts = [*self._known, *self._code.given_names(), *os.environ.values()]
        return set(re.findall(r"[\w.-]+", "\n".join(texts).lower()))


def _is_remote(namespace: str) -> bool:
    scheme = namespace.partition(":")[0]
    system = systems.of_scheme(scheme)
    return system is not systems.FILE and system.scheme != "xcom" and ":memory:" not in namespace


def _shortened(scope: list[str]) -> tuple[str, ...]:
    entries = tuple(dict.fromkeys(scope))
    if len(entries) <= MAX_SYSTEMS:
        return entries
    wider = (addresses.without_host(entry) if addresses.host_of(entry) else entry for entry in entries)
    return tuple(dict.fromkeys(wider))
