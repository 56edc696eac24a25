"""Ask a store or a server by the question's own function, so that mypy checks the arguments and knows the reply.

reply = ask(backend, impact, name="dim.orders", column="amount")
"""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from contrail import answers
from contrail.model.facets import Json
from contrail.store.database.db import Db

Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")


class Asked(Protocol):
    def ask(self, question: str, /, **arguments: Any) -> Json: ...


class Changed(Protocol):
    def change(self, action: str, /, **arguments: Any) -> Json: ...


def ask(
    backend: Asked,
    question: Callable[Concatenate[Db, Arguments], Reply],
    /,
    *_: Arguments.args,
    **arguments: Arguments.kwargs,
) -> Reply:
    return cast(Reply, backend.ask(answers.name_of(question, answers.QUESTIONS), **arguments))


def change(
    backend: Changed,
    action: Callable[Concatenate[Db, Arguments], Reply],
    /,
    *_: Arguments.args,
    **arguments: Arguments.kwargs,
) -> Reply:
    return cast(Reply, backend.change(answers.name_of(action, answers.CHANGES), **arguments))
