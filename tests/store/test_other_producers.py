"""Names that other producers give, and that would otherwise split one job or one table into several."""

import pytest

from tests.support.events import ask, column_lineage, dataset, event, flows, load, run, run_id, when


def query(hour, sql, source, name="{}"):
    job = name.format(f"20260511_{hour:02}0000_00001_ab3de")
    facets = {"sql": {"query": sql}}
    return [
        event("START", job, when(0, hour * 60), run_id(hour), job_facets=facets),
        event("COMPLETE", job, when(0, hour * 60 + 1), run_id(hour), [source], ["mart"], job_facets=facets),
    ]


@pytest.mark.parametrize(("name", "start"), [("{}", "into mart "), ("etl-{}", "etl-into mart ")])
def test_trinos_runs_of_one_statement_are_one_job(store, name, start):
    for hour in range(6):
        source = "old" if hour < 3 else "new"
        sql = f"""/* from run {hour} */ INSERT INTO "mart" SELECT * FROM {source} WHERE city = 'c {"x" * hour}'"""
        load(store, query(hour, sql, source, name))
    found = sorted(flows(store))
    assert [(source, target) for source, _, target in found] == [("new", "mart"), ("old", "mart")]
    assert all(job.startswith(start) for _, job, _ in found)
    assert ask(store, "why", name="mart")["version"]["run_id"] == run_id(5)


def test_a_query_without_its_text_keeps_its_name(store):
    load(store, run("20260511_000000_00001_ab3de", 0, ["a"], ["b"]))
    assert flows(store) == {("a", "20260511_000000_00001_ab3de", "b")}


@pytest.mark.parametrize(
    ("inputs", "short", "sources"),
    [
        (["shop.public.riders"], "riders", {"shop.public.riders"}),
        (["shop.public.riders", "shop.old.riders"], "PUBLIC.Riders", {"shop.public.riders"}),
        (["shop.public.riders", "shop.old.riders"], "riders", {"riders"}),
        (["shop.public.old_riders"], "riders", {"riders"}),
    ],
)
def test_a_short_name_in_column_lineage_is_the_one_input_that_ends_so(store, inputs, short, sources):
    load(store, run("copy", 0, inputs, [dataset("out", columnLineage=column_lineage(email=[(short, "email")]))]))
    assert {source for source, _, _ in flows(store)} == {*inputs, *sources}
    (source,) = sources
    (reached,) = ask(store, "impact", name=f"postgres://db:5432/{source}", column="email")["datasets"]
    assert reached["columns"] == ["email"]
