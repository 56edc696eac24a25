"""Know which threads are in the middle of Contrail's own work, so that forks and time-outs can wait for its end.

A child that is forked in the middle would inherit a half-made import, or a lock, whose thread it does not have.

This runs around every probe, so it takes no lock: each step is one operation on a built-in container.
"""

import os
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic, sleep

FORK_WAIT_SECONDS = 10
"""How long a fork waits for our work in other threads."""
WORK_WAIT_SECONDS = 1
"""How long our work waits for a fork, which may itself be waiting for a lock that this thread holds."""
_POLL_SECONDS = 0.0005

_depths: dict[int, int] = {}
"""For each busy thread, how many pieces of our work it is inside."""
_forking: set[int] = set()
_postponed: list[tuple[int, Callable[[], None]]] = []

forked_too_early = False
"""Whether this process was forked while another thread was busy. Our code is not safe to run in it."""


def depth() -> int:
    return _depths.get(get_ident(), 0)


def enter() -> None:
    thread = get_ident()
    outer = _depths.get(thread, 0)
    _depths[thread] = outer + 1
    if _forking and not outer:
        _let_forks_go_first(thread)


def leave() -> None:
    thread = get_ident()
    outer = _depths[thread] - 1
    if outer:
        _depths[thread] = outer
    else:
        del _depths[thread]
    if _postponed:
        run_postponed()


def postpone(action: Callable[[], None]) -> None:
    """Run `action` when this thread next leaves a piece of our work."""
    _postponed.append((get_ident(), action))


def run_postponed() -> None:
    thread = get_ident()
    due = [each for each in _postponed if each[0] == thread]
    for each in due:
        _postponed.remove(each)
    _run_all([action for _, action in due])


def _run_all(actions: list[Callable[[], None]]) -> None:
    if not actions:
        return
    try:
        actions[0]()
    finally:
        _run_all(actions[1:])


@contextmanager
def waiting_for_another_thread() -> Iterator[None]:
    """Let forks happen meanwhile, since the thread that is waited for may be the one that forks."""
    thread = get_ident()
    outer = _depths.pop(thread, 0)
    try:
        yield
    finally:
        if outer:
            enter()
            _depths[thread] = outer


def wait_for_other_threads() -> None:
    """Wait until no other thread is busy. Those that come meanwhile wait in turn, or this could go on for ever."""
    thread = get_ident()
    _forking.add(thread)
    deadline = monotonic() + FORK_WAIT_SECONDS
    try:
        while _depths.copy().keys() - _forking and monotonic() < deadline:
            sleep(_POLL_SECONDS)
    except BaseException:
        _forking.discard(thread)
        raise


@contextmanager
def other_threads_held() -> Iterator[None]:
    """Keep other threads out of our work meanwhile."""
    wait_for_other_threads()
    try:
        yield
    finally:
        fork_ended()


def fork_ended() -> None:
    _forking.discard(get_ident())


def _let_forks_go_first(thread: int) -> None:
    deadline = monotonic() + WORK_WAIT_SECONDS
    while _forking and thread not in _forking and monotonic() < deadline:
        del _depths[thread]
        sleep(_POLL_SECONDS)
        _depths[thread] = 1


def _in_child() -> None:
    global forked_too_early
    for thread in _depths.keys() - {get_ident()}:
        forked_too_early |= thread not in _forking
        del _depths[thread]
    _forking.clear()
    _postponed.clear()


os.register_at_fork(before=wait_for_other_threads, after_in_parent=fork_ended, after_in_child=_in_child)
