"""Make a fork wait for our work in other threads, at a point where the task's time-out can still end the wait.

The fork itself waits too (see `busy.py`), but in a hook from which Python lets no exception out.
"""

from contrail.capture import busy
from contrail.capture.probe import Probe


def _before_fork(*_: object) -> None:
    with busy.other_threads_held():
        pass


PROBE = Probe(events={"os.fork": _before_fork})
