"""The facet that stands for a piece of code: where it is, and a hash that changes when it does."""

import ast
import hashlib
import inspect
import linecache
import textwrap
import tokenize
import types
from contextlib import suppress
from typing import Any

from contrail.model import facets
from contrail.model.facets import Json


def code_facet(function: Any, text: str, file: str | None = None) -> Json:
    """For a Python function, or None, together with any `text` that also decides what it does."""
    digest = hashlib.sha256(text.encode(errors="backslashreplace"))
    place: Json = {"file": file, "line": 1} if file else {}
    if code := getattr(inspect.unwrap(function), "__code__", None):
        place = {"file": code.co_filename, "line": code.co_firstlineno}
        digest.update(_behaviour(code).encode(errors="backslashreplace"))
    return facets.facet(facets.CODE, hash=digest.hexdigest()[:32], **place)


def _behaviour(code: types.CodeType) -> str:
    """The source without its comments, its layout or its place in the file."""
    # inspect.getsource would first search every loaded module for this file.
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    text = repr(code.co_names)
    with suppress(SyntaxError, IndexError, tokenize.TokenError):
        text = "".join(inspect.getblock(lines)) or text
        text = ast.unparse(ast.parse(textwrap.dedent(text)))
    return text
