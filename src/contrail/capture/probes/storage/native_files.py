"""Libraries that open files from native code, where no audit event tells of them.

Each row of `_OPENERS` names a function or a class, the argument that holds the path, and what is done to that file.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from contrail.capture import file_names, locations, patching, recorder, reports
from contrail.capture.frames import inspection
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE, LOCAL_FILES
from contrail.model.lineage import FileId

Use = Literal["read", "write", "update"]

_HDF5_WRITABLE = 1


class _Opener(NamedTuple):
    target: str
    position: int | None
    """Of the path among the arguments. For a method or a class, `self` is at 0."""
    keyword: str
    use: Use | Callable[[Call], Use | None]
    """A function gives None for a call that uses no file."""
    optional: bool = False


def _by_mode(position: int, call: Call) -> Use | None:
    if call.kwargs.get("memory") is not None:  # netCDF4 takes the path for a mere label then
        return None
    mode = call.argument(position, "mode") or "r"
    if mode.startswith(("w", "x")):
        return "write"
    return "update" if mode.startswith("a") or "+" in mode else "read"


def _by_hdf5_flags(call: Call) -> Use:
    flags = call.argument(1, "flags")
    return "read" if flags is not None and not flags & _HDF5_WRITABLE else "update"


def _by_storage_flags(call: Call) -> Use | None:
    """For OpenCV's FileStorage."""
    flags = call.argument(2, "flags") or 0
    cv2 = sys.modules["cv2"]
    if flags & cv2.FILE_STORAGE_MEMORY:
        return None
    return "write" if flags & (cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_APPEND) else "read"


def _if_found(call: Call) -> Use | None:
    """OpenCV raises no error for a missing file."""
    return None if call.result is None else "read"


_OPENERS = [
    _Opener("h5py:h5f.open", 0, "name", _by_hdf5_flags),
    _Opener("h5py:h5f.create", 0, "name", "write"),
    _Opener("tables:File", 1, "filename", partial(_by_mode, 2)),
    _Opener("netCDF4:Dataset", 1, "filename", partial(_by_mode, 2)),
    _Opener("soundfile:SoundFile", 1, "file", partial(_by_mode, 2)),
    _Opener("rasterio:open", 0, "fp", partial(_by_mode, 1)),
    _Opener("safetensors:safe_open", 0, "filename", "read"),
    _Opener("safetensors:serialize_file", 1, "filename", "write"),
    _Opener("xgboost:DMatrix", 1, "data", "read"),
    _Opener("xgboost:DMatrix.save_binary", 1, "fname", "write"),
    _Opener("xgboost:Booster.load_model", 1, "fname", "read"),
    _Opener("xgboost:Booster.save_model", 1, "fname", "write"),
    _Opener("xgboost:Booster.get_dump", 1, "fmap", "read"),
    _Opener("xgboost:Booster.get_score", 1, "fmap", "read"),
    _Opener("lightgbm:Booster", 3, "model_file", "read"),
    _Opener("lightgbm:Booster.predict", 1, "data", "read"),
    _Opener("lightgbm:Booster.save_model", 1, "filename", "write"),
    _Opener("lightgbm:Dataset", 1, "data", "read"),
    _Opener("lightgbm:Dataset.save_binary", 1, "filename", "write"),
    _Opener("lxml.etree:parse", 0, "source", "read"),
    _Opener("lxml.etree:parseid", 0, "source", "read"),
    _Opener("lxml.etree:ElementTree", None, "file", "read"),
    _Opener("lxml.etree:_ElementTree.parse", 1, "source", "read"),
    _Opener("lxml.etree:_ElementTree.write", 1, "file", "write"),
    _Opener("lxml.etree:_ElementTree.write_c14n", 1, "file", "write", optional=True),
    _Opener("lxml.etree:_XSLTResultTree.write_output", 1, "file", "write"),
    _Opener("lxml.etree:xmlfile", 1, "output_file", "write"),
    _Opener("lxml.etree:htmlfile", 1, "output_file", "write"),
    _Opener("lxml.objectify:parse", 0, "f", "read"),
    _Opener("cv2:imread", 0, "filename", _if_found),
    _Opener("cv2:imreadmulti", 0, "filename", "read"),
    _Opener("cv2:imwrite", 0, "filename", "write"),
    _Opener("cv2:imwritemulti", 0, "filename", "write", optional=True),
    _Opener("cv2:VideoCapture", 1, "filename", "read"),
    _Opener("cv2:VideoWriter", 1, "filename", "write"),
    _Opener("cv2:FileStorage", 1, "filename", _by_storage_flags),
    _Opener("pyogrio.raw:ogr_read", 0, "path_or_buffer", "read"),
    _Opener("pyogrio.raw:ogr_open_arrow", 0, "path_or_buffer", "read"),
    _Opener("pyogrio.raw:ogr_write", 0, "path_or_fp", "write"),
    _Opener("pyogrio.raw:ogr_write_arrow", 0, "path_or_fp", "write", optional=True),
    _Opener("pyogrio.core:ogr_read_info", 0, "path_or_buffer", "read"),
    _Opener("pyogrio.core:ogr_read_bounds", 0, "path_or_buffer", "read"),
]


def _watching(opener: _Opener, original: Function) -> Function:
    stage = f"watching {opener.target}"

    def watched(*args: Any, **kwargs: Any) -> Any:
        given = Call(args, kwargs, None).argument(opener.position, opener.keyword)
        recording = recorder.active() if isinstance(given, str | bytes | os.PathLike) else None
        if recording is None:
            return original(*args, **kwargs)
        file = before = None
        with recorder.guarded(stage):
            file = _locate(given)
            before = _state(file)
        result = original(*args, **kwargs)
        if file:
            with recorder.guarded(stage):
                _report(recording, opener, Call(args, kwargs, result), file, before)
        return result

    return watched


def _locate(given: Any) -> FileId | None:
    text = os.fsdecode(given)
    if text.startswith("<"):  # how h5py names a file object, which Python has opened
        return None
    path = text.partition("?format=")[0]  # XGBoost's way to tell a file's format
    file = locations.locate(path)
    return None if file is None or file_names.is_never_data(file.name) else file


def _state(file: FileId | None) -> reports.FileState | None:
    if file is None or not file.is_local or not os.path.exists(file.name):
        return None
    status = os.stat(file.name)
    return status.st_mtime_ns, status.st_size


def _report(recording: Recording, opener: _Opener, call: Call, file: FileId, before: reports.FileState | None) -> None:
    use = opener.use(call) if callable(opener.use) else opener.use
    if use is None:
        return
    is_pattern = "%" in file.name and _state(file) is None
    if file.is_local and (is_pattern or (use == "read" and before is None)):
        package = opener.target.partition(":")[0].partition(".")[0]
        recording.gap(f"gave {package} a name that is no single file's", "library", package, [LOCAL_FILES])
        return
    # pandas opens a file for update in order to write it, and reports that itself.
    reads_too = use == "update" and before is not None and not inspection.inside_library_call()
    if use == "read" or reads_too:
        recording.add(reports.Read(file, changed=before[0] if before else 0))
    if use != "read":
        recording.add(reports.Wrote(file, unless_still=before if use == "update" else None, replaces=use == "write"))


def _attach(opener: _Opener, owner: Any, name: str) -> None:
    if name == "__init__" and owner.__name__ == "ElementTree":  # which makes an object of another class
        name = "__new__"
    original = getattr(owner, name)
    patching.wrap(owner, name, partial(_watching, opener))
    if not isinstance(owner, type):
        patching.rebind_everywhere(name, original, getattr(owner, name))


def _attach_to_final_class(opener: _Opener, module: Any, name: str) -> None:
    native = getattr(module, name)
    stand_in = patching.stand_in_for_final(native, _watching(opener, native))
    patching.rebind_everywhere(name, native, stand_in)


def _hook(opener: _Opener) -> Hook:
    if opener.target == "safetensors:safe_open":
        return Hook(opener.target, partial(_attach_to_final_class, opener), in_place=True)
    is_method = "." in opener.target.partition(":")[2]
    return Hook(opener.target, partial(_attach, opener), opener.optional, in_place=is_method)


def _reaches_further(package: str, work: str, scope: str, recording: Recording, call: Call) -> None:
    recording.gap(f"used {package} {work}", "library", package, [scope])


def _hdf5_object_opened(recording: Recording, call: Call) -> None:
    found = getattr(call.result, "id", None)
    if found is not None and found.fileno != call.args[0].id.fileno:
        _reaches_further("h5py", "to follow a link to another file", LOCAL_FILES, recording, call)


def _hdf5_dataset_opened(recording: Recording, call: Call) -> None:
    dataset = call.args[0]
    if dataset.is_virtual or dataset.external:
        _reaches_further("h5py", "on a dataset that lies in other files", LOCAL_FILES, recording, call)


def _stylesheet_compiled(recording: Recording, call: Call) -> None:
    stylesheet = sys.modules["lxml.etree"].tostring(call.argument(1, "xslt_input"))
    if any(sign in stylesheet for sign in (b"document", b":import", b":include", b":write")):
        _reaches_further("lxml", "with a stylesheet that opens files", LOCAL_FILES, recording, call)


_included = partial(_reaches_further, "lxml", "to include other files", LOCAL_FILES)

PROBE = Probe(
    hooks=[
        *map(_hook, _OPENERS),
        observe("h5py:Group.__getitem__", _hdf5_object_opened),
        observe("h5py:Dataset", _hdf5_dataset_opened),
        observe("lxml.etree:XSLT", _stylesheet_compiled),
        observe("lxml.etree:XInclude", _included),
        observe("lxml.etree:_ElementTree.xinclude", _included, in_place=True),
        observe("lxml.etree:_ElementTree.xslt", _stylesheet_compiled, in_place=True),
        observe("xgboost:collective.init", partial(_reaches_further, "xgboost", "on a cluster", ANYWHERE)),
        observe("lightgbm:Booster.set_network", partial(_reaches_further, "lightgbm", "on a cluster", ANYWHERE)),
    ],
    # OpenCV, pyogrio and rasterio open files in many more ways, so they remain gaps beside what is seen of them.
    native_packages=["h5py", "tables", "netCDF4", "soundfile", "safetensors", "xgboost", "lightgbm", "lxml"],
)
