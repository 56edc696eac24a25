"""The facet that stands for a piece of code: where it is, and hashes that change when it does.

The `hash` covers what is known before a run, and so is the same whichever path the run takes. The `parts` are the
scripts and modules that it then turned out to use. The store compares a part only between runs that both used it.
"""

import functools
import hashlib
import inspect
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath
from types import FunctionType, MethodType

from contrail.capture.fingerprint import syntax, texts
from contrail.capture.fingerprint.definitions import Definitions
from contrail.capture.observation import Observation
from contrail.model import facets
from contrail.model.facets import Json

MAX_PARTS = 200
_MOST_VALUES = 5_000
_MOST_DEPTH = 8


class Fingerprint:
    def __init__(self, home: str | None, template_files: Iterable[str] = ()) -> None:
        """`home` is the DAG file or the script."""
        self.place: Json = {}
        self._home = home
        self._started = time.time()
        self._definitions = Definitions()
        self._wording = texts.Wording(home, template_files)
        self._texts: list[str] = []
        self._declared: list[str] | None = None
        self._functions: set[FunctionType] = set()
        self._values_left = _MOST_VALUES

    def add_script(self, path: str) -> None:
        self.place = {"file": path, "line": 1}
        # Reading a script that comes through a pipe would leave nothing for Python.
        if os.path.isfile(path):
            self._texts.append(texts.of_script(path) or "")

    def add_name(self, name: str) -> None:
        self._texts.append(name)

    def add_class(self, kind: type) -> list[type]:
        """Return those of the class and its bases that are the user's own."""
        return [each for each in kind.__mro__ if self._definitions.add_class(each)]

    def add_value(self, name: str, value: object) -> None:
        """An argument of the task. The functions and classes in it count with all that they refer to."""
        words = [] if syntax.is_secret_name(name) else self._distinct_words(value)
        if words:
            self._texts += [name, *words]

    def declare(self, names: object) -> None:
        """The task's inlets and outlets, which are a part of their own."""
        self._declared = list(self._words(names, _MOST_DEPTH))

    def facet(self, seen: Observation | None = None) -> Json:
        # Parts are keyed with this, which is never sent. So nobody can try guesses at a small file's content.
        key = _hash(*self._texts, *sorted(self._definitions.digests))
        parts = {}
        if self._declared is not None:
            parts[facets.DECLARED_PART] = _hash(key, *self._declared)[:16]
        used_files = seen.used_code if seen else ()
        for path in sorted(filter(self._is_part, used_files))[:MAX_PARTS]:
            text = texts.of_script(path)
            if text is not None:
                parts[_hash(key, self._name_of(path))[:16]] = _hash(key, text)[:16]
        for path, digest in seen.code_elsewhere.items() if seen else ():
            parts[_hash(key, "elsewhere", path)[:16]] = _hash(key, digest)[:16]
        return facets.facet(facets.CODE, hash=_hash(key)[:32], parts=parts, **self.place)

    def _is_part(self, path: str) -> bool:
        """Not a file that the hash covers as far as the task refers to it, nor one that the run has made."""
        if path == self._home or self._definitions.has_read(path):
            return False
        return os.path.isfile(path) and os.path.getmtime(path) < self._started

    def _name_of(self, path: str) -> str:
        """The same wherever the project is checked out."""
        name = os.path.relpath(path, os.path.dirname(self._home)) if self._home else path
        return path if name.startswith(os.path.join(os.pardir, os.pardir)) else name

    def _distinct_words(self, value: object) -> list[str]:
        """A list of the last days has the same words whatever its length."""
        words = list(self._words(value, _MOST_DEPTH))
        return words if isinstance(value, str) else list(dict.fromkeys(words))

    def _words(self, value: object, depth: int) -> Iterator[str]:
        """Numbers, times and truth values give none, since they may be new at every parse."""
        self._values_left -= 1
        if not depth or self._values_left < 0:
            return
        if isinstance(value, str | PurePath):
            yield " ".join(self._wording.words(str(value)))
        elif isinstance(value, set | frozenset):
            yield from sorted(word for each in value for word in self._words(each, depth - 1))
        else:
            for each in self._contents(value):
                yield from filter(None, self._words(each, depth - 1))

    def _contents(self, value: object) -> list[object]:
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, dict):
            return _entries(value)
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, FunctionType):
            return self._add_function(value)
        if isinstance(value, type):
            self.add_class(value)
            return []
        # Only what is stored is looked at, so that no property or proxy runs.
        attributes = inspect.getattr_static(value, "__dict__", None) and object.__getattribute__(value, "__dict__")
        if self.add_class(type(value)):
            return [attributes]
        return [attributes.get("__wrapped__")] if isinstance(attributes, dict) else []

    def _add_function(self, function: FunctionType) -> list[object]:
        """Return the values that it was made with."""
        if function in self._functions:
            return []
        self._functions.add(function)
        code = function.__code__
        unexplained = self._definitions.add_function(function)
        values = dict(function.__kwdefaults__ or {})
        parameters = reversed(code.co_varnames[: code.co_argcount])
        values.update(zip(parameters, reversed(function.__defaults__ or ()), strict=False))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name in unexplained:
                with suppress(ValueError):  # a variable without a value
                    values[name] = cell.cell_contents
        return [values, vars(function).get("__wrapped__")]


def _entries(mapping: Mapping[object, object]) -> list[object]:
    """Without secrets, and without a copy of the environment."""
    found: list[object] = []
    for key, value in mapping.items():
        if isinstance(key, str):
            is_inherited = isinstance(value, str) and os.environ.get(key) == value
            if is_inherited or syntax.is_secret_name(key):
                continue
        found += [key, value]
    return found


def _hash(*items: str) -> str:
    return hashlib.sha256("\0".join(items).encode(errors="backslashreplace")).hexdigest()
