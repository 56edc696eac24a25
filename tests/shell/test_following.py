"""Real scripts under bash and dash: the files that they are seen to use, and that watching changes nothing."""

import asyncio
import gzip
import os
import shutil
import subprocess
import tarfile
from types import SimpleNamespace

import pytest

from tests.support.recording import record

ROWS = b"id,email\n1,a@example.com\n"
SHELLS = ["bash", "dash"]

FLOWS = {
    # Variables, loops, branches and functions
    'OUT=$(pwd)/out; mkdir "$OUT"; for n in a b; do cut -f1 in.csv | sort -u > "$OUT/$n.csv"; done': (
        "in.csv > out/a.csv out/b.csv"
    ),
    "if [ -e no ]; then gzip -c in.csv > no.gz; else timeout 9 sed 1d in.csv > a.csv; fi": "in.csv > a.csv",
    "case $HOME in no) perl -e 1;; *) head -1 in.csv > a.csv;; esac": "in.csv > a.csv",
    'f() { sort "$1" > "${1%.csv}_sorted.csv"; }; f in.csv': "in.csv > in_sorted.csv",
    'sort() { command sort -r "$@"; }; sort in.csv > a.csv': "in.csv > a.csv",
    'for f in parts/*.csv; do cp "$f" "$(basename "$f" .csv).txt"; done': "parts/a.csv parts/b.csv > a.txt b.txt",
    "cat parts/*.csv > all.csv; rm -r parts": "parts/a.csv parts/b.csv > all.csv",
    "D=parts; cd $D && wc -l a.csv > n.txt": "parts/a.csv > parts/n.txt",
    "(cd parts; cat a.csv) > all.csv": "parts/a.csv > all.csv",
    'I=in.csv O=a.csv; while read -r l; do echo "$l"; done < $I > "$O"': "in.csv > a.csv",
    'while read -r l <&3; do echo "$l" >> a.csv; done 3< in.csv': "in.csv > a.csv",
    "ls in.csv | xargs -I@ cp @ parts": "> !['ran cp']",
    "exec > a.csv; cat in.csv": "in.csv > a.csv",
    "P=sort; $P in.csv -o a.csv": "in.csv > a.csv",
    'n=$(wc -l < in.csv); cat > a.csv <<EOF\n"$n" $(echo x)\nEOF': "in.csv > a.csv",
    "cp in.csv a_$(date +%F).csv": "in.csv > a_*.csv",
    "cat in.csv > a_$(echo b).csv": "in.csv > a_b.csv",
    "cp in.csv a_$(date +%Y%m%d_%H%M%S).csv": "in.csv > a_*.csv",
    'I=in.csv; : "${O:=a}"; sort "${I:?is needed}" > "$O.csv"; cp $O.csv "${I%%=*}.txt"': "in.csv > a.csv in.csv.txt",
    'f() { sort "$1"; }; g() { f "$2" > "$1"; }; g a.csv in.csv': "in.csv > a.csv",
    "cp missing.csv parts/a.csv; (true); cp in.csv a.csv; (false)": "in.csv > a.csv",
    "sort in.csv > a.csv & wait": "in.csv > a.csv",
    "(sleep 0.1; sort in.csv > a.csv) & wait": "in.csv > a.csv",
    "trap 'rm -f t.csv' EXIT; sort in.csv > t.csv; uniq t.csv a.csv": "in.csv > a.csv",
    # Scripts and shells inside each other
    "bash loop.sh in.csv": "in.csv > a.csv b.csv",
    "./loop.sh in.csv": "in.csv > a.csv b.csv",
    "X=a bash -c 'cp in.csv $X.csv'": "in.csv > a.csv",
    "./dash_loop.sh in.csv; true": "in.csv > a.csv b.csv",
    "sh -c 'if [ -e no ]; then zcat rows.csv.gz > b.csv; else sort in.csv > a.csv; fi'": "in.csv > a.csv",
    "sh plain.sh in.csv": "in.csv > a.csv",
    # What failed, and what is gone again
    "sort missing.csv > a.csv || cp in.csv b.csv": "in.csv > b.csv",
    "if ! cp missing.csv parts/a.csv; then echo no; fi": ">",
    "if cp missing.csv parts/a.csv; then echo no; fi; true": ">",
    "cp missing.csv parts/a.csv": ">",
    "IFS=,; F=in.csv,parts/b.csv; cp missing.csv parts/a.csv; cat $F | cat > a.csv; true": "in.csv parts/b.csv > a.csv",
    "grep nothing in.csv > a.csv; true": "in.csv > a.csv",
    't=$(mktemp); sort in.csv > "$t"; uniq "$t" > a.csv; rm "$t"': "in.csv > a.csv",
    "sort in.csv > t.csv; mv t.csv a.csv": "in.csv > a.csv",
    "mkdir t; tar xf in.tar -C t; cat t/packed.csv > a.csv; rm -r t": "in.tar > a.csv",
    # Programs
    "gzip in.csv": "in.csv > in.csv.gz",
    "gunzip -k rows.csv.gz": "rows.csv.gz > rows.csv",
    "zcat rows.csv.gz | tee a.csv | xz > b.xz": "rows.csv.gz > a.csv b.xz",
    "tar czf a.tgz parts": "parts/a.csv parts/b.csv > a.tgz",
    "tar -xf in.tar": "in.tar > packed.csv",
    "mkdir x; cat in.tar | tar -x -C x": "in.tar > x/packed.csv",
    "cp -r parts copy": "parts/a.csv parts/b.csv > copy/a.csv copy/b.csv",
    "mv in.csv parts": "in.csv > parts/in.csv",
    "sed -i 's/a/b/; /^$/d' in.csv": "in.csv > in.csv",
    "awk -F, 'NR > 1 && $2 ~ /a|b/ {print $1 \">\"}' in.csv > a.csv": "in.csv > a.csv",
    "dd if=in.csv of=a.csv": "in.csv > a.csv",
}

SAME = [
    "false; echo $?; true a b; echo $_; (exit 3); echo $? $#",
    "set -e; false || echo on; ! true; echo $?; false; echo never",
    "set -u; echo ${A:-b}; echo $NOT_SET; echo never",
    "PS4='> $A '; A=1; set -x; echo $A; f() { cat in.csv > /dev/null; }; f; set +x; echo $-",
    "trap 'echo bye $?' EXIT; trap 'echo usr' USR1; kill -USR1 $$; trap; exit 4",
    "i=0; echo $((i += 1)) ${B:=x$i} $(echo a >> n; cat n) `echo b >> n`; cat n; echo $i $B; echo ${C:?gone}",
    "cat <<EOF\n$(echo a >> n) \"q\" 'r' \\$x\necho no > m\nEOF\ncat n m",
    "missing_program a; echo $?\ncat < missing; echo $LINENO $0",
    'f() { echo "$# $1"; return 3; }; set -- "a b" c; f "$@"; echo $? "$@"; shift; echo $*',
    "set -a; A=1; echo $A; env | grep -c __contrail; if ! false; then echo $?; fi",
    "sleep 5 & kill $!; wait $!; echo $?",
    "echo 'a; b' \\; \"$(echo ')')\" > /dev/stderr; for i in 1 2; do continue; done; echo $i",
    "echo a; if",
]
SAME_IN_BASH = [
    "set -o pipefail; false | true; echo $? ${PIPESTATUS[@]}; false | true; echo ${PIPESTATUS[0]}",
    "set -E; trap 'echo \"$BASH_COMMAND $LINENO $?\"' ERR; f() { false; }; f; echo $_",
    "f() { trap 'echo back' RETURN; g; }; g() { :; }; f; trap 'echo d' DEBUG; echo a",
    "[[ ab =~ (a) ]]; echo $HOME; echo ${BASH_REMATCH[1]}; RANDOM=1; echo $RANDOM; a=(1 2); i=0; echo ${a[i++]} $i",
    "echo $_; echo $SHELLOPTS; set -o | grep functrace; trap -p",
    "exec 5> t; BASH_XTRACEFD=5; set -x; echo a; set +x; cat t",
    "set -v\necho a\necho b",
    "bash -xc 'echo $_ a' | wc -l; bash -euc 'echo $0 $#' a",
    "readlink /proc/self | cmp - <(echo $$) -s; shopt -s failglob; echo no*match; echo $?",
]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "work"
    (folder / "parts").mkdir(parents=True)
    for name in ("in.csv", "parts/a.csv", "parts/b.csv"):
        (folder / name).write_bytes(ROWS)
    (folder / "rows.csv.gz").write_bytes(gzip.compress(ROWS))
    with tarfile.open(folder / "in.tar", "w") as archive:
        archive.add(folder / "in.csv", "packed.csv")
    (folder / "loop.sh").write_text('#!/bin/bash\nfor n in a b; do cp "$1" $n.csv; done\n')
    (folder / "dash_loop.sh").write_text('#!/bin/sh\nfor n in a b; do cp "$1" $n.csv; done\n')
    (folder / "plain.sh").write_text('OUT=a\nsort "$1" > "${OUT}.csv"\n')
    for script in folder.glob("*.sh"):
        script.chmod(0o755)
    return folder


def flow_of(folder, words, **options):
    with record(folder) as seen:
        subprocess.run(words, cwd=folder, capture_output=True, **options)
    return seen.flow


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("script", FLOWS)
def test_lineage_follows_what_ran(folder, shell, script):
    assert flow_of(folder, [shell, "-c", script]) == FLOWS[script]


@pytest.mark.parametrize(
    ("script", "flow"),
    [
        ('f=(parts/*); paste "${f[@]}" <(cat in.csv) &> a.csv', "in.csv parts/a.csv parts/b.csv > a.csv"),
        (
            "{ head -1 in.csv; sort in.csv; } > a.csv; exec > >(tee -a run.log) 2>&1; echo done",
            "in.csv > a.csv run.log",
        ),
        ('F=in.csv; x=$(< $F); cat <<< "$x" > a.csv', "in.csv > a.csv"),
        ("eval 'cp in.csv a.csv'; source loop.sh in.csv", "in.csv > a.csv b.csv"),
        ("trap 'echo failed' ERR; cp missing.csv parts/a.csv; true", ">"),
        ("trap 'perl -e 1' ERR; cp in.csv a.csv", "in.csv > a.csv"),
        ("f() { cp in.csv a.csv; }; trap f EXIT; true", "> !['ran cp']"),
        ("cp missing.csv parts/a.csv | cat; cp in.csv a.csv | false", "in.csv > a.csv"),
        ("sh -c 'for f in parts/*; do cp $f .; done'", "> !['ran cp']"),
        ("trap : DEBUG; cp in.csv $(echo a).csv", "> !['ran cp']"),
    ],
)
def test_what_only_bash_has(folder, script, flow):
    assert flow_of(folder, ["bash", "-c", script]) == flow


def test_every_way_to_start_a_program(folder, monkeypatch):
    monkeypatch.chdir(folder)

    async def with_asyncio():
        process = await asyncio.create_subprocess_shell("n=d; cp in.csv $n.csv")
        await process.wait()

    with record(folder) as seen:
        assert os.system("n=c; cp in.csv $n.csv; exit 3") == 3 << 8
        asyncio.run(with_asyncio())
        subprocess.run(["./dash_loop.sh", "in.csv"], check=True)
        subprocess.run(["sort", "-o", "e.csv", "in.csv"], check=True)
        subprocess.run(["bash", "-c", "cp in.csv $N.csv"], env={"N": "f"}, check=True)
        subprocess.run(["bash"], input=b"n=g; cp in.csv $n.csv", check=True)
        os.popen("n=h; cp in.csv $n.csv").close()
    assert seen.flow == "in.csv > " + " ".join(f"{name}.csv" for name in "abcdefgh")


def test_a_bash_operator_with_its_own_environment(folder):
    from airflow.providers.standard.operators.bash import BashOperator

    script = 'sort "$DATA/in.csv" > sorted.csv; for n in $NAMES; do cp sorted.csv "$DATA/$n.csv"; done'
    operator = BashOperator(task_id="t", bash_command=script, env={"DATA": str(folder), "NAMES": "a b"})
    with record(folder) as seen:
        operator.execute({})
    assert seen.flow == "in.csv > a.csv b.csv"


def test_a_decorated_bash_task(folder):
    from airflow.sdk import DAG, task

    @task.bash(cwd=str(folder), env={"NAME": "a"}, append_env=True)
    def export(source):
        (folder / "count.txt").write_text(str(len((folder / "parts/a.csv").read_text())))
        return f'sort {source} | gzip > "$NAME.gz"'

    with DAG("shell"):
        operator = export("in.csv").operator
    context = {"ti": SimpleNamespace(render_templates=lambda: None, task=operator)}
    with record(folder) as seen:
        operator.execute(context)
    assert seen.flow == "in.csv parts/a.csv > a.gz count.txt"


def test_a_long_loop_stops_reporting_and_is_read_instead(folder):
    script = "for ((i = 0; i < 4000; i++)); do :; done; cp in.csv a.csv; cp in.csv $(echo b).csv"
    assert flow_of(folder, ["bash", "-c", script]) == "in.csv > a.csv !['ran cp']"


def test_a_shell_that_is_still_running_is_a_gap(folder):
    with record(folder) as seen:
        shell = subprocess.Popen(["bash", "-c", "read x; cp in.csv a.csv"], cwd=folder, stdin=subprocess.PIPE)
    shell.communicate()
    assert seen.observation.reasons == ["ran cp"]


def test_an_error_quotes_the_command_as_it_was_given(folder):
    with record(folder), pytest.raises(subprocess.CalledProcessError) as caught:
        subprocess.run("exit 1", shell=True, check=True)
    assert caught.value.cmd == "exit 1"


def test_the_users_own_bash_env_runs(folder):
    (folder / "env.sh").write_text("N=a")
    assert flow_of(folder, ["bash", "-c", "cp in.csv $N.csv"], env={"BASH_ENV": "./env.sh"}) == "in.csv > a.csv"


def test_no_file_with_a_name_holds_a_value(folder):
    script = 'A=$(echo TERCES | rev); : "$A"; grep -rl "$A" "$(dirname "$(readlink /dev/fd/$CONTRAIL_TRACE)")"'
    with record(folder):
        assert subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True).returncode == 1


@pytest.mark.parametrize("form", ["text", "file"])
@pytest.mark.parametrize(
    ("shell", "script"),
    [(shell, each) for shell in SHELLS for each in SAME] + [("bash", each) for each in SAME_IN_BASH],
)
def test_watching_changes_nothing(folder, shell, script, form):
    (folder / "s.sh").write_text(script)
    words = [shell, "-c", script] if form == "text" else [shell, "s.sh"]

    def run():
        place = shutil.copytree(folder, folder.parent / "copy")
        done = subprocess.run(words, cwd=place, capture_output=True, text=True)
        shutil.rmtree(place)
        return done.returncode, done.stdout, done.stderr

    plain = run()
    with record(folder):
        assert run() == plain
