"""Put a question to a server through a program that is started as the task's own was."""

import os
import subprocess
from collections.abc import Sequence

from contrail.capture.databases.base import ANSWER_SECONDS
from contrail.shell.verdict import Action


def ask(action: Action, words: Sequence[str], text: str = "") -> str:
    folder = action.folder if action.folder and os.path.isdir(action.folder) else "/"
    return subprocess.run(
        words,
        input=text.encode(),
        capture_output=True,
        cwd=folder,
        env=action.environment,
        timeout=ANSWER_SECONDS,
        check=True,
        start_new_session=True,  # so that it has no terminal to ask for a password on
    ).stdout.decode()
