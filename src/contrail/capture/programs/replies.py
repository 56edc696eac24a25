"""Learn how each request of curl's and each statement of psql's ended, since their exit status does not tell.

Just before such a command, its shell puts `boot/clients/` first on PATH, and takes it off again for the next. From
there `boot/replies.bash` starts the real program with one more option, curl's `-D` or psql's `-L`, and keeps one word
for each reply in a file. The same happens where Python starts one of the two.
"""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from glob import escape, iglob

from contrail.capture import children
from contrail.shell.uses import Request, Sent, Use

PROGRAMS = ("curl", "psql")
FOLDER = os.path.join(children.BOOT_FOLDER, "clients")
PREFIX_VARIABLE, ASKED_VARIABLE = "CONTRAIL_REPLIES", "CONTRAIL_ASKED"
ROOT = "root"
"""The id of a start by Python itself."""
WAIT_SECONDS = 2
"""For the last words, which are written just after the program has ended."""

_BEGINS = re.compile(r"(?i)\s*(?:BEGIN|START\s+TRANSACTION)\b")
_ENDS = re.compile(r"(?i)\s*(?:COMMIT|END|ABORT|ROLLBACK(?!.*\bTO\b))\b")
_MAY_COMMIT_INSIDE = re.compile(r"(?i)\s*(?:CALL|DO)\b")


def can_ask() -> bool:
    return os.access(os.path.join(FOLDER, PROGRAMS[0]), os.X_OK) and os.access("/bin/bash", os.X_OK)


class Replies:
    """Those of the programs of one launch."""

    def __init__(self, folder: str) -> None:
        self.prefix = os.path.join(folder, f"replies-{os.getpid()}-{time.monotonic_ns()}")
        self._patience = float(WAIT_SECONDS)

    def of(self, start: str) -> list[str] | None:
        """None where the program was not asked, or has not told all."""
        with suppress(OSError), open(f"{self.prefix}.{start}") as file:
            text = file.read()
            while not text.endswith("end\n") and self._patience > 0:
                self._patience -= 0.001
                time.sleep(0.001)
                text += file.read()
            if text.endswith("end\n"):
                return text.split()[:-1]
        return None

    def remove(self) -> None:
        for path in iglob(f"{escape(self.prefix)}.*"):
            with suppress(OSError):
                os.unlink(path)


def with_replies(use: Use, words: list[str], folder: str) -> Use:
    """What a program has really done. Whatever its replies leave open stays unchecked."""
    if use.requests:
        return use._replace(requests=_with_statuses(use.requests, [int(word) for word in words if word.isdecimal()]))
    logged = [each for session in use.sessions for each in session.statements if each.log != "absent"]
    missing = {each.file for each in logged if each.file and not os.path.exists(os.path.join(folder, each.file))}
    if len(words) < len(logged) and len(words) == sum(each.file not in missing for each in logged):
        told = iter(words)
        words = ["silent" if each.file in missing else next(told) for each in logged]
        use = use._replace(reads=[file for file in use.reads if file not in missing])
    if set(words) <= {"done"} and len(words) > len(logged):
        words = ["done"] * len(logged)  # further ones are those of a .psqlrc
    if len(words) != len(logged):
        return use
    results = iter(words)
    sessions = []
    for session in use.sessions:
        ended = [(each, "absent" if each.log == "absent" else next(results)) for each in session.statements]
        sessions.append(session._replace(statements=_that_took_effect(ended)))
    return use._replace(sessions=sessions)


def _with_statuses(requests: Sequence[Request], statuses: list[int]) -> Sequence[Request]:
    """Redirects, retries, logins and proxies each add a status before a request's own."""
    if not statuses or not all(request.url.lower().startswith("http") for request in requests):
        return requests
    if len(requests) == 1:
        statuses = statuses[-1:]
    for lowest in (100, 300):
        if len(statuses) > len(requests):
            statuses = [status for status in statuses if not lowest <= status < lowest + 100]
    if len(statuses) != len(requests):
        return requests
    return [each._replace(status=status, is_checked=True) for each, status in zip(requests, statuses, strict=True)]


def _that_took_effect(ended: list[tuple[Sent, str]]) -> list[Sent]:
    statements = []
    is_in_transaction = is_aborted = False
    for sent, result in ended:
        has_failed = result == "silent" and sent.log == "result"
        if _ENDS.match(sent.sql) and sent.log != "unclear":
            is_undone = has_failed or result == "rollback" or (is_aborted and result == "absent")
            statements.append(Sent("ROLLBACK" if is_undone else sent.sql))
            is_in_transaction = is_aborted = False
        elif has_failed:
            is_aborted = is_in_transaction
            if _MAY_COMMIT_INSIDE.match(sent.sql) and not is_in_transaction:
                statements.append(sent._replace(is_checked=False))
        elif sent.log == "unclear":
            statements.append(sent)
        else:
            is_in_transaction |= bool(_BEGINS.match(sent.sql))
            is_aborted &= result == "absent"  # a success shows a rollback to a savepoint
            statements.append(sent._replace(is_checked=True))
    return statements
