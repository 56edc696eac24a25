"""Native code makes a gap in each task that uses it, and in no other."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from contrail.capture.probes.native import binaries

PROGRAMS = Path(__file__).parent / "programs"
FILES = {
    "helper.py": "from acme import save\ndef export(): save()\ndef add(a, b): return a + b",
    "site-packages/acme/__init__.py": (
        "from acme._core import VERSION, Client, save\nClient()\ndef export(): return _core.save()"
    ),
    "site-packages/on_top.py": (
        "import acme\ndef export(): acme.export()\n"
        "class Hook:\n    client = acme.Client\n    def run(self): self.client().save()"
    ),
    "site-packages/loader.py": (
        "import ctypes\n_LIB = ctypes.CDLL('./own.so')\n_LIB.write_file(b'/dev/null')\n"
        "def save(): _LIB.write_file(b'out.bin')"
    ),
}
EXTENSIONS = {"site-packages/acme/_core.so": [], "site-packages/adder.so": ["-DPURE"], "own.so": []}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for name, options in EXTENSIONS.items():
        compile_it = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", f"-DNAME={Path(name).stem}"]
        subprocess.run([*compile_it, *options, PROGRAMS / "extension.c", "-o", folder / name], check=True)
    for program in PROGRAMS.glob("*.py"):
        shutil.copy(program, folder)
    return folder


@pytest.mark.parametrize("order", ["attached first", "imported first", "imported twice"])
def test_each_way_to_use_native_code_is_a_gap_and_importing_it_is_none(folder, order):
    environment = os.environ | {"PYTHONPATH": str(folder / "site-packages")}
    ran = subprocess.run([sys.executable, "run_tasks.py", order], cwd=folder, env=environment, capture_output=True)
    assert (ran.returncode, ran.stderr.decode()) == (0, "")
    found, expected = {}, {}
    for task, (library, gaps) in json.loads(ran.stdout).items():
        scope = ["file"] if library == "dbm" else ["*", "file"]
        expected[task] = [[f"used native code of {library}", "library", library, scope]] if library else []
        found[task] = gaps
    assert len(found) > 40
    assert found == expected


def test_a_binary_that_cannot_be_read_may_move_data(folder, tmp_path):
    pure = folder / "site-packages/adder.so"
    assert not binaries.may_move_data(str(pure))
    for content in (b"", b"MZ" * 100, pure.read_bytes()[:1000]):
        (tmp_path / "other.so").write_bytes(content)
        assert binaries.may_move_data(str(tmp_path / "other.so"))


def test_the_first_import_of_a_known_package_that_is_built_on_cffi_is_no_gap():
    program = (
        "from tests.support.recording import record\n"
        "with record() as seen:\n"
        "    from cryptography.fernet import Fernet\n"
        "    Fernet(Fernet.generate_key()).encrypt(b'a')\n"
        "print(seen.observation.reasons)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[3], text=True) == "[]\n"
