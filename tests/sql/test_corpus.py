import pytest

from contrail.sql import analyze, fingerprint, mask
from tests.sql.cases import CASES

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.dialect}: {case.title}")


@each_case
def test_lineage(case):
    result = analyze(case.sql, case.dialect, case.schema).to_dict()

    reasons = [item["reason"] for item in result["unresolved"]]
    assert [reason for reason in reasons if not any(words in reason for words in case.unresolved)] == []
    assert [words for words in case.unresolved if not any(words in reason for reason in reasons)] == []
    files = result.get("files", {})
    assert {name.lower() for name in result["inputs"] + files.get("inputs", [])} == case.inputs
    assert {name.lower() for name in result["outputs"] + files.get("outputs", [])} == case.outputs
    edges = [edge for edge in result["columns"] + files.get("columns", []) if edge["type"] == "DIRECT"]
    assert {(edge["source"].lower(), edge["target"].lower()) for edge in edges} == case.columns


@each_case
def test_a_file_as_windows_saves_it_gives_the_same_lineage(case):
    saved = "\ufeff" + case.sql.replace("\n", "\r\n")
    assert analyze(saved, case.dialect, case.schema) == analyze(case.sql, case.dialect, case.schema)


@each_case
def test_masking_keeps_the_fingerprint(case):
    masked = mask(case.sql, case.dialect)
    assert fingerprint(masked, case.dialect) == fingerprint(case.sql, case.dialect), masked


@each_case
def test_masking_hides_no_statement_that_parses(case):
    is_hidden = "/* fingerprint" in mask(case.sql, case.dialect)
    assert is_hidden == ("does not parse" in case.unresolved)
