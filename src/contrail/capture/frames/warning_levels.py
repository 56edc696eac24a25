"""Keep a library's warnings pointing at the user's line, though wrappers lie between its own frames."""

import os
import sys
from typing import Any

from contrail.capture import patching


def count_past_wrappers(module: Any, name: str) -> None:
    """Replace the function with which pandas or polars finds the first frame outside itself."""
    package = os.path.dirname(sys.modules[module.__name__.partition(".")[0]].__file__ or "") + os.sep
    tests = f"{package}tests{os.sep}"

    def stack_level() -> int:
        frame = sys._getframe().f_back
        level = 1
        while frame:
            file = frame.f_code.co_filename
            is_dispatch = getattr(frame.f_code, "co_qualname", "").startswith("singledispatch.")
            if is_dispatch or (file.startswith(package) and not file.startswith(tests)):
                level += 1
            elif not file.endswith(patching.WRAPPER_SUFFIX):  # which Python does not count either
                break
            frame = frame.f_back
        return level

    patching.rebind_everywhere(name, getattr(module, name), stack_level)
