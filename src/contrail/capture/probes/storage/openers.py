"""Tell whether the code that opens a file is a tool that keeps only its own settings, caches and logs."""

import functools
import sys
from types import FrameType

from contrail.capture import callers
from contrail.capture.probe import attached, is_within

IMPORTERS = ("importlib", "_frozen_importlib", "_frozen_importlib_external", "zipimport", "runpy")
_KEEP_NO_DATA = frozenset(
    {
        *IMPORTERS,
        *("importlib_metadata", "importlib_resources", "linecache", "tokenize", "py_compile"),
        *("logging", "loguru", "concurrent_log_handler", "openlineage"),
        *("ssl", "configparser", "netrc", "dotenv", "mimetypes", "zoneinfo", "gettext", "platform", "platformdirs"),
        *("google.auth", "google.oauth2", "kubernetes", "kubernetes_asyncio", "airflow.secrets", "msal_extensions"),
        *("pip", "venv", "ensurepip", "virtualenv", "setuptools", "filelock", "lockfile"),
        *("jinja2.loaders", "jinja2.bccache", "jinja2.utils", "numba", "tldextract", "tiktoken", "cachecontrol"),
        *("matplotlib.font_manager", "matplotlib.texmanager", "matplotlib.style"),
        *("joblib.memory", "joblib._store_backends", "joblib._memmapping_reducer"),
    }
)
_OPEN_FOR_THEIR_CALLER = frozenset({*sys.stdlib_module_names, "contrail.capture"})


def keeps_no_data(caller: FrameType | None) -> bool:
    """pathlib, shutil and the like work for their caller, so that decides."""
    while caller:
        verdict = _verdict(str(caller.f_globals.get("__name__")), len(attached))
        if verdict is not False and callers.is_users(caller.f_globals):  # it only shares a tool's name
            return False
        if verdict is not None:
            return verdict
        caller = caller.f_back
    return False


@functools.lru_cache(maxsize=1024)
def _verdict(module: str, probes_attached: int) -> bool | None:
    """None leaves it to the module's caller. The number of probes is here to renew the cache."""
    if is_within(module, _KEEP_NO_DATA) or any(is_within(module, probe.own_files) for probe in attached):
        return True
    return None if is_within(module, _OPEN_FOR_THEIR_CALLER) else False
