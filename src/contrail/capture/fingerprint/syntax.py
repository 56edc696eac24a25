"""Python as it behaves: without comments, docstrings, layout or secrets, and alike in every version of Python."""

import ast
import hashlib
from collections.abc import Iterator

from contrail.privacy.user_code import without_secrets
from contrail.privacy.words import word_set, words_of

_SECRET_WORDS = word_set(
    "apikey auth credential credentials pass passphrase passwd password pin pw pwd salt secret secrets token"
)
_KINDS_OF_KEY = word_set("access account api encryption fernet private signing")
_IGNORED_FIELDS = ("ctx", "kind", "type_comment", "type_ignores")


def is_secret_name(name: str) -> bool:
    """
    >>> [is_secret_name(name) for name in ("DB_PASSWORD", "PGPASSWORD", "apiKey", "s3_key")]
    [True, True, True, False]
    """
    words = words_of(name)
    if "key" in words and not _KINDS_OF_KEY.isdisjoint(words):
        return True
    return any(word in _SECRET_WORDS or word.endswith(("password", "secret")) for word in words)


def digest(tree: ast.AST) -> str:
    items = []
    secrets: set[ast.Constant] = set()
    pending: list[object] = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Constant):
            items.append("" if item in secrets else without_secrets(repr(item.value)))
        elif isinstance(item, list):
            pending.append("]")
            pending.extend(each for each in reversed(item) if not _is_docstring(each))
        elif isinstance(item, ast.AST):
            items.append(type(item).__name__)
            secrets.update(secrets_bound_by(item))
            # A field that a later Python added is empty in code that an earlier one can run.
            fields = [value for name, value in ast.iter_fields(item) if value and name not in _IGNORED_FIELDS]
            pending.extend(reversed(fields))
        else:
            items.append(str(item))
    return hashlib.sha256("\0".join(items).encode(errors="backslashreplace")).hexdigest()


def secrets_bound_by(node: ast.AST) -> Iterator[ast.Constant]:
    """The literals that a node gives a name such as `password`."""
    for name, value in _named_values(node):
        if value is not None and is_secret_name(name):
            yield from (each for each in ast.walk(value) if isinstance(each, ast.Constant))


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr | None]]:
    match node:
        case ast.Assign(targets, value):
            yield from ((_name_of(target), value) for target in targets)
        case ast.AnnAssign(target, _, value):
            yield _name_of(target), value
        case ast.keyword(str(name), value):
            yield name, value
        case ast.Dict(keys, values):
            yield from zip(map(_name_of, keys), values, strict=True)
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            yield from zip((each.arg for each in positional), reversed(node.defaults), strict=False)
            yield from zip((each.arg for each in node.kwonlyargs), node.kw_defaults, strict=True)


def _name_of(node: ast.expr | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name
        case ast.Subscript(_, key):
            return _name_of(key)
    return ""


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
