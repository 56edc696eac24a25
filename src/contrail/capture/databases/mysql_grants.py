"""Whether a MySQL user would be shown a table's triggers."""

import re
from collections.abc import Iterable

_GRANT = re.compile(r"GRANT (.+?) ON (\*|[`\"].+?[`\"])\.(\*|[`\"].+?[`\"]) TO ")
_SHOWS_TRIGGERS = re.compile(r"(?:^|, )(?:ALL PRIVILEGES|TRIGGER)(?:,|$)")
_WILDCARDS = {"%": ".*", "_": "."}


def may_see_triggers(grants: Iterable[str], database: str, table: str) -> bool:
    r"""`grants` are the lines of SHOW GRANTS.

    >>> may_see_triggers(["GRANT SELECT, TRIGGER ON `shop\\_%`.* TO `etl`@`%`"], "shop_eu", "orders")
    True
    >>> may_see_triggers(["GRANT INSERT ON *.* TO `etl`@`%`", "GRANT TRIGGER ON `a`.`b` TO `etl`@`%`"], "a", "c")
    False
    """
    for grant in filter(None, map(_GRANT.match, grants)):
        privileges, databases, tables = grant.groups()
        is_for_table = tables == "*" or tables[1:-1] == table
        is_for_database = databases == "*" or re.fullmatch(_pattern(databases[1:-1]), database)
        if _SHOWS_TRIGGERS.search(privileges) and is_for_table and is_for_database:
            return True
    return False


def _pattern(like: str) -> str:
    characters = re.findall(r"\\?.", like)
    return "".join(_WILDCARDS.get(character) or re.escape(character[-1]) for character in characters)
