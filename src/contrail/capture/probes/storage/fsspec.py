"""fsspec's file systems, and so ObjectStoragePath. Local, S3 and Azure ones are seen in the layer below."""

import os
import tempfile
from typing import Any

from contrail.capture import buffers, callers, locations, recorder, reports
from contrail.capture.patching import Call, Function, Observer, ignore, observe
from contrail.capture.probe import Probe, attached, wrap
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId

_WRAPPERS = frozenset({"abstract", "memory", "dir", "zip", "tar", "generic", "reference", "asyncwrapper", "data"})

_attached: set[type] = set()


def _attaching(initialise: Function) -> Function:
    def initialise_watched(filesystem: Any, *args: Any, **kwargs: Any) -> None:
        if (kind := type(filesystem)) not in _attached:
            _attached.add(kind)
            with recorder.guarded("attaching to an fsspec file system"):
                _attach_to_class(kind)
        initialise(filesystem, *args, **kwargs)

    return initialise_watched


def _attach_to_class(kind: Any) -> None:
    protocol = kind.protocol if isinstance(kind.protocol, str) else kind.protocol[0]
    if protocol.endswith(("cache", "cached")):
        observe(kind, "_mkcache", _ignore_cache, optional=True)
        return
    if protocol in _WRAPPERS or any(protocol in probe.fsspec_protocols for probe in attached):
        return
    prefix = "_" if kind.async_impl else ""
    observe(kind, "_open", _opened, within=callers.understood)
    for name, observer in _OBSERVERS.items():
        observe(kind, prefix + name, observer, within=callers.understood, optional=name == "mv_file")
    if recorder.current:
        recorder.current.add(reports.Explained(kind.__module__))
    # An asynchronous file system connects in its own thread, from these.
    for name in ("_call", "_info", "_ls", "_exists") if kind.async_impl else ():
        observe(kind, name, ignore, within=callers.understood, optional=True)


def _ignore_cache(recording: Recording, call: Call) -> None:
    """A cache's copies are not data. Its folder may hold data too, unless it is temporary or named as a cache."""
    folder = call.args[0].storage[-1]
    is_own = (
        folder.startswith(os.path.join(tempfile.gettempdir(), "tmp")) or "cache" in os.path.basename(folder).lower()
    )
    if is_own and not locations.is_ignored(os.path.abspath(folder)):
        recording.ignore(folder)


def _remote(call: Call, position: int, *names: str) -> FileId | None:
    return locations.locate_in(call.args[0], str(call.argument(position, *names)))


def _opened(recording: Recording, call: Call) -> None:
    mode = call.argument(2, "mode") or "rb"
    if "r" in mode:
        _read(recording, call)
    else:
        _written(recording, call, replaces="a" not in mode)


def _read(recording: Recording, call: Call) -> None:
    if file := _remote(call, 1, "path"):
        recording.add(reports.Read(file))
        if isinstance(call.result, bytes):
            buffers.received(recording, file, call.result)


def _written(recording: Recording, call: Call, *, replaces: bool = True) -> None:
    if file := _remote(call, 1, "path"):
        recording.add(reports.Wrote(file, replaces=replaces))


def _piped(recording: Recording, call: Call) -> None:
    _written(recording, call)
    buffers.sent(recording, _remote(call, 1, "path"), call.argument(2, "value", "data"))


def _removed(recording: Recording, call: Call) -> None:
    paths = call.argument(1, "path", "paths")
    for path in paths if isinstance(paths, list | tuple) else [paths]:
        if file := locations.locate_in(call.args[0], str(path)):
            recording.add(reports.Removed(file))


def _copied_within(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_remote(call, 1, "path1"), _remote(call, 2, "path2")))


def _moved(recording: Recording, call: Call) -> None:
    source, target = _remote(call, 1, "path1"), _remote(call, 2, "path2")
    if source and target:
        recording.add(reports.Moved(source, target))


def _downloaded(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(_remote(call, 1, "rpath"), locations.locate(call.argument(2, "lpath"))))


def _uploaded(recording: Recording, call: Call) -> None:
    recording.add(reports.Copied(locations.locate(call.argument(1, "lpath")), _remote(call, 2, "rpath")))


_OBSERVERS: dict[str, Observer] = {
    "cat_file": _read,
    "pipe_file": _piped,
    "get_file": _downloaded,
    "put_file": _uploaded,
    "cp_file": _copied_within,
    "mv_file": _moved,
    "rm_file": _removed,
    "rm": _removed,
}

PROBE = Probe([wrap("fsspec:AbstractFileSystem.__init__", _attaching)], airflow_hooks=["ObjectStoragePath"])
