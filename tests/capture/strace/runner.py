"""Runs under strace. Each program gets a fork of its own, so that the large libraries are imported only once."""

import os
import pickle
import sys
import traceback
from pathlib import Path

from contrail.capture import probes, process
from tests.capture.strace import programs, trace


def run(folder):
    name, _, switched_off = folder.name.partition("-")
    if switched_off:
        del probes.PROBES[switched_off]
    os.chdir(folder)
    process.start()
    trace.mark(folder.name)
    try:
        programs.PROGRAMS[name]()
    finally:
        trace.mark("")
    seen = process.stop()
    return list(seen.inputs), list(seen.outputs), seen.gaps


def run_in_fork(folder, root):
    if os.fork() == 0:
        try:
            result = run(folder)
        except BaseException:
            result = traceback.format_exc()
        (root / f"{folder.name}.pickle").write_bytes(pickle.dumps(result))
        os._exit(0)
    os.wait()


def main(root):
    probes.preload()
    for folder in root.glob("runs/*-*"):
        run_in_fork(folder, root)
    probes.install()  # once for all the programs that run with every probe
    for name in programs.PROGRAMS:
        run_in_fork(root / "runs" / name, root)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
