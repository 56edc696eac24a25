"""A model: its explores are made of views, and some of its views are queries of explores."""

from collections.abc import Sequence

from contrail.scan.sources.bi.connections import Connection
from contrail.scan.sources.bi.uses import Use
from contrail.scan.sources.looker.definitions import Definitions
from contrail.scan.sources.looker.explores import Explore
from contrail.scan.sources.looker.project import File, Project
from contrail.scan.sources.looker.views import Views


class Model:
    def __init__(self, project: Project, files: Sequence[File], connection: Connection) -> None:
        self.connection = connection
        self.explores = Definitions(files, "explores")
        self._views = Views(project, files, connection, self._query)
        self._explores: dict[str, Explore] = {}

    def explore(self, name: str) -> Explore | None:
        if name not in self._explores and (block := self.explores.get(name)):
            self._explores[name] = Explore(self._views, block)
        return self._explores.get(name)

    def whole(self, name: str) -> Use:
        explore = self.explore(name)
        return explore.whole() if explore else self._views.missing.use

    def _query(self, name: str, fields: Sequence[str]) -> Use:
        explore = self.explore(name)
        return explore.query(fields) if explore else self._views.missing.use
