"""Real containers: podman with a store of its own, Docker's API on a socket, and images made of this machine's files.

with run_podman() as podman:
    image = podman.image("job", packages=["psycopg"], files={"/app/job.py": "..."})
    DockerOperator(image=image, docker_url=podman.url, network_mode="host", ...)
"""

import contextlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

from tests.support.programs import TOOLS, installing, require_program, running, wait_until

# These work inside a container too, as in CI.
SETTINGS = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
netns = "host"
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""
PROGRAMS = ("sh", "bash", "cat", "env", "mkdir", "sleep", "awk")
LEFT_OUT = re.compile(r"/(?:test|site-packages|idlelib|tkinter|ensurepip|lib2to3|pydoc_data|config-[^/]*)(?:/|$)")
ASK_PYTHON = "import os, sys; print(os.path.realpath(sys.executable)); print(os.path.dirname(os.__file__))"


def python_of_version(version):
    prefix = TOOLS / f"python-{version}"
    with installing():
        if not prefix.exists():
            create = [require_program("micromamba"), "create", "-y", "-q", "-p", prefix, "-c", "conda-forge"]
            subprocess.run([*create, f"python={version}"], check=True)
    return prefix / "bin/python"


class Podman:
    def __init__(self, folder):
        require_program("runc", apt="runc")
        self.folder = Path(folder)
        self.socket = self.folder / "api.sock"
        self.url = f"unix://{self.socket}"
        (self.folder / "containers.conf").write_text(SETTINGS)
        self.environment = os.environ | {"CONTAINERS_CONF": str(self.folder / "containers.conf")}
        places = [f"--{name}={self.folder / name}" for name in ("root", "runroot", "tmpdir")]
        self.command = [require_program("podman", apt="podman"), "--storage-driver=vfs", *places]

    def run(self, *arguments):
        done = subprocess.run([*self.command, *arguments], env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def image(self, name, *, python=sys.executable, programs=PROGRAMS, packages=(), files=None, changes=()):
        """`packages` are copied from this environment, and `changes` are lines of a Dockerfile."""
        path = self.folder / f"{name}.tar"
        with tarfile.open(path, "w", dereference=True) as archive:
            root = _Root(archive)
            for program in programs:
                root.add_program(shutil.which(program), f"/bin/{program}")
            if python:
                root.add_python(python, packages)
            for target, text in (files or {}).items():
                root.add_text(target, text)
        options = [f"--change={change}" for change in ("ENV PATH=/bin", *changes)]
        self.run("import", *options, path, f"localhost/{name}:latest")
        path.unlink()
        return f"localhost/{name}:latest"


class _Root:
    def __init__(self, archive):
        self._archive = archive
        self._libraries = set()
        self._add_entry("/tmp", type=tarfile.DIRTYPE, mode=0o1777)
        self.add_text("/etc/passwd", "root:x:0:0::/root:/bin/sh\n")

    def add_text(self, target, text):
        self._add_entry(target, BytesIO(text.encode()), size=len(text.encode()), mode=0o755)

    def add_program(self, path, target):
        self._archive.add(os.path.realpath(path), target)
        self._add_libraries([path])

    def add_python(self, python, packages):
        program, library = subprocess.check_output([python, "-c", ASK_PYTHON], text=True).splitlines()
        self.add_program(program, program)
        for name in {"/bin/python", "/bin/python3"} - {program}:
            self._add_entry(name, type=tarfile.SYMTYPE, linkname=program)
        self._archive.add(library, filter=_if_needed)
        self._add_libraries(Path(library).glob("lib-dynload/*.so"))
        for package in packages:
            spec = importlib.util.find_spec(package)
            source = Path((spec.submodule_search_locations or [spec.origin])[0])
            for part in filter(Path.exists, (source, source.with_name(f"{package}.libs"))):
                self._archive.add(part, f"{library}/{part.name}")
            self._add_libraries(source.rglob("*.so"))

    def _add_libraries(self, binaries):
        listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
        for path in set(map(os.path.normpath, re.findall(r"(/\S+) \(0x", listing))) - self._libraries:
            self._libraries.add(path)
            self._archive.add(os.path.realpath(path), path)

    def _add_entry(self, target, content=None, **fields):
        entry = tarfile.TarInfo(target.lstrip("/"))
        for field, value in fields.items():
            setattr(entry, field, value)
        self._archive.addfile(entry, content)


def _if_needed(entry):
    is_systems_own = entry.name.endswith("/sitecustomize.py")
    return None if is_systems_own or LEFT_OUT.search(entry.name) else entry


@contextlib.contextmanager
def run_podman():
    with tempfile.TemporaryDirectory(prefix="podman-") as folder:
        podman = Podman(folder)
        serve = [*podman.command, "system", "service", "--time=0", podman.url]
        with running(serve, podman.folder / "log", env=podman.environment):
            wait_until(podman.socket.exists, "podman's socket")
            try:
                yield podman
            finally:
                podman.run("rm", "--all", "--force", "--time=0")
