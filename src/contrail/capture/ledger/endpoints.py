"""Give endpoints the names that are sent, and keep their number bounded."""

import copy
from functools import cached_property

from contrail.model.endpoints import ANY
from contrail.model.lineage import DatasetId, FileId
from contrail.privacy.endpoints import EndpointNames
from contrail.privacy.user_code import UserCode

MAX_UNNAMED = 1_000
"""So many wait for their names until the end, when all the task's code and settings are known."""
MAX_NAMED = 500
MAX_CLIENT_FILES = 1_000


class Endpoints:
    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._client_files: set[str] = set()
        self._unnamed: set[DatasetId] = set()
        self._named: set[DatasetId] = set()

    def add_client(self, files: tuple[str, ...]) -> None:
        if len(self._client_files) < MAX_CLIENT_FILES:
            self._client_files.update(files)

    def node_of(self, endpoint: DatasetId) -> DatasetId:
        """In a crawl, an endpoint is named at once. Once there are too many names too, it is only its host."""
        if endpoint in self._unnamed or len(self._unnamed) < MAX_UNNAMED:
            self._unnamed.add(endpoint)
            return endpoint
        named = self._early_names.name(endpoint)
        if named in self._named or len(self._named) < MAX_NAMED:
            self._named.add(named)
            return named
        return FileId(named.namespace, f"/{ANY}")

    def final_name(self, endpoint: DatasetId) -> FileId:
        return self._final_names.name(endpoint)

    @cached_property
    def _early_names(self) -> EndpointNames:
        # The code reads its files only once, and more may follow.
        return EndpointNames(copy.copy(self._code), self._client_files)

    @cached_property
    def _final_names(self) -> EndpointNames:
        return EndpointNames(self._code, self._client_files)
