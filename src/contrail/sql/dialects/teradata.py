"""Teradata."""

from dataclasses import replace
from typing import Final

from contrail.sql.dialects.generic import from_grammar

TERADATA: Final = replace(from_grammar("teradata"), target_may_repeat_in_from=True)
