"""LookML's text as dictionaries, through `lkml`."""

import re
from typing import Any

from lkml.lexer import Lexer
from lkml.parser import Parser
from lkml.simple import DictVisitor

from contrail.support.errors import ContrailError


class _Lexer(Lexer):
    """`lkml`'s own never gets past a single `;` outside SQL, as in `;;;`. It looks at that one place for ever."""

    _last_semicolon = -1

    def peek_multiple(self, length: int) -> str:
        text: str = super().peek_multiple(length)
        if text.startswith(";") and not text.startswith(";;"):
            if self._last_semicolon == self.index:
                raise SyntaxError(f"on line {self.line_number}")
            self._last_semicolon = self.index
        return text


def parse(text: str, name: str) -> dict[str, Any]:
    try:
        # lkml takes only a space, a tab and a line feed for blanks.
        tokens = _Lexer(re.sub(r"[\xa0\f\v\x1a\ufeff]", " ", text) + "\n").scan()
        content: dict[str, Any] = DictVisitor().visit(Parser(tokens).parse())  # type: ignore[no-untyped-call]
    except SyntaxError as error:
        line = re.search(r"on line \d+", str(error))
        raise ContrailError(f"{name} is not valid LookML {line[0] if line else ''}".strip()) from None
    except IndexError:
        raise ContrailError(f"{name} is not valid LookML: a quote or the ;; after some SQL is missing") from None
    except RecursionError:
        raise ContrailError(f"{name} is nested too deeply") from None
    except (KeyError, TypeError, ValueError, AttributeError):
        raise ContrailError(f"{name} is not valid LookML: a parameter is repeated, or has the wrong form") from None
    return content
