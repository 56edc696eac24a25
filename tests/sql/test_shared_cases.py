import json

from contrail.sql import analyze


def lowered(names):
    return {name.lower() for name in names}


def pairs(listed):
    return {(source.lower(), target.lower()) for source, target in listed}


def test_every_shared_case_is_exact(shared):
    wrong = {}
    for line in (shared / "sql" / "cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        result = analyze(case["sql"], case["dialect"], case.get("schema")).to_dict()
        direct = pairs((edge["source"], edge["target"]) for edge in result["columns"] if edge["type"] == "DIRECT")
        tables_match = all(lowered(result[side]) == lowered(case[side]) for side in ("inputs", "outputs"))
        differing = (direct ^ pairs(case.get("columns") or [])) - pairs(case.get("indirect", []))
        if not tables_match or (case.get("columns") is not None and differing):
            wrong[case["id"]] = (result["inputs"], result["outputs"], differing, result["unresolved"])
    assert wrong == {}
