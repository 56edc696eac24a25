"""A probe whose library has changed says so."""

import contextlib
import importlib
import inspect
import os
import subprocess
import sys
from types import ModuleType

import pytest

from contrail.capture import patching, probe, probes
from contrail.doctor.probes import probe_hooks
from tests.support.recording import record


def installed_hooks():
    for name in probes.PROBES:
        for hook in probes.load(name).hooks:
            with contextlib.suppress(ImportError):
                yield hook, importlib.import_module(hook.module)


@pytest.fixture
def own_missing_hooks(monkeypatch):
    probes.install()
    monkeypatch.setattr(patching, "missing_hooks", [])


def test_any_needed_hook_that_is_gone_makes_this_run_and_the_next_partial(own_missing_hooks, monkeypatch):
    needed = [(hook, module) for hook, module in installed_hooks() if not hook.optional]
    assert len(needed) > 150
    find = inspect.getattr_static
    for hook, module in needed:
        gone = hook.target.partition(":")[2].rpartition(".")[2]
        with monkeypatch.context() as patch, record() as seen:
            patch.setattr(inspect, "getattr_static", lambda o, n, *d, gone=gone: None if n == gone else find(o, n, *d))
            probe._attach_hooks([hook], module)
        with record() as later:
            pass
        assert seen.observation.reasons == later.observation.reasons == [patching.missing_reason(hook.target)]
        patching.missing_hooks.clear()


def test_an_optional_hook_may_be_gone_and_one_that_fails_to_attach_may_not(own_missing_hooks):
    library = ModuleType("acme")
    library.send = print
    hooks = [probe.observe("acme:absent", patching.ignore, optional=True), probe.wrap("acme:send", lambda _: 1 / 0)]
    probe._attach_hooks(hooks, library)
    assert (patching.missing_hooks, library.send) == (["acme:send"], print)


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Of two libraries: one has renamed a method, and one has moved a module."""
    (tmp_path / "pg8000").mkdir()
    (tmp_path / "pg8000/__init__.py").write_text("from pg8000 import core")
    methods = "".join(f"    def {name}(self): pass\n" for name in ("execute_simple", "execute_unnamed", "run_named"))
    (tmp_path / "pg8000/core.py").write_text(f"class CoreConnection:\n{methods}")
    (tmp_path / "aiobotocore").mkdir()
    (tmp_path / "aiobotocore/__init__.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return ["pg8000.core.CoreConnection.execute_named", "aiobotocore.client"]


def test_a_new_release_that_has_moved_a_hook_marks_the_run(next_release):
    with record() as seen:
        subprocess.run([sys.executable, "-c", "import pg8000, aiobotocore"], check=True)
    assert seen.observation.reasons == [patching.missing_reason(target) for target in next_release]


def test_doctor_names_those_hooks_and_finds_all_others(next_release):
    results = list(probe_hooks(300))
    assert [result.status for result in results] == ["problem", "problem"]
    assert all(any(target in result.message for result in results) for target in next_release)


@pytest.mark.parametrize(("module", "is_within"), [("logging", True), ("logging.a.b", True), ("logging_utils", False)])
def test_a_package_explains_only_its_own_modules(module, is_within):
    assert probe.is_within(module, ["logging"]) == is_within
