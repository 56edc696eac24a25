"""Scripts and a task's arguments, reduced to what is code in them."""

import ast
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePath

from contrail.capture.fingerprint import definitions, syntax
from contrail.privacy.user_code import MAX_FILE_BYTES, UserCode, without_secrets
from contrail.privacy.words import TOKEN
from contrail.support.text_files import decode_in_task

_QUOTED = r"""'[^'\n]*'|"(?:[^"\\\n]|\\.)*\""""
_HASH_COMMENT = re.compile(rf"({_QUOTED})|(?<!\S)#[^\n]*")
_SLASH_COMMENT = re.compile(rf"({_QUOTED})|(?<!\S)//[^\n]*|/\*.*?\*/", re.DOTALL)
_SQL_VALUE_OR_COMMENT = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/|\b\d+\b", re.DOTALL)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+]+)?|\d{8,}")
"""As in a script that another task renders for each run."""
_TEMPORARY_NAME = re.compile(r"tmp\w{8}")
_ASSIGNMENT = re.compile(rf"\b(\w+)=(?:{_QUOTED}|\S+)")


def of_script(path: str) -> str | None:
    """None if it cannot be read."""
    try:
        with open(path, "rb") as file:
            text = decode_in_task(file.read(MAX_FILE_BYTES))
    except (OSError, ValueError):
        return None
    suffix = os.path.splitext(path)[1].lower()
    tree = definitions.parse(text) if suffix == ".py" else None
    if tree:
        return syntax.digest(tree)
    if suffix in (".sql", ".hql"):
        # A dump has new rows every day, and the same words before them.
        statements = sql_outline(text).partition("FROM stdin")[0]
        return " ".join(dict.fromkeys(TOKEN.findall(statements)))
    if suffix in (".js", ".ts", ".scala"):
        text = _SLASH_COMMENT.sub(r"\1", text)
    return " ".join(_DATE.sub("", _without_comments_or_secrets(text)).split())


def sql_outline(sql: str) -> str:
    return _SQL_VALUE_OR_COMMENT.sub(" ", sql)


def _without_comments_or_secrets(text: str) -> str:
    text = without_secrets(_HASH_COMMENT.sub(r"\1", text))
    return _ASSIGNMENT.sub(lambda found: found[1] if syntax.is_secret_name(found[1]) else found[0], text)


class Wording:
    """Keeps those words of a text that the user's code or settings spell out.

    A text that was computed as the DAG file was read may also hold a time, an address, a random name or a secret.
    """

    def __init__(self, home: str | None, template_files: Iterable[str] = ()) -> None:
        """`home` is the file that defines the task."""
        self._home = home
        self._template_files = template_files

    def words(self, text: str) -> list[str]:
        if not text:
            return []
        # Numbers count only in a text that is written out, since any time of day has some that code has too.
        is_written_out = any(map(str.isalpha, text)) and self._code.spells(text)
        for value in self._not_code:
            text = text.replace(value, " ")
        tokens = TOKEN.findall(_without_comments_or_secrets(text).casefold())
        if is_written_out:
            return tokens
        return [word for token in tokens if not token[0].isdigit() for word in self._spelled(token)]

    def _spelled(self, token: str) -> list[str]:
        if self._has(token):
            return [token]
        if _TEMPORARY_NAME.fullmatch(token):  # by chance its pieces may be words, as in `tmp_4kq9x_1`
            return []
        pieces = [piece for piece in token.split("_") if piece and not piece[0].isdigit()]
        return pieces if all(map(self._has, pieces)) else []

    def _has(self, word: str) -> bool:
        return self._code.has_word(word)

    @cached_property
    def _code(self) -> UserCode:
        code = UserCode()
        for path in self._template_files:
            code.add_file(path)
        if self._home:
            code.add_file(self._home)
        return code

    @cached_property
    def _not_code(self) -> list[str]:
        """Secrets, and the folders where this machine keeps the code. The longest come first."""
        values = {value for name, value in os.environ.items() if syntax.is_secret_name(name) and len(value) > 3}
        if self._home:
            values.update(str(folder) for folder in PurePath(self._home).parents if len(folder.parts) > 2)
            tree = definitions.parse(self._code.sources.get(self._home, ""))
            written = [each.value for node in ast.walk(tree or ast.Pass()) for each in syntax.secrets_bound_by(node)]
            values.update(each for each in written if isinstance(each, str) and len(each) > 3)
        return sorted(values, key=lambda value: (-len(value), value))
