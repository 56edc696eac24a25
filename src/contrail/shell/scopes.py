"""Which systems a program could reach, where it ran unseen. The entries are those of `model/gaps.py`."""

import re
from itertools import pairwise

from contrail.model import addresses
from contrail.model.gaps import ANYWHERE, LOCAL_FILES
from contrail.shell.entries import Reach
from contrail.shell.splitting import EXPANDED

_URL = re.compile(r"""[A-Za-z][A-Za-z0-9+]{0,30}://[^\s/?#"']{0,1000}""")
_HOST = re.compile(r"[A-Za-z0-9][\w.-]*")
_UNKNOWN = Reach((ANYWHERE,), host_options="-h --host")


def scope_of(words: list[str], reach: Reach | None) -> tuple[str, ...]:
    """Of a program with its arguments.

    >>> scope_of(["pg_dump", "-h", "db", "-p", "5433", "shop"], Reach(("postgres://",), "", "-h", "-p"))
    ('file', '//db:5433')
    """
    return tuple(dict.fromkeys(_entries(words, reach)))


def _entries(words: list[str], reach: Reach | None) -> tuple[str, ...]:
    arguments = words[1:]
    if reach is None or reach == Reach((ANYWHERE,)):
        return (ANYWHERE, LOCAL_FILES, *_named_systems(arguments, _UNKNOWN))
    if reach.unless and any(re.match(reach.unless, word) for word in arguments):
        return (ANYWHERE, LOCAL_FILES, *reach.systems, *_named_systems(arguments, reach))
    if not reach.systems:
        return (LOCAL_FILES,)
    named = _named_systems(arguments, reach)
    if named and not any(map(_may_name_a_system, arguments)):
        return (LOCAL_FILES, *named)
    return (LOCAL_FILES, *reach.systems, *named)


def _named_systems(arguments: list[str], reach: Reach) -> list[str]:
    named = []
    for word in arguments:
        for url in _URL.findall(word):
            if EXPANDED not in url.rpartition("@")[2]:
                named += addresses.of_url(url)
    host = _value_of(reach.host_options, arguments)
    if _HOST.fullmatch(host):
        port = _value_of(reach.port_options, arguments)
        named += addresses.of_endpoint(host, int(port) if port.isdecimal() else None)
    return named


def _value_of(options: str, arguments: list[str]) -> str:
    """The last one counts, as it does for most programs."""
    names = options.split()
    value = ""
    for word, following in pairwise([*arguments, ""]):
        name, equals, attached = word.partition("=")
        if name in names:
            value = attached if equals else following
    return value


def _may_name_a_system(word: str) -> bool:
    """Whether a shell variable stands where a URL or its host could."""
    if word.startswith(EXPANDED):
        return True
    return any(EXPANDED in url.rpartition("@")[2] for url in _URL.findall(word))
