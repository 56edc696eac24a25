"""As a DAG file: it imports native code at its top, and lists its tasks by the library that they use."""

import concurrent.futures
import ctypes
import functools
import importlib
import inspect
import multiprocessing
import pickle
import subprocess
import sys
import threading

import acme
import adder
import cffi
import helper
import on_top
import own
from acme import Client, export
from acme import save as store

try:
    from dbm import ndbm
except ImportError:  # some Pythons are built without it
    ndbm = None

CLIENT = Client()
SAVE_LATER = CLIENT.save
SAVERS = {"binary": [functools.partial(store)]}
LIBRARY = ctypes.CDLL(own.__file__)
WRITE_FILE = LIBRARY.write_file
FFI = cffi.FFI()
FFI.cdef("int write_file(const char *);")
OPENED = FFI.dlopen(own.__file__)


class Subclass(Client):
    pass


def _made():
    client = Client()
    return lambda: client.save()


def _in_python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def _in_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()


def _import_inside():
    from acme._core import save

    save()


def _in_thread(work):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(work).result()


def _hot_loop():
    for _ in range(200):  # Python specialises code that runs often, which must not hide it from a later task
        store()


def _under_a_profiler():
    calls = []
    sys.setprofile(lambda frame, event, function: calls.append(function))
    acme.save()
    sys.setprofile(None)
    assert acme.save in calls


def _opened_by_cffi():
    ffi = cffi.FFI()
    ffi.cdef("int write_file(const char *);")
    ffi.dlopen("./own.so").write_file(b"out.bin")


USES = {
    "acme": {
        "a from-import": lambda: store(),
        "an attribute": lambda: acme.save(),
        "a function in Python": lambda: export(),
        "a class": lambda: Client().save(),
        "a subclass": lambda: Subclass().save(),
        "an object made at import": lambda: CLIENT.save(),
        "a bound method": lambda: SAVE_LATER(),
        "a table of functions": lambda: SAVERS["binary"][0](),
        "the callable itself": store,
        "a closure": _made(),
        "a default argument": lambda save=store: save(),
        "a helper": lambda: helper.export(),
        "a library on top": lambda: on_top.export(),
        "a hook's class attribute": lambda: on_top.Hook().run(),
        "an import inside": _import_inside,
        "a computed name": lambda: vars(importlib.import_module("ac" + "me"))["sa" + "ve"](),
        "a name from dir": lambda: [getattr(acme, name)() for name in dir(acme) if name.startswith("sav")],
        "a thread": lambda: _in_thread(lambda: store()),
        "a fork": lambda: _in_fork(lambda: store()),
        "a child": lambda: _in_python("import acme; acme.export()"),
        "a child's from-import": lambda: _in_python("from acme import save as s; s()"),
        "a child's star import": lambda: _in_python("from acme import *; save()"),
        "a child's library on top": lambda: _in_python("import on_top; on_top.Hook().run()"),
        "a hot loop": _hot_loop,
        "the same loop again": _hot_loop,
        "a profiled call": _under_a_profiler,
    },
    "own": {
        "the user's own extension": lambda: own.save(),
        "the user's own in a child": lambda: _in_python("import own; own.save()"),
    },
    "ctypes": {
        "a library loaded at import": lambda: LIBRARY.write_file(b"out.bin"),
        "a function found at import": lambda: WRITE_FILE(b"out.bin"),
        "a function in a thread": lambda: threading.Thread(target=WRITE_FILE, args=[b"out.bin"]).run(),
        "a library loaded in the task": lambda: ctypes.CDLL("./own.so").write_file(b"out.bin"),
    },
    "loader": {"a package around ctypes": lambda: importlib.import_module("loader").save()},
    "cffi": {
        "a library opened at import": lambda: OPENED.write_file(b"out.bin"),
        "a library opened in the task": _opened_by_cffi,
    },
    "dbm": {"the standard library": lambda: ndbm.open("keys", "c").close()} if ndbm else {},
    "": {
        "nothing": lambda: sum(range(9)),
        "a constant": lambda: acme.VERSION,
        "a helper's other function": lambda: helper.add(1, 2),
        "an extension that opens nothing": lambda: adder.save(),
        "a look at all modules": lambda: inspect.getmodule(sys._getframe()),
        "pickling": lambda: pickle.dumps(list(globals())),
        "giving memory back": lambda: ctypes.CDLL(None).malloc_trim(0),
        "a child that only imports": lambda: _in_python("import acme, helper, loader; from acme import Client"),
        "a fork that does not use it": lambda: _in_fork(print),
    },
}
