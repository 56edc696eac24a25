"""The parameters that Marquez's routes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

import msgspec
from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator, BeforeValidator

from contrail.server.source import StoreSource
from contrail.store.database.db import Db, Row, storable
from contrail.support.errors import ContrailError

PREFIX = "/api/v1"
MAX_PAGE = 10_000
MAX_TEXT_LENGTH = 100_000

_T = TypeVar("_T")
_JAVA_INT = 2**31 - 1


@dataclass
class Window:
    """Any limit may be asked for, as scripts that want everything do, but a page is never cut short in silence."""

    limit: int
    offset: int

    def rows(self, db: Db, query: Any) -> Sequence[Row]:
        return self._checked(db.rows(query.offset(self.offset).limit(min(self.limit, MAX_PAGE + 1))))

    def of(self, items: Sequence[_T]) -> Sequence[_T]:
        return self._checked(items[self.offset : self.end])

    @property
    def end(self) -> int:
        return self.offset + min(self.limit, MAX_PAGE + 1)

    def _checked(self, page: Sequence[_T]) -> Sequence[_T]:
        if len(page) > MAX_PAGE:
            raise ContrailError(f"a page holds at most {MAX_PAGE:,} items: lower `limit`, and page with `offset`")
        return page


Count = Annotated[int, Query(ge=0, le=_JAVA_INT)]


async def _window(limit: Count = 100, offset: Count = 0) -> Window:
    return Window(limit, offset)


async def _source(request: Request) -> StoreSource:
    source: StoreSource = request.app.state.source
    return source


ANY_CASE = BeforeValidator(str.upper)
"""For a choice among words in capitals."""

Name = Annotated[str, Path(), AfterValidator(lambda sent: storable(unquote(sent)))]
NodeId = Annotated[str, Query(alias="nodeId", description="`dataset:NAMESPACE:NAME` or `job:NAMESPACE:NAME`")]
Page = Annotated[Window, Depends(_window)]
Source = Annotated[StoreSource, Depends(_source)]
Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]
