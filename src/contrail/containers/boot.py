"""A container's `sitecustomize.py`: begin to watch this Python, then hand over to the image's own file of that name.

It runs in any Python, also in Python 2, so its types are comments. One that cannot be watched runs as it would have.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
WORK = HERE + "-work"
OLDEST_PYTHON = (3, 10)


def _leave_the_path():
    # type: () -> None
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    others = [folder for folder in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if folder != HERE]
    if others:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)


def _unpack(libraries):
    # type: (str) -> None
    import fcntl
    import zipfile

    lock = os.open(HERE, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(libraries):
            return
        for name in os.listdir(HERE):
            if name.endswith(".zip"):
                with zipfile.ZipFile(os.path.join(HERE, name)) as archive:
                    archive.extractall(libraries + ".part")
        os.rename(libraries + ".part", libraries)
    finally:
        os.close(lock)


def _watch():
    # type: () -> None
    libraries = os.path.join(WORK, "site-packages")
    if not os.path.exists(libraries):
        _unpack(libraries)
    sys.path.insert(0, libraries)
    try:
        __import__("contrail")
    finally:
        sys.path.remove(libraries)
    from contrail.containers import inside

    inside.begin(HERE, WORK, libraries)


def _run_the_shadowed_one():
    # type: () -> None
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        sys.modules["sitecustomize"] = ours
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise


if __name__ == "sitecustomize":
    _leave_the_path()
    try:
        if sys.version_info >= OLDEST_PYTHON:
            _watch()
    except Exception:  # the task hears nothing, which is a gap
        pass
    _run_the_shadowed_one()
