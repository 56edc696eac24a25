"""Guess from a column's name that it holds personal data."""

import re

from contrail.store.database.db import Db
from contrail.store.read import search
from contrail.store.read.rows import DatasetRow

_PEOPLE = ("first", "last", "middle", "full", "given", "family", "customer", "user", "contact", "employee", "patient")
_PHRASES = {
    "an e-mail address": ["email", "e mail", "mail address", "email address"],
    "a phone number": ["phone", "telephone", "phone number", "mobile number", "mobile", "msisdn", "fax", "cellphone"],
    "a person's name": ["surname", "forename", *(f"{whose} name" for whose in _PEOPLE)],
    "an IP address": ["ip", "ip address", "ip addr", "ipv4", "ipv6"],
    "a postal address": ["address", "street", "zip", "zip code", "postcode", "postal code"],
    "a date of birth": ["dob", "birthday", "birth date", "date of birth"],
    "an identity number": ["ssn", "social security", "passport", "national id", "tax id", "driver license"],
    "a payment detail": ["iban", "credit card", "card number", "bank account", "account number"],
    "a sensitive trait": ["gender", "ethnicity", "religion", "salary"],
    "a password": ["password"],
}
_ABOUT_IT = re.compile(
    "is|has|was|num|count|cnt|total|sum|avg|rate|flag|verified|valid|enabled|confirmed|opt|consent|type|status|id|key"
    "|sent|opened|clicks|clicked|campaign|template|subject|domain|provider|at|hash|hashed|md|sha|masked|length|app"
    "|file|server|host|mac|contract"
)
"""A word that turns the name into one of something else, as in `email_count` and `has_phone`."""
_ONLY_AT_THE_END = frozenset({"mobile", "zip", "ip", "fax"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_TOO_COMMON = {"e"}
"""`e_mail` is found by its second word."""
_LONGEST_PHRASE = 4
_BY_SPELLING = {phrase.replace(" ", ""): kind for kind, phrases in _PHRASES.items() for phrase in phrases}


def looks_like(column: str) -> str | None:
    """What kind of personal data the name suggests.

    >>> looks_like("billingEmail"), looks_like("email_count")
    ('an e-mail address', None)
    """
    words = [word.casefold() for word in _WORD.findall(column)]
    for length in range(_LONGEST_PHRASE, 0, -1):
        for start in range(len(words) - length + 1):
            spelling = "".join(words[start : start + length])
            after = words[start + length :]
            fits = spelling in _BY_SPELLING and not (after and spelling in _ONLY_AT_THE_END)
            if fits and not any(map(_ABOUT_IT.fullmatch, [*words[:start], *after])):
                return _BY_SPELLING[spelling]
    return None


def personal_columns(db: Db) -> list[tuple[DatasetRow, str, str]]:
    """Each column that looks personal: its dataset, its name, and what it looks like."""
    beginnings = {phrase.split()[0] for phrases in _PHRASES.values() for phrase in phrases} - _TOO_COMMON
    return search.classified_columns(db, beginnings, looks_like)
