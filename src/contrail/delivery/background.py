"""Processes that go on with the spool after the task that filled it has ended."""

import os
import subprocess
import sys
from collections.abc import Sequence


def start(module: str, *arguments: str, pass_fds: Sequence[int] = ()) -> "subprocess.Popen[bytes]":
    """In a session of its own, so that Airflow neither waits for it nor ends it with the task."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ,  # which lacks the invitation to join a recording
        start_new_session=True,
        pass_fds=pass_fds,
    )
