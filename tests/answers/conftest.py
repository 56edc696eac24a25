import contextlib
from typing import get_args

import msgspec
import pytest

from contrail import answers


def fits(reply, declared):
    """Converting drops the keys that are not declared, so comparing finds those."""
    for kind in get_args(declared) or [declared]:
        with contextlib.suppress(msgspec.ValidationError):
            return msgspec.convert(reply, kind) == reply
    return False


@pytest.fixture(autouse=True)
def _every_reply_has_its_declared_type(monkeypatch):
    """mypy cannot see what comes out of the database or a facet, so each reply of each test here is checked."""

    def checking(call, table):
        def checked(store, name, *others, **options):
            reply = call(store, name, *others, **options)
            assert fits(reply, table[name].reply), reply
            return reply

        return checked

    monkeypatch.setattr(answers, "ask", checking(answers.ask, answers.QUESTIONS))
    monkeypatch.setattr(answers, "change", checking(answers.change, answers.CHANGES))
