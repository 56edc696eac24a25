"""Which gaps an answer names, and what it calls possible beyond them."""

import pytest

from contrail import answers
from contrail.answers.wording import path_text
from contrail.model.gaps import Gap
from tests.support.columns import derived
from tests.support.events import WAREHOUSE, ask, change, dag_run, dataset, event, load, run, run_id, task, when

PERL = Gap("ran perl", "program", "perl")
HTTP = Gap("used the network through requests", "connection", "requests", ("//chat.example.com:443",))
PSQL = Gap("ran psql", "program", "psql", (WAREHOUSE,))
XCOM = dataset("d.make.return_value", "xcom://etl")


def seen(dag, name, *datasets, day=0, **options):
    return task(dag, name, day, *datasets, coverage="full", **options)


def blind(dag, name, gap, *datasets, day=0, **options):
    return task(dag, name, day, *datasets, gaps=[gap], **options)


def named(answer):
    return [(gap["task"], gap["reason"]) for gap in answer["gaps"]]


def certainties(items):
    return {each["name"]: each["certainty"] for each in items}


def gaps_of_each_question(store, dags=None):
    change(store, "tag", name="made", tag="pii")
    asked = {"impact": {"name": "made"}, "readers": {"name": "made"}, "pii": {}, "unused": {}}
    found = [named(answers.ask(store, question, arguments, dags)) for question, arguments in asked.items()]
    assert all(each == found[0] for each in found), found
    return found[0]


def with_operators(dag, operators, **downstream):
    events = dag_run(dag, 0, operators, **downstream)
    for each in events:
        for name, operator in operators.items():
            each["job"]["facets"]["airflow"]["tasks"][name]["operator"] = operator
    return events


MAKE = seen("d", "make", [], ["made"])
EMPTY = "airflow.providers.standard.operators.empty.EmptyOperator"
SEND = [("d.send", "ran perl")]
STORIES = {
    "right after": ([MAKE, blind("d", "send", PERL, upstream=["make"])], SEND),
    "before": ([MAKE, blind("d", "send", PERL, downstream=["make"])], []),
    "beside": ([MAKE, blind("d", "send", PERL)], []),
    "in an unrelated DAG": ([MAKE, blind("e", "send", PERL)], []),
    "out of scope": ([MAKE, blind("d", "send", HTTP, upstream=["make"])], []),
    "names the system": ([MAKE, run("script", 0, gaps=[PSQL])], [("script", "ran psql")]),
    "names another system": ([MAKE, run("script", 0, gaps=[PSQL._replace(systems=("postgres://other:5432",))])], []),
    "after a quiet task": (
        [MAKE, seen("d", "wait", upstream=["make"]), blind("d", "send", PERL, upstream=["wait"])],
        SEND,
    ),
    "after a blind task": (
        [MAKE, blind("d", "chat", HTTP, upstream=["make"]), blind("d", "send", PERL, upstream=["chat"])],
        SEND,
    ),
    "after an empty task": (
        [
            with_operators("d", {"make": "", "join": EMPTY, "send": ""}, make=["join"], join=["send"]),
            MAKE,
            blind("d", "send", PERL),
        ],
        SEND,
    ),
    "through an XCom": ([seen("d", "make", [], ["made", XCOM]), blind("d", "send", PERL, [XCOM])], SEND),
    "in a triggered DAG": (
        [
            MAKE,
            seen("d", "go", upstream=["make"], fields={"trigger_dag_id": "e"}),
            dag_run("e", 0, ["send"]),
            blind("e", "send", PERL),
        ],
        [("e.send", "ran perl")],
    ),
    "through an Asset": (
        [
            seen("d", "make", [], ["made"], fields={"outlets": "[{'uri': 'x://ready'}]"}),
            blind("e", "send", PERL, upstream=[], timetable={"asset_condition": {"uri": "x://ready"}}),
        ],
        [("e.send", "ran perl")],
    ),
    "its own writer": ([blind("d", "send", PERL, [], ["made"])], SEND),
    "unwatched": ([MAKE, task("d", "send", 0, upstream=["make"])], [("d.send", "ran without being watched")]),
    "never reported": (
        [dag_run("d", 0, ["make", "send"], make=["send"]), MAKE],
        [("d.send", "is in its DAG, and has never reported")],
    ),
    "mended since": (
        [
            MAKE,
            blind("d", "send", PERL, upstream=["make"], code="1"),
            seen("d", "send", day=1, upstream=["make"], code="2"),
        ],
        [],
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_each_question_names_just_the_gaps_that_could_read_it(store, story):
    runs, expected = STORIES[story]
    load(store, *runs)
    assert gaps_of_each_question(store) == expected
    answer = ask(store, "unused")
    certainty = "possible" if expected else "certain"
    assert certainties(answer["datasets"]) == {"made": certainty}
    if story != "through an XCom":  # there the job is of use
        assert [job["certainty"] for job in answer["jobs"]] == [certainty]
    assert answer["datasets"][0]["gap_tasks"] == answer["partly_seen"] == [name for name, _ in expected]


def test_a_blind_task_may_read_what_any_earlier_task_of_its_dag_wrote(store):
    load(store, MAKE, seen("d", "other", [], ["own"], upstream=["make"]), blind("d", "send", PERL, upstream=["other"]))
    assert named(ask(store, "impact", name="made")) == SEND
    assert certainties(ask(store, "unused")["datasets"]) == {"made": "possible", "own": "possible"}


def test_what_a_tasks_own_job_wrote_counts_as_the_tasks(store):
    parent = {"parent": {"run": {"runId": run_id("d.make", 0, 0)}, "job": {"namespace": "etl", "name": "d.make"}}}
    model = event("COMPLETE", "model", when(0, 1), run_id("model"), [], ["made"], run_facets=parent)
    load(store, seen("d", "make"), [model], blind("d", "send", PERL, upstream=["make"]))
    assert gaps_of_each_question(store) == SEND


def test_what_lies_beyond_a_gap_is_possible(store):
    load(
        store,
        seen("d", "make", [], [derived("made", email="")]),
        blind("d", "send", PERL, [], ["declared"], upstream=["make"]),
        seen("d", "use", ["sent"], [derived("report", who="sent:who")], upstream=["send"]),
        blind("d", "chat", HTTP, upstream=["send"]),
    )
    change(store, "tag", name="made", tag="pii", column="email")
    beyond = dict.fromkeys(["declared", "sent", "report"], "possible")
    for column in (None, "email"):
        answer = ask(store, "impact", name="made", column=column)
        assert certainties(answer["datasets"]) == beyond
        assert certainties(answer["jobs"]) == {"d.send": "possible", "d.use": "possible"}
    assert path_text(answer["datasets"][1]["path"]) == "made.email -> [d.send: across a gap] -> sent"
    assert certainties(ask(store, "pii")["findings"]) == beyond | {"made": "certain"}
    assert named(ask(store, "why", name="report")) == SEND


def test_a_path_tells_of_a_task_that_has_never_reported(store):
    load(store, dag_run("d", 0, ["make", "send", "use"], make=["send"], send=["use"]), MAKE, seen("d", "use", ["sent"]))
    (sent,) = ask(store, "impact", name="made")["datasets"]
    assert path_text(sent["path"]) == "made -> (across a task that has never reported) -> sent"


def test_a_gap_that_cannot_reach_the_tables_leaves_their_columns_exact(store):
    load(store, run("copy", 0, ["made"], [derived("out", id="made:id", note="")], gaps=[HTTP]))
    change(store, "tag", name="made", tag="pii", column="id")
    answer = ask(store, "pii")
    assert [(each["name"], each["column"]) for each in answer["findings"]] == [("made", "id"), ("out", "id")]
    assert named(answer) == [("copy", HTTP.reason)]  # it has read the data, and may have sent it


def test_a_job_is_not_idle_for_feeding_one_that_a_gap_may_need(store):
    load(
        store,
        run("stage", 0, [], [dataset("raw", "s3://lake")]),
        run("build", 0, [dataset("raw", "s3://lake")], ["made"]),
    )
    assert certainties(ask(store, "unused")["upstream_jobs"]) == {"stage": "certain"}
    load(store, run("script", 0, gaps=[PSQL]))
    answer = ask(store, "unused")
    assert (certainties(answer["jobs"]), answer["upstream_jobs"]) == ({"build": "possible"}, [])


def test_a_gap_from_before_the_period_reads_nothing_in_it(store):
    load(store, run("script", 0, gaps=[PSQL]), seen("d", "make", [], ["made"], day=40))
    assert named(ask(store, "unused")) == []
    assert named(ask(store, "unused", days=50)) == [("script", "ran psql")]


def test_a_limited_reader_learns_of_a_gap_and_not_of_its_task(store):
    load(store, MAKE, blind("theirs", "dump", PSQL, [], ["secret"]), seen("theirs", "mail", ["secret"]))
    assert gaps_of_each_question(store, {"d"}) == [(None, "could not be seen into")]
    asked = {
        "impact": {"name": "made"},
        "why": {"name": "made"},
        "pii": {},
        "pii_report": {"format": "csv"},
        "unused": {},
    }
    for question, arguments in asked.items():
        text = str(answers.ask(store, question, arguments, {"d"}))
        assert "could not be seen into" in text
        assert not [word for word in ("theirs", "dump", "psql", "secret") if word in text]


def test_reports_name_gaps_as_text(store):
    load(store, MAKE, blind("d", "send", Gap("ran <b>"), upstream=["make"]))
    change(store, "tag", name="made", tag="pii")
    assert (
        '"unseen","gap","etl","d.send","","","ran <b>; may reach anything"'
        in ask(store, "pii_report", format="csv")["text"]
    )
    page = ask(store, "pii_report", format="html")["text"]
    assert "<b>d.send</b>" in page and "ran &lt;b&gt;" in page
