"""Count the Pythons that a command starts, each of which should join the recording."""

import re

from contrail.shell.entries import Special
from contrail.shell.programs import find_entry
from contrail.shell.state import State
from contrail.shell.verdict import UNWATCHED_PYTHON, Verdict


def add_interpreter(verdict: Verdict, words: list[str], state: State) -> None:
    if words[1:] in (["--version"], ["-V"]):
        return
    if _ignores_python_path(words[1:]):
        state = state._replace(is_watched=False)
    add_program(verdict, words, state)


def add_program(verdict: Verdict, words: list[str], state: State) -> None:
    verdict.commands.append(words)
    count(verdict, state)


def count(verdict: Verdict, state: State) -> None:
    if not state.is_watched:
        verdict.gaps.append(UNWATCHED_PYTHON)
    elif state.counts_pythons:
        verdict.pythons += 1


def names_python(shebang: list[str]) -> bool:
    return any(find_entry(word) is Special.PYTHON for word in shebang)


def _ignores_python_path(arguments: list[str]) -> bool:
    """Whether the interpreter's own options hold `-I`, `-E` or `-S`."""
    remaining = iter(arguments)
    for word in remaining:
        if re.match(r"-[bBdiOPqsuvx]*[IES]", word):
            return True
        if word in ("-W", "-X"):
            next(remaining, None)
        elif not word.startswith("-") or re.match(r"-[bBdiOPqsuvx]*[cm]|-$", word):
            break
    return False
