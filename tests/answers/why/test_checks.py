import pytest

from tests.support.events import ask, dataset, event, load, run, schema, when
from tests.support.why import FAILED_CHECK, LAST, causes, chain


@pytest.mark.parametrize(("day", "expected"), [(LAST, [("failed_assertion", "raw")]), (LAST - 1, [])])
def test_a_failed_assertion_counts_for_its_own_version(store, day, expected):
    chain(store)
    failed = {"assertions": [{"assertion": "not_null", "column": "id", "success": False}]}
    load(store, run("check", day, [dataset("raw", own_facets={"dataQualityAssertions": failed})], minute=2))
    assert causes(store) == expected


@pytest.mark.parametrize(("facet", "found"), [("dataQualityMetrics", True), ("inputStatistics", False)])
def test_what_only_a_check_measures(store, facet, found):
    for day, rows in enumerate([500, 510, 505.0, 2.0]):
        load(store, run("load", day, [], ["raw"]), run("report", day, ["raw"], ["mart"], minute=5))
        seen = dataset("raw", schema=schema(id="text" if day == 3 else "int"), own_facets={facet: {"rowCount": rows}})
        load(store, run("check", day, [seen], minute=2))
    assert causes(store) == [("schema_change", "raw"), ("row_count_change", "raw")] * found


def test_a_check_is_found_among_many_runs_that_end_at_one_instant(store):
    inputs = [*(f"other_{n}" for n in range(60)), dataset("mart", own_facets=FAILED_CHECK)]
    load(store, run("build", 0, [], ["mart"]))
    load(store, *([event("COMPLETE", "check", when(0, 5), f"{n:02}", [each])] for n, each in enumerate(inputs)))
    assert causes(store) == [("failed_assertion", "mart")]


def test_great_expectations_has_a_facet_of_its_own(store):
    chain(store)
    results = [
        {"expectationType": "expect_column_values_to_not_be_null", "column": "id", "success": False},
        {"expectationType": "expect_column_to_exist", "column": "amount", "success": True},
    ]
    checked = dataset("raw", own_facets={"greatExpectations_assertions": {"assertions": results}})
    load(store, run("suite", LAST, [checked], minute=2))
    (cause,) = ask(store, "why", name="mart")["causes"]
    assert cause["details"]["assertions"] == ["expect_column_values_to_not_be_null on id"]
