"""Whether each probe finds its hooks in the installed version of its library."""

import importlib
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress

from contrail.capture import patching, probes
from contrail.doctor.results import Result, cause
from contrail.support.errors import ContrailError


def probe_hooks(seconds: float) -> Iterator[Result]:
    """In a child process, since this imports and patches every library that has a probe."""
    try:
        child = subprocess.run([sys.executable, "-m", __name__], capture_output=True, timeout=seconds, check=True)
    except subprocess.TimeoutExpired:
        yield Result("skipped", f"Importing the libraries that have a probe took over {seconds:g} seconds.")
        return
    except subprocess.CalledProcessError as error:
        last_line = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        yield Result("skipped", f"The probes could not be tested: {cause(ContrailError(last_line))}")
        return
    missing = json.loads(child.stdout)
    for target in missing:
        yield Result(
            "problem",
            f"Contrail {patching.missing_reason(target)}. Each task that imports that library is only partly seen.",
            "Upgrade Contrail, or go back to an earlier version of the library.",
        )
    if not missing:
        yield Result("ok", "Each probe finds its hooks in the libraries that are installed.")


def _missing_hooks() -> list[str]:
    probes.install()
    for name, libraries in probes.PROBES.items():
        hooked = [hook.module for hook in probes.load(name).hooks]
        for module in dict.fromkeys([*libraries, *hooked]):
            with suppress(Exception):  # no task can use a library that is absent or broken
                importlib.import_module(module)
    return patching.missing_hooks


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        found = _missing_hooks()
    print(json.dumps(found))
