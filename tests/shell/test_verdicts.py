"""One table of commands, which `lint` reads and capture really runs. Both must give the verdict in the table."""

import os
import subprocess
import sys

import pytest

from contrail.lint.linter import lint
from contrail.lint.settings import Settings
from contrail.shell.reader import MAX_DEPTH
from contrail.shell.splitting import MAX_NESTING, MAX_SCRIPT_CHARACTERS
from tests.support.recording import record

JOB = "import shutil; shutil.copy('in.csv', 'out.csv')\n"
RUN = "#!/bin/bash\nset -euo pipefail\n# r\xe9sum\xe9\npython job.py\n"
EXEC = "import os, subprocess, sys; os.execvpe(sys.argv[2], sys.argv[2:], os.environ)"
FILES = {
    "in.csv": "id\n1\n",
    "job.py": JOB,
    "tool": f"#!/usr/bin/env python\n{JOB}",
    "isolated": f"#!{sys.executable} -I\n{JOB}",
    "run.sh": RUN,
    "bare.sh": "python job.py\n",
    "outer.sh": "#!/bin/sh\nbash run.sh\n",
    "pack.sh": "#!/usr/bin/env bash\nperl -e 1\n",
    "test": "#!/bin/sh\nperl -e 1\n",
    "self.sh": 'if [ -z "$AGAIN" ]; then AGAIN=1 bash self.sh; fi\n',
    "variables.sh": "export DAY=1\n",
    "sub/up.sh": "cd ..\npython job.py\n",
    "venv/bin/activate": "",
    "long.sh": "#" * MAX_SCRIPT_CHARACTERS + "\npython job.py\n",
    "crlf.sh": "#!/bin/bash\r\npython job.py\r\n",
    "bom.sh": RUN.encode("utf-8-sig"),
    "utf16.sh": RUN.encode("utf-16"),
    "latin1.sh": RUN.encode("latin-1"),
    # Stand-ins that start their command as the real ones do. poetry is a Python that ends in exec.
    "bin/uv": '#!/bin/sh\nshift\ncase $1 in *.py) exec python "$@";; esac\nexec "$@"\n',
    "bin/poetry": f"#!{sys.executable}\n{EXEC}",
    "bin/dbt": f"#!{sys.executable}\n{JOB}",
    "bin/pip": f"#!{sys.executable}\n",
    "bin/kubectl": "#!/bin/sh\n",
    "bin/spark-submit": "#!/bin/sh\n",
}

COPIED = "in.csv > out.csv"
NOTHING = ">"
UNWATCHED = "started a Python that could not be watched"
BY_VARIABLE = "ran a program that a shell variable names"
UNREADABLE = "ran a script that cannot be read"
MISENCODED = "ran a script in UTF-16 or with a byte order mark"
TOO_LARGE = "ran a script that is too long or too deeply nested"
SYNTAX = "ran a script whose syntax is not understood"

FULL = {
    # The command, and what it is seen to read and write.
    "python job.py": COPIED,
    "python -u -W ignore job.py -I SECRET": COPIED,
    "python - <<'EOF'\nexec(open('job.py').read())  # $(gzip)\nEOF": COPIED,
    "python --version": NOTHING,
    "./tool": COPIED,
    "dbt run": COPIED,
    "pip list && python job.py": COPIED,
    "timeout 60 python job.py": COPIED,
    "timeout -s KILL --kill-after=5 1m nice -n 5 nohup python job.py": COPIED,
    "env -u HOME TOKEN=SECRET python job.py": COPIED,
    "time stdbuf -oL python job.py": COPIED,
    "exec python job.py": COPIED,
    "echo job.py | xargs -n1 python": COPIED,
    "uv run job.py": COPIED,
    "uv run python job.py": COPIED,
    "poetry run python job.py": COPIED,
    "PYTHONPATH=$PYTHONPATH:lib python job.py": COPIED,
    'export PYTHONPATH="lib:${PYTHONPATH}"; python job.py': COPIED,
    "PYTHONPATH=lib true; python job.py": COPIED,
    "bash run.sh": COPIED,
    "./run.sh --day SECRET": COPIED,
    "./bare.sh": COPIED,
    "sh outer.sh": COPIED,
    "bash latin1.sh": COPIED,
    "cd sub && bash up.sh": COPIED,
    "bash -euo pipefail -c 'python job.py'": COPIED,
    "source venv/bin/activate && . ./variables.sh && python job.py": COPIED,
    "load() { python job.py; }; load": COPIED,
    "function load {\n python job.py\n}\nload": COPIED,
    "for day in 1 2; do python job.py $day; done": COPIED,
    "case $HOME in\n gzip|tar) echo no;;\n *) python job.py;;\nesac": COPIED,
    "if [[ -f in.csv && b > a ]]; then python job.py; fi": COPIED,
    "trap 'rm -f lock' EXIT; python job.py 2>&1 | tail -5": COPIED,
    'python job.py --day "$(date +%F)" `hostname`': COPIED,
    "python \\\n  job.py  # then gzip": COPIED,
    "echo 'a; gzip $(tar)' \\; '>' \"|\" gzip": NOTHING,
    "days=(gzip tar); echo ${days[0]} $((1 > 2)); ((1 < 2))": NOTHING,
    "ls | grep -v x | sed 's/a/b/g' | awk '{print $1}' | sort -r | wc -l": NOTHING,
    "find . -name '*.tmp' | xargs -r rm": NOTHING,
    "command -v gzip > /dev/null": NOTHING,
    "kubectl get pods": NOTHING,
    "find . -name '*.tmp' -exec rm {} +": NOTHING,
    "gzip -k in.csv": "in.csv > in.csv.gz",
    "echo | sort in.csv -omade.csv": "in.csv > made.csv",
    "P='{print}'; awk \"$P\" in.csv": "in.csv >",
    "P=python; $P job.py": COPIED,
    "S=run.sh; bash $S": COPIED,
    "eval 'python job.py'": COPIED,
    "echo python job.py | bash": COPIED,
    "bash <<EOF\npython job.py\nEOF": COPIED,
    "for f in *.csv; do cut -f1 $f > sub/$f; done": "in.csv > sub/in.csv",
    "if false; then cd sub; fi; echo 1 > a.csv": "> a.csv",
    "f() { echo 1 > a.csv; }; cd sub; f": "> sub/a.csv",
    "echo 1 &> made.csv": "> made.csv",
    "(cd sub; echo 1 > a.csv); echo 1 >| b.csv": "> b.csv sub/a.csv",
    "while read line; do echo $line; done < in.csv > made.csv": "in.csv > made.csv",
}
PARTIAL = {
    # The command, and the reason.
    "sort --files0-from=SECRET": "ran sort",
    "awk '{print > $1}' in.csv": "ran awk",
    "awk '{print | \"cat\"}' in.csv": "ran awk",
    "awk 'BEGIN {getline x < \"in.csv\"}'": "ran awk",
    "sed 's/a/b/w SECRET.csv' in.csv": "ran sed",
    "sqlite3 a.db '.shell true'": "ran sqlite3",
    "echo 'SELECT 1' | rev | rev | sqlite3 a.db": "ran sqlite3",
    "sh -c 'F=$(echo SECRET); echo 1 > $F.csv'": "wrote to a file that a shell variable names",
    "sh -c 'F=$(echo in.csv); read line < $F'": "read a file that a shell variable names",
    "sh -c 'if false; then cd sub; fi; echo 1 > a.csv'": "ran a redirection in a folder that is not known",
    "sh -c 'f() { echo 1 > a.csv; }; cd sub; f'": "ran a shell function after a change of folder or PYTHONPATH",
    "perl -e 1": "ran perl",
    "echo | sed 'w SECRET.csv'": "ran sed",
    "echo | awk '{system(\"true\")}'": "ran awk",
    "find . -name in.csv -exec gzip {} \\;": "ran gzip",
    "env -i $(command -v python | xargs dirname)/python job.py": UNWATCHED,
    "kubectl cp a b": "ran kubectl",
    "spark-submit job.py": "ran spark-submit",
    "timeout 60 perl -e 1": "ran perl",
    "timeout --new-option SECRET python job.py": "ran timeout",
    "echo in.csv | xargs gzip": "ran gzip",
    "echo true | xargs env": BY_VARIABLE,
    "uv run perl -e 1": "ran perl",
    "poetry run perl -e 1": "ran perl",
    "python -I job.py": UNWATCHED,
    "./isolated": UNWATCHED,
    "PYTHONPATH=SECRET python job.py": UNWATCHED,
    "export PYTHONPATH=lib; bash run.sh": UNWATCHED,
    "unset PYTHONPATH; python job.py": UNWATCHED,
    "env -u PYTHONPATH python job.py": UNWATCHED,
    "for day in 1 2; do python job.py; done; python -uE job.py": UNWATCHED,
    "$(echo true) SECRET": BY_VARIABLE,
    'echo "$(perl -e 1)"': "ran perl",
    "echo `perl -e 1`": "ran perl",
    "echo ${UNSET:-$(perl -e 1)}": "ran perl",
    "echo <(perl -e 1)": "ran perl",
    ": <<EOF\n$(perl -e 1)\nEOF": "ran perl",
    "trap 'perl -e 1' EXIT": "ran perl",
    "ls() { perl -e 1; }; ls": "ran perl",
    "bash pack.sh": "ran perl",
    "source pack.sh": "ran perl",
    "./test": "ran perl",
    "env " * MAX_DEPTH + "true": TOO_LARGE,
    "echo " + "$(echo " * (MAX_NESTING + 1) + ")" * (MAX_NESTING + 1): SYNTAX,
}
NOT_READ = {
    # Only running these tells what they do.
    "bash SECRET.sh": UNREADABLE,
    "echo 'perl -e 1' > run.sh; bash run.sh": UNREADABLE,
    "bash crlf.sh": "ran a script with Windows line endings",
    "bash bom.sh": MISENCODED,
    "./bom.sh": MISENCODED,
    "bash utf16.sh": MISENCODED,
    "bash long.sh": TOO_LARGE,
    "bash self.sh": TOO_LARGE,
    "echo 'SECRET": SYNTAX,
    "((perl -e 1) | (true))": SYNTAX,
}


@pytest.fixture
def folder(tmp_path):
    for name, content in FILES.items():
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(0o755)
    return tmp_path


def linted(folder, command, cwd=None):
    if command.endswith(".sh"):
        command += " "  # or Airflow takes it for the name of a template
    dag = folder / "dag.py"
    dag.write_text(
        "from airflow.providers.standard.operators.bash import BashOperator\n"
        f"BashOperator(task_id='t', bash_command={command!r}, cwd={cwd or str(folder)!r})\n"
    )
    return lint([dag], Settings(), folder).findings


def captured(folder, command):
    path = os.pathsep.join([str(folder / "bin"), os.path.dirname(sys.executable), os.defpath])
    with record(folder) as seen:
        subprocess.run(["bash", "-c", command], cwd=folder, env={"PATH": path}, input=b"", capture_output=True)
    return seen


@pytest.mark.parametrize(("command", "flow"), FULL.items())
def test_lint_passes_what_capture_sees_in_full(folder, command, flow):
    assert linted(folder, command) == []
    assert captured(folder, command).flow == flow


@pytest.mark.parametrize(("command", "reason"), PARTIAL.items())
def test_lint_warns_of_what_capture_marks_as_partial(folder, command, reason):
    (finding,) = linted(folder, command)
    assert finding.rule in ("opaque-task", "spark-without-listener")
    assert "SECRET" not in finding.message
    assert captured(folder, command).observation.reasons == [reason]


@pytest.mark.parametrize(("command", "reason"), NOT_READ.items())
def test_a_script_that_cannot_be_read_is_a_finding(folder, command, reason):
    (finding,) = linted(folder, command)
    assert reason.removeprefix("ran ") in finding.message
    assert "SECRET" not in finding.message


@pytest.mark.parametrize(("script", "count"), [("run.sh", 0), ("pack.sh", 1), ("other/run.sh", 1)])
def test_lint_finds_a_deployed_script_in_the_checkout(folder, script, count):
    assert len(linted(folder, f"bash {script}", cwd=f"/opt/airflow/{folder.name}")) == count


def test_the_program_that_runs_counts_and_not_the_name_that_it_is_given(folder):
    with record(folder) as seen:
        subprocess.run(["echo", "in.csv"], executable="gzip", cwd=folder, check=True)
    assert seen.flow == "in.csv > in.csv.gz"


def test_a_script_in_a_pipe_is_left_for_the_shell(folder):
    reading, writing = os.pipe()
    os.write(writing, b"echo kept")
    os.close(writing)
    with record(folder) as seen:
        output = subprocess.check_output(["dash", f"/dev/fd/{reading}"], pass_fds=[reading])
    os.close(reading)
    assert (output, seen.observation.reasons) == (b"kept\n", [UNREADABLE])
