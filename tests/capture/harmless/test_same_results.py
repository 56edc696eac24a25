"""Each program in programs/ runs with and without capture, and nothing about it may differ."""

import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests.support.recording import record

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


def contents(file):
    if file.suffix != ".db":
        return file.read_bytes()
    return list(sqlite3.connect(file).iterdump())


def run(program, folder, url):
    folder.mkdir()
    environment = os.environ | {"DATABASE_URL": url}
    return subprocess.run([sys.executable, program], cwd=folder, env=environment, capture_output=True, timeout=120)


def outcome(process, folder, url):
    tables = {}
    if url:
        with psycopg.connect(url) as db:
            tables = {name: sorted(db.execute(f"TABLE {name}"), key=repr) for (name,) in db.execute(TABLES).fetchall()}
    # A traceback's frames are indented, and may include one of Contrail's.
    errors = [line for line in process.stderr.decode().splitlines() if not line.startswith(" ")]
    files = {file.name: contents(file) for file in folder.iterdir() if file.is_file()}
    return {"status": process.returncode, "printed": process.stdout.decode(), "errors": errors, **files, **tables}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_a_program_does_the_same_when_it_is_watched(program, tmp_path, request):
    source = program.read_text()
    urls = ["", ""]
    if "DATABASE_URL" in source:
        urls = [request.getfixturevalue("postgres").create_database() for _ in urls]
    alone = run(program, tmp_path / "alone", urls[0])
    with record() as seen:
        watched = run(program, tmp_path / "watched", urls[1])

    assert alone.stdout.endswith(b"done\n"), alone.stderr.decode()
    assert outcome(watched, tmp_path / "watched", urls[1]) == outcome(alone, tmp_path / "alone", urls[0])
    assert seen.outputs, "the program was not watched"
