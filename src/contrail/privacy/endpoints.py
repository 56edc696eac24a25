"""Put `*` in the place of each part of an endpoint that no code or setting spells out, since it may be data."""

import re
from collections.abc import Collection
from functools import cached_property

from contrail.model.endpoints import ANY
from contrail.model.gaps import LOOPBACK
from contrail.model.lineage import DatasetId, FileId
from contrail.privacy.user_code import Spelling, UserCode, read_text

_HOST_AND_PORT = re.compile(r"(.*?)(:\d+)?", re.DOTALL)
_SECRET_NAME = r"(?i:key|token|secret|passw(?:or)?d|pwd|credentials?|auth)"
_SECRET_VARIABLE = re.compile(rf"{_SECRET_NAME}(?:_|$)")
_ASSIGNED_SECRET = re.compile(rf"""{_SECRET_NAME}["']?(?:: str)? ?[=:] ?["']([^\s"'/]{{8,}})["']""")
_LITERAL = re.compile(r"""(?<=["'])[^\s"']+(?=["'])""")


class EndpointNames:
    """The cheap sources come first, so that a client's code is read only for a part that they leave in doubt."""

    def __init__(self, code: UserCode, client_files: Collection[str]) -> None:
        """`client_files` are those of the installed packages that made the requests."""
        self._code = code
        self._client_files = client_files

    def name(self, endpoint: DatasetId) -> FileId:
        segments = [self._segment(segment) for segment in endpoint.name.split("/")[1:]]
        return FileId(self.namespace(endpoint.namespace), "/" + "/".join(segments))

    def namespace(self, namespace: str) -> str:
        scheme, _, authority = namespace.partition("://")
        address = _HOST_AND_PORT.fullmatch(authority)
        assert address  # the pattern fits any text
        host = self._host(address[1])
        if host == ANY:
            return f"{scheme}://{ANY}"
        return f"{scheme}://{host}{address[2] or ''}"

    def _host(self, host: str) -> str:
        """Code may spell out only the domain, as in `f"{shop}.example.com"`."""
        if host in LOOPBACK or self._is_spelled(host.strip("[]")):
            return host
        labels = host.split(".")
        if not labels[-1].isalpha():  # an IP address
            return ANY
        for start in range(1, len(labels) - 1):
            domain = ".".join(labels[start:])
            if self._is_spelled(f".{domain}"):
                own = ".".join(labels[:start])
                return host if self._is_spelled(own) else f"{ANY}.{domain}"
        return ANY

    def _segment(self, segment: str) -> str:
        if segment in ("", ANY):
            return segment
        if segment in self._secrets:
            return ANY
        if self._is_spelled(segment):
            return segment
        # Code may join a name to its suffix or to a date, as in `f"{table}_{day}.csv"`.
        stem, _, suffix = segment.partition(".")
        parts = [part for part in (*stem.split(ANY), suffix) if part.strip("-_")]
        if stem not in self._secrets and all(map(self._is_spelled_part, parts)):
            return segment
        return ANY

    def _is_spelled_part(self, part: str) -> bool:
        return self._is_spelled(part) or self._is_spelled(part.strip("-_"))

    def _is_spelled(self, text: str) -> bool:
        return self._code.spells(text) or self._set_up.spells(text) or self._clients.spells(text)

    @cached_property
    def _set_up(self) -> Spelling:
        """Variables, connections and the environment."""
        environment = [value for name, value in self._code.environment().items() if not _SECRET_VARIABLE.search(name)]
        return Spelling([*environment, *self._code.given_names()])

    @cached_property
    def _clients(self) -> Spelling:
        return Spelling(text for file in self._client_files for text in _LITERAL.findall(read_text(file)))

    @cached_property
    def _secrets(self) -> set[str]:
        """A plain word is left out, since `sort_key="customers"` is no secret."""
        assigned = (text for source in self._code.sources.values() for text in _ASSIGNED_SECRET.findall(source))
        return {text for text in assigned if not text.isalpha()}
