import ipaddress

import psycopg
import pytest

from contrail.privacy.raised import values_in


def formatted(name):
    raise ValueError(f"bad id for {name}, so giving up")


def percent(name):
    raise ValueError("no user %s in {}".format("staff") % name)


def asserted(name):
    raise AssertionError(name)


def constant(name):
    raise ValueError("the file is empty")


@pytest.mark.parametrize(
    ("fail", "values"),
    [
        (formatted, ["David Li"]),
        (percent, ["David Li"]),
        (asserted, ["David Li"]),
        (constant, []),
        (lambda name: int(name), []),
        (ipaddress.ip_address, ["'David Li'"]),
    ],
)
def test_the_values_that_a_users_raise_formats_in(fail, values):
    with pytest.raises((ValueError, AssertionError)) as raised:
        fail("David Li")
    assert values_in(raised.value) == values


def test_a_database_routines_own_message_is_a_value(postgres):
    with psycopg.connect(postgres.url()) as db, pytest.raises(psycopg.Error) as raised:
        db.execute("DO $$ BEGIN RAISE 'bad customer %', 'Ann'; END $$")
    assert values_in(raised.value) == ["bad customer Ann"]
