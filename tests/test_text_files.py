import subprocess
import sys

import pytest

from contrail.support.errors import ContrailError
from contrail.support.text_files import decode_in_task, read_text

TEXT = "-- Umsätze in €\nSELECT größe FROM t\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (tmp_path / "load.sql").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    assert read_text(tmp_path / "load.sql") == TEXT


@pytest.mark.parametrize("text", ["", "€", "é", "-- Привет", "SELECT 名前", "Ã©", '<?xml encoding="koi8-r"?>é'])
def test_valid_utf8_is_never_taken_for_something_else(tmp_path, text):
    (tmp_path / "load.sql").write_bytes(text.encode())
    assert read_text(tmp_path / "load.sql") == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"\x7fELF\0\0", "NUL bytes"), (b" " * 1_000_001, "larger than 1 MB")],
    ids=["missing", "binary", "large"],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "load.sql").write_bytes(content)
    with pytest.raises(ContrailError, match=rf"load\.sql.*{cause}"):
        read_text(tmp_path / "load.sql", most_bytes=1_000_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_task_reads_the_start_of_a_file_that_is_cut_inside_a_character(encoding):
    assert decode_in_task(f"{TEXT}€".encode(encoding)[:-1]) == f"{TEXT}\ufffd"


def test_a_task_needs_only_the_standard_library():
    code = "import sys; sys.modules['bs4'] = None; from contrail.support.text_files import *; decode_in_task(b'a')"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
