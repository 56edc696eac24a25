"""Describe and call the questions that are tools. This needs no SDK."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from contrail import answers
from contrail.answers import Question
from contrail.mcp.shortening import shortened
from contrail.model.facets import Json
from contrail.support.errors import ContrailError
from contrail.support.json_schema import schema_of

Ask = Callable[[str, Mapping[str, Any]], Json]
"""Asks a question by its name, as the user of the assistant."""

_PAGE_LENGTH = 20


class _Continuation(msgspec.Struct):
    """The arguments that every tool has beside its question's."""

    part: Annotated[str, Meta(max_length=500, description="Return only this part, as `more` names it.")] | None = None
    start: Annotated[int, Meta(ge=0, description="With `part`: the position of the first item to return.")] = 0


def offered() -> dict[str, Question]:
    return {name: question for name, question in answers.QUESTIONS.items() if question.is_tool}


def input_schema(question: Question) -> Json:
    schema = schema_of(question.arguments)
    for name, value in _own_defaults(question).items():
        schema["properties"][name]["default"] = value
    schema["properties"] |= schema_of(_Continuation)["properties"]
    return schema


def call(ask: Ask, name: str, arguments: Mapping[str, Any]) -> Json:
    tools = offered()
    if name not in tools:
        raise ContrailError(f"{name[:200]!r} is not one of the tools: {', '.join(tools)}")
    try:
        wanted = msgspec.convert(arguments, _Continuation)
    except msgspec.ValidationError as error:
        raise ContrailError(f"{name}: {error}") from None
    if wanted.start and wanted.part is None:
        raise ContrailError(f"{name}: `start` needs a `part`")
    given = {key: value for key, value in arguments.items() if key not in _Continuation.__struct_fields__}
    answers.check(name, given)
    return shortened(ask(name, _own_defaults(tools[name]) | given), wanted.part, wanted.start)


def _own_defaults(question: Question) -> Json:
    """A question that has pages of its own gives an assistant shorter ones."""
    return {"limit": _PAGE_LENGTH} if "offset" in question.arguments.__struct_fields__ else {}
