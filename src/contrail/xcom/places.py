"""Find an object's base path from the URL in a row, and refuse a URL that leads anywhere else."""

from collections.abc import Iterable
from typing import NamedTuple

from contrail.storage.paths import BasePath, is_contained
from contrail.xcom.config import PATH_SETTING
from contrail.xcom.errors import XComError
from contrail.xcom.locations import is_object_name


class Place(NamedTuple):
    base: BasePath
    name: str

    @property
    def url(self) -> str:
        return self.base.url(self.name)


def place_of(url: str, bases: Iterable[BasePath]) -> Place:
    """Whoever can write a row chooses its URL, so only an XCom object below a configured path is followed."""
    for base in bases:
        name = base.name_of(url)
        if not name:
            continue
        if not is_contained(name) or not is_object_name(name):
            raise XComError(f"Refusing to follow {url}: it is not the name of an XCom object below {base}")
        return Place(base, name)
    raise XComError(
        f"The XCom object {url} is not below {PATH_SETTING}. "
        "If that has changed, list the old path in [contrail] xcom_earlier_paths"
    )
