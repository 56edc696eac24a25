import multiprocessing
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.recording import record

COPY = "import shutil; shutil.copy('in.csv', 'out.csv')"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("id\n1\n")
    return tmp_path


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """A Python that has neither Contrail nor sqlglot."""
    home = tmp_path_factory.mktemp("venv")
    venv.create(home)
    return str(home / "bin" / "python")


def bash(script, **options):
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, **options)


@pytest.mark.parametrize("environment", [None, {}, {"PYTHONPATH": "/nowhere"}])
def test_a_python_without_contrail_is_watched(folder, bare_python, environment):
    with record(folder) as seen:
        subprocess.run([bare_python, "-c", COPY], env=environment, check=True)
    assert seen.flow == "in.csv > out.csv"


def test_sql_is_analysed_in_a_python_without_sqlglot(folder, bare_python):
    script = (
        "import sqlite3; sqlite3.connect('a.db').executescript('CREATE TABLE a(x); CREATE TABLE b AS SELECT x FROM a')"
    )
    with record(folder) as seen:
        subprocess.run([bare_python, "-c", script], check=True)
    assert (seen.flow, seen.columns) == ("a > a b", {"a.x > b.x"})


@pytest.mark.parametrize(
    "start",
    [
        "os.execvpe('python', argv, env)",
        "os.execve(python, argv, env)",
        "os.waitpid(os.posix_spawn(python, argv, env), 0)",
        "os.waitpid(os.posix_spawnp(python, argv, env), 0)",
        "os.spawnve(os.P_WAIT, python, argv, env)",
        "subprocess.run([python, *argv[1:]], env=env, close_fds=False)",
    ],
)
def test_a_runner_that_starts_python_with_an_environment_of_its_own(folder, bare_python, start):
    given = f"python, argv = {bare_python!r}, ['python', '-c', {COPY!r}]"
    environment = "env = {'PATH': '/nowhere:' + os.path.dirname(python)}"
    with record(folder) as seen:
        subprocess.run([bare_python, "-c", f"import os, subprocess; {given}; {environment}; {start}"], check=True)
    assert seen.flow == "in.csv > out.csv"


def test_a_virtualenv_that_the_task_makes_is_no_data(folder):
    with record(folder) as seen:
        venv.create("made", symlinks=False)
    assert seen.flow == ">"


def test_python_started_by_bash_or_by_another_python(folder, bare_python):
    Path("inner.py").write_text(COPY)
    Path("outer.py").write_text("import os, sys; os.system(sys.executable + ' inner.py')")
    with record(folder) as seen:
        bash(
            f"set -e\n# a comment\ncd {folder} && A=1 {bare_python} outer.py > /dev/null 2>&1; echo done",
            env={},
            check=True,
        )
    assert seen.flow == "in.csv > out.csv"


def test_a_child_keeps_its_path_environment_and_sitecustomize(folder):
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("MARK = 'own'")
    script = "import os, sys, sitecustomize; print(sys.path, sorted(os.environ.items()), sitecustomize.MARK)"
    command, environment = [sys.executable, "-c", script], {"PYTHONPATH": str(folder / "own")}
    unwatched, before = subprocess.check_output(command, env=environment), dict(os.environ)
    with record(folder):
        assert subprocess.check_output(command, env=environment) == unwatched
        assert dict(os.environ) == before
    assert "CONTRAIL" not in bash("env").stdout


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pool_workers_are_watched_although_they_are_terminated(folder, method):
    with record(folder) as seen, multiprocessing.get_context(method).Pool(2) as pool:
        pool.starmap(shutil.copy, [("in.csv", "a.csv"), ("in.csv", "b.csv")])
    assert seen.flow == "in.csv > a.csv b.csv"


def test_a_file_passes_from_a_child_to_its_parent(folder):
    with record(folder) as seen:
        subprocess.run([sys.executable, "-c", COPY], check=True)
        os.rename("out.csv", "final.csv")
    assert seen.flow == "in.csv > final.csv"


def test_a_script_that_python_runs_is_watched_and_no_gap(folder):
    (folder / "tool").write_text(f"#!{sys.executable}\nopen('made.csv', 'w').close()")
    (folder / "tool").chmod(0o755)
    with record(folder) as seen:
        subprocess.run(["bash", "-c", "./tool"], cwd=folder, check=True)
    assert seen.flow == "> made.csv"


def test_a_python_that_ignores_its_environment_is_a_gap(folder):
    with record(folder) as seen:
        subprocess.run([sys.executable, "-I", "-c", COPY], check=True)
    assert seen.flow == "> !['started a Python that could not be watched']"


@pytest.mark.parametrize(
    ("script", "flow"),
    [
        ("TOKEN=x cp in.csv out.csv", "in.csv > out.csv"),
        ("mkdir d; cd d && perl -pe 1 < ../in.csv > out.csv", "in.csv > d/out.csv !['ran perl']"),
        ("false && echo x > in.csv", ">"),
        ("echo hello; sleep 0", ">"),
        ('echo "$(head in.csv)"', "in.csv >"),
    ],
)
def test_a_shell_gives_its_files_and_unknown_programs_are_gaps(folder, script, flow):
    with record(folder) as seen:
        bash(script)
    assert seen.flow == flow
    assert {access.evidence for access in (*seen.inputs.values(), *seen.outputs.values())} <= {"observed"}
