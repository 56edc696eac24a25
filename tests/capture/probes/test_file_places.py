"""Whether a file is data depends on where it lies and on who writes it."""

import configparser
import logging.handlers
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jinja2
import pytest

from contrail.capture import recorder, reports
from tests.support.recording import record

LIKE_CODE = ["dump.sql", "rows.yaml", "user_settings.json", "model.pth", "export.toml"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path


def write(path, text="x"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def run_script(folder, path, text):
    write(path, text)
    with record(folder) as seen:
        subprocess.run([sys.executable, path], check=True)
    return seen


def read_from(folder, code_folder, paths):
    with record(folder) as seen:
        recorder.current.add(reports.CodeFolder(str(folder / code_folder)))
        for path in paths:
            Path(path).read_text()
    return seen


@pytest.mark.parametrize("name", [*LIKE_CODE, "audit.log"])
def test_apart_from_the_code_any_suffix_is_data(folder, name):
    write(f"lake/{name}")
    with record(folder) as seen:
        write(f"lake/copy/{name}", Path("lake", name).read_text())
    assert seen.flow == f"lake/{name} > lake/copy/{name}"


def test_beside_the_dags_only_data_is_data(folder):
    code = ["dags/q.sql", "dags/team/a.yaml", "dags/sql/exports/q.sql", "include/q.sql", "plugins/a.ini", "config.json"]
    data = ["dags/rates.csv", "dags/data/dump.sql", "include/data/rows.yaml", "lake/dump.sql", "rows.yaml"]
    paths = [f"project/{path}" for path in code + data]
    for path in paths:
        write(path)
    assert set(read_from(folder, "project/dags/team", paths).inputs) == {f"project/{path}" for path in data}


def test_a_scripts_project_and_a_dbt_project_are_code(folder):
    paths = ["app/pyproject.toml", "app/etl/q.sql", "app/data/q.sql", "shop/dbt_project.yml", "shop/models/a.sql"]
    for path in paths:
        write(path)
    seen = run_script(folder, "app/src/jobs/job.py", f"for path in {paths}: open(path).close()")
    assert seen.flow == "app/data/q.sql >"


def test_a_script_in_the_home_folder_does_not_make_all_of_it_code(folder):
    paths = ["home/q.sql", "home/sql/q.sql", "home/shop/dump.sql"]
    for path in paths:
        write(path)
    assert read_from(folder, "home", paths).flow == "home/shop/dump.sql >"


def test_what_a_task_writes_beside_the_code_is_one_dataset_for_its_reader_too(folder):
    write("code/query.sql")
    names = [f"code/{name}" for name in (*LIKE_CODE, "audit.log")]
    writer = run_script(folder, "code/write.py", f"for name in {names}: open(name, 'w').close()")
    reader = run_script(folder, "code/read.py", f"for name in {[*names, 'code/query.sql']}: open(name).close()")
    assert set(writer.outputs) == set(reader.inputs) == set(names)


def test_a_commands_log_is_no_dataset_until_a_task_reads_it(folder):
    def command():
        with record(folder) as seen:
            subprocess.run("echo a >> logs/run.log; echo a >> audit.log", shell=True, check=True)
        return seen.flow

    os.mkdir("logs")
    assert command() == "> audit.log"
    assert read_from(folder, "code", ["logs/run.log"]).flow == "logs/run.log >"
    assert command() == "> audit.log logs/run.log"


def test_programs_credentials_and_locks_are_data_nowhere(folder):
    names = ["ca.pem", ".env", "helper.py", "secrets.yaml", "credentials.json", "secrets/db", "job.pid", "job.lock"]
    names.append(f"joblib/job/square/{'e5' * 16}/output.pkl")
    with record(folder) as seen:
        for name in names:
            write(name)
        Path(os.__file__).read_text()
        Path(os.devnull).write_text("")
    assert seen.flow == ">"
    assert read_from(folder, "code", names).flow == ">"


def test_what_tools_open_for_themselves_is_no_data_but_what_they_write_for_the_task_is(folder):
    write("settings.txt", "")
    write("pages/report.html")
    os.mkdir("compiled")
    with record(folder) as seen:
        configparser.ConfigParser().read("settings.txt")
        handler = logging.handlers.RotatingFileHandler("messages.txt", backupCount=1)
        handler.doRollover()
        handler.close()
        cache = jinja2.FileSystemBytecodeCache("compiled")
        pages = jinja2.Environment(loader=jinja2.FileSystemLoader("pages"), bytecode_cache=cache)
        pages.get_template("report.html").stream().dump("report.html")
    assert os.listdir("compiled")
    assert seen.flow == "> report.html"


def test_tools_folders_hold_no_data(folder, monkeypatch):
    monkeypatch.setenv("MPLCONFIGDIR", str(folder / "plots"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "home"))  # which is too wide to be believed
    caches = ["home/.tool/state.json", "home/.history", "plots/fonts.json", "tagged/a/b.csv"]
    with record(folder) as seen:
        for path in (*caches, "hub/models--a--b/blobs/1f", "home/.lake/rows.csv", "home/rows.json"):
            write(path)
        write("tagged/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55")
    assert seen.flow == "> home/.lake/rows.csv home/rows.json"


def test_a_dot_folder_that_holds_the_code_is_no_tools(folder):
    write("home/.airflow/data/rows.json")
    seen = read_from(folder, "home/.airflow/dags", ["home/.airflow/data/rows.json"])
    assert seen.flow == "home/.airflow/data/rows.json >"


def test_a_copy_between_settings_and_data_keeps_its_data_end(folder):
    write("code/a.yaml")
    write("in.csv")
    with record(folder) as seen:
        recorder.current.add(reports.CodeFolder(str(folder / "code")))
        shutil.copy("code/a.yaml", "b.yaml")
        os.mkdir("home")
        shutil.copy("in.csv", "home/.state")
    assert seen.flow == "in.csv > b.yaml"


def test_settings_vouch_for_names_and_data_with_their_suffix_does_not(folder):
    files = {"code/a.yaml": "kept_one", "lake/b.ini": "kept_two", "lake/c.yaml": "cell_one", "lake/d.sql": "cell_two"}
    for path, text in files.items():
        write(path, f"[{text}]")
    run_script(folder, "code/write.py", "open('code/columns.json', 'w').write('cell_' + 'three')")
    program = """
import configparser
open("code/a.yaml"), open("lake/c.yaml"), open("code/columns.json"), "../lake/d.sql"
configparser.ConfigParser().read("lake/b.ini")
"""
    code = run_script(folder, "code/job.py", program).observation.code
    spelled = code.settings.spells
    assert [text for text in (*files.values(), "cell_three") if spelled(text)] == ["kept_one", "kept_two"]
