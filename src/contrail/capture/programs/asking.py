"""Get the output of a program that is started as the task's own was, as to put a question to its server."""

import os
import subprocess
from collections.abc import Mapping, Sequence

from contrail.capture.databases.base import ANSWER_SECONDS


def ask(words: Sequence[str], folder: str | None, environment: Mapping[str, str], text: str = "") -> str:
    return subprocess.run(
        words,
        input=text.encode(),
        capture_output=True,
        cwd=folder if folder and os.path.isdir(folder) else "/",
        env=environment,
        timeout=ANSWER_SECONDS,
        check=True,
        start_new_session=True,  # so that it has no terminal to ask for a password on
    ).stdout.decode()
