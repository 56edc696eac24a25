"""Find, install and run the servers that tests and benchmarks need."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest

TOOLS = Path(__file__).parents[2] / ".tools"
IS_ROOT = os.geteuid() == 0


def find_program(name):
    folders = [
        Path(sys.executable).parent,
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        *os.get_exec_path(),
        "/usr/sbin",
        *TOOLS.glob("conda/*/bin"),
        TOOLS / "npm/node_modules/.bin",
    ]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


def installing():
    """Test processes run side by side, and package managers do not."""
    TOOLS.mkdir(exist_ok=True)
    return filelock.FileLock(TOOLS / "install.lock")


def require_program(name, *, apt=None, conda=None, npm=None):
    """The program's path, installed first where that can be done. Without it the test skips, or fails in CI."""
    installers = []
    if apt and IS_ROOT and shutil.which("apt-get"):
        installers.append([["apt-get", "update", "-qq"], ["apt-get", "install", "-y", "-qq", apt]])
    if conda and shutil.which("micromamba"):
        prefix = TOOLS / "conda" / conda
        installers.append([["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", conda]])
    if npm and shutil.which("npm"):
        installers.append([["npm", "install", "--silent", "--prefix", TOOLS / "npm", npm]])
    for commands in [] if find_program(name) else installers:
        with installing():
            for command in [] if find_program(name) else commands:
                subprocess.run(command, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, check=False)
    if path := find_program(name):
        return path
    packages = {"Debian": apt, "conda-forge": conda, "npm": npm}
    advice = " or ".join(f"{package} from {source}" for source, package in packages.items() if package)
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{name} is missing: install {advice or name}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what, timeout=180):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.2)
    return result


@contextlib.contextmanager
def running(command, log, *, port=None, stop_signal=signal.SIGTERM, **options):
    """Run a server, wait until it listens on `port`, and end it with its children afterwards."""
    with open(log, "ab") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        if port:
            wait_until(lambda: process.poll() is not None or accepts_connections(port), f"{command[0]} to listen")
            assert process.poll() is None, Path(log).read_text()[-3000:]
        yield process
    finally:
        process.send_signal(stop_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
