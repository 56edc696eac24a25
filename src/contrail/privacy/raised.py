"""Tell the values in an exception's message from the words that its author wrote."""

import dis
import re
from types import TracebackType

MAX_MESSAGE_CHARACTERS = 20_000

_RAISED_BY_A_ROUTINE = "P0001"
_LIBRARY = re.compile(r"/lib/python3|-packages/|^<frozen")


def values_in(error: BaseException) -> list[str]:
    """What a `raise` put into its message at run time, as the `row` of `f"bad row {row}"`."""
    message = str(error)[:MAX_MESSAGE_CHARACTERS]
    from_driver = getattr(error, "orig", error)
    if _RAISED_BY_A_ROUTINE in (getattr(from_driver, "pgcode", None), getattr(from_driver, "sqlstate", None)):
        return str(from_driver).splitlines()[:1]
    traceback: TracebackType | None = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    if traceback is None:
        return []
    code = traceback.tb_frame.f_code
    if dis.opname[code.co_code[traceback.tb_lasti]] != "RAISE_VARARGS":
        return []
    templates = (constant for constant in code.co_consts if isinstance(constant, str))
    written = {part.strip() for template in templates for part in re.split(r"%[-\d.]*[sdrf]|\{[^{}]*\}", template)}
    if _LIBRARY.search(code.co_filename) and not any(len(part) > 8 and part in message for part in written):
        return []  # a library that passes on another's message, in which values are quoted
    # Only whole words count, or the constant "id" would cut "David" in two.
    words = "|".join(re.escape(part) for part in sorted(written - {""}, key=len, reverse=True))
    parts = re.split(rf"(?:(?<!\w)|(?=\W))(?:{words})(?:(?!\w)|(?<=\W))", message) if words else [message]
    return [part.strip() for part in parts if part.strip()]
