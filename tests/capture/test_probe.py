"""A probe whose library has changed says so."""

import contextlib
import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
from types import ModuleType, SimpleNamespace

import polars
import pytest

from contrail.capture import patching, probe, probes, recorder
from contrail.capture.probes.frames import polars as polars_probe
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
    (tmp_path / "pg8000/core.py").write_text(
        f"class CoreConnection:\n    _transaction_status = _usock = None\n{methods}"
    )
    (tmp_path / "aiobotocore").mkdir()
    (tmp_path / "aiobotocore/__init__.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return ["pg8000.core.CoreConnection.execute_named", "aiobotocore.client"]


def test_a_new_release_that_has_moved_a_hook_marks_the_run(next_release):
    with record() as seen:
        subprocess.run([sys.executable, "-c", "import pg8000, aiobotocore"], check=True)
    assert seen.observation.reasons == [patching.missing_reason(target) for target in next_release]


@pytest.mark.parametrize(
    ("package", "name", "work"),
    [
        ("psycopg", "_rowcount", "psycopg.connect(url).execute('SELECT 1')"),
        ("asyncpg", "_connection", "asyncio.run(prepared())"),
    ],
)
def test_a_private_attribute_that_has_moved_marks_the_run_and_fails_no_task(
    package, name, work, postgres_url, tmp_path
):
    copy = shutil.copytree(importlib.import_module(package).__path__[0], tmp_path / package)
    for source in copy.rglob("*.py"):
        source.write_text(re.sub(rf"\b{name}\b", "_moved", source.read_text()))
    prepared = "async def prepared(): await (await (await asyncpg.connect(url)).prepare('SELECT 1')).fetch()"
    with record() as seen:
        program = f"import asyncio, {package}\nurl = {postgres_url!r}\n{prepared}\n{work}"
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert [reason for reason in seen.observation.reasons if f".{name}, which this version" in reason]


def test_a_target_of_polars_whose_path_has_moved_marks_the_run(tmp_path):
    target = polars.PartitionBy(tmp_path / "out", key="a")
    with record() as seen:
        renamed = SimpleNamespace(_moved=target._pl_partition_by)
        polars_probe._sunk("csv", recorder.current, patching.Call((polars.LazyFrame({"a": [1]}), renamed), {}, None))
    assert seen.observation.reasons == ["gave polars a target that does not tell its files"]


def test_doctor_names_those_hooks_and_finds_all_others(next_release):
    results = list(probe_hooks(300))
    assert [result.status for result in results] == ["problem", "problem"]
    assert all(any(target in result.message for result in results) for target in next_release)


@pytest.mark.parametrize(("module", "is_within"), [("logging", True), ("logging.a.b", True), ("logging_utils", False)])
def test_a_package_explains_only_its_own_modules(module, is_within):
    assert probe.is_within(module, ["logging"]) == is_within


@pytest.mark.parametrize("fails_once", [False, True])
def test_a_module_that_is_being_imported_is_attached_to_once_it_is_whole(tmp_path, monkeypatch, fails_once):
    name, attached = f"half_made_{fails_once}", []
    steps = [lambda: patching.when_imported(name, lambda module: attached.append(module.Client))]
    steps += [lambda: 1 / 0] if fails_once else []
    monkeypatch.setitem(sys.modules, "import_steps", SimpleNamespace(steps=steps))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{name}.py").write_text(
        "from import_steps import steps\nwhile steps: steps.pop(0)()\nclass Client: ..."
    )
    with contextlib.suppress(ZeroDivisionError):
        importlib.import_module(name)
    module = importlib.import_module(name)
    assert attached == [module.Client]
    assert type(module.__spec__) is importlib.machinery.ModuleSpec
