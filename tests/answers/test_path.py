"""The way from one dataset or column to another."""

import pytest

from contrail import answers
from contrail.model.gaps import Gap
from contrail.store import Store
from contrail.store.read.find import NotFoundError
from tests.support import shop
from tests.support.columns import derived
from tests.support.events import WAREHOUSE, ask, dataset, load, run, task

LAKE = "s3://lake"


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield store


def way(store, source, target, **options):
    reply = ask(store, "path", source=source, target=target, **options)
    steps = [(step["name"], step["column"], step["how"], step["evidence"]) for step in reply["steps"]]
    return reply["verdict"], steps


def verdict(store, source, target, **options):
    reply = ask(store, "path", source=source, target=target, **options)
    return reply["verdict"], reply["partly_seen"]


def test_a_column_is_followed_and_each_step_says_how_it_is_known(store):
    shop.fill(store)
    expected = [
        ("shop.orders", "amount", "start", None),
        ("raw/orders", "amount", "identity", "observed"),
        ("dim.orders", "amount", "identity", "observed"),
        ("mart.daily_revenue", "revenue", "aggregation", "observed"),
    ]
    assert way(store, "shop.orders.AMOUNT", "daily_revenue.revenue") == ("certain", expected)
    by_options = way(store, "shop.orders", "daily_revenue", source_column="amount", target_column="revenue")
    assert by_options == ("certain", expected)
    assert way(store, "dim.orders", "crm.csv")[1][-1] == ("exports/crm.csv", None, "read", "declared")
    with pytest.raises(NotFoundError, match="has no column 'amont'"):
        way(store, "shop.orders.amont", "daily_revenue")
    with pytest.raises(NotFoundError, match=r"no dataset has a name that ends in 'nope\.amount'"):
        way(store, "nope.amount", "daily_revenue")


def test_a_column_that_feeds_another_column_has_no_path_to_this_one(store):
    load(store, run("j", 1, ["a"], [derived("b", x="a:x", y="a:y")]))
    assert way(store, "a.x", "b.y") == ("none", [])
    assert way(store, "a.x", "b")[0] == way(store, "a", "b.y")[0] == "certain"


def test_without_column_lineage_a_columns_path_is_only_possible(store):
    load(store, run("j", 1, ["a"], ["b"]))
    assert way(store, "a.x", "b.y") == (
        "possible",
        [("a", "x", "start", None), ("b", None, "no column lineage", "observed")],
    )
    assert way(store, "a", "b.y")[0] == "possible"


def test_the_shortest_way_is_whole_however_long_and_circles_end(store):
    load(store, [each for n in range(60) for each in run(f"j{n}", 1, [f"t{n}_"], [f"t{n + 1}_"])])
    load(store, run("back", 1, ["t30_"], ["t0_"]), run("skip", 1, ["t0_"], ["t2_"]))
    assert [name for name, *_ in way(store, "t0_", "t60_")[1]] == ["t0_", *(f"t{n}_" for n in range(2, 61))]
    backwards = ask(store, "path", source="t60_", target="t0_")
    assert (backwards["verdict"], backwards["flows_back"]) == ("none", True)
    cut = ask(store, "path", source="t0_", target="t60_", max_nodes=5)
    assert (cut["verdict"], cut["truncated"]) == ("unknown", True)


def test_a_path_across_a_gap_is_possible_and_names_it(store):
    load(
        store,
        task("d", "make", 1, [], ["a"], coverage="full"),
        task("d", "perl", 1, gaps=[Gap("ran perl")], upstream=["make"]),
        task("d", "use", 1, ["b"], ["c"], coverage="full", upstream=["perl"]),
    )
    assert verdict(store, "a", "c") == ("possible", ["d.perl"])
    assert way(store, "a", "c")[1][1] == ("b", None, "across a gap", None)


@pytest.mark.parametrize(
    ("after_start", "before_end", "expected"),
    [
        (None, None, ("none", [])),
        ("*", None, ("unknown", ["one.read"])),
        (LAKE, None, ("unknown", ["one.read"])),
        ("//chat:443", None, ("none", [])),
        (None, "*", ("unknown", ["two.write"])),
        (None, WAREHOUSE, ("possible", ["two.write"])),
        (None, "//chat:443", ("none", [])),
        ("kafka://", "kafka://", ("unknown", ["one.read", "two.write"])),
    ],
)
def test_no_path_is_said_only_where_no_gap_could_hide_one(store, after_start, before_end, expected):
    def seen(system):
        return {"gaps": [Gap("ran a program", systems=(system,))]} if system else {"coverage": "full"}

    middle, end = dataset("middle", LAKE), dataset("end", "gs://other")
    load(
        store,
        task("one", "read", 1, ["start"], ["elsewhere"], **seen(after_start)),
        task("two", "write", 1, [], [middle], **seen(before_end)),
        task("three", "copy", 1, [middle], [end], coverage="full"),
    )
    assert verdict(store, "start", "end") == expected


def test_a_limited_reader_is_never_told_that_there_is_no_path(store):
    tasks = [("mine", "first", "a", "b"), ("theirs", "second", "b", "c"), ("mine", "third", "c", "d")]
    load(store, *(task(dag, name, 1, [source], [target], coverage="full") for dag, name, source, target in tasks))
    reply = answers.ask(store, "path", {"source": "a", "target": "d"}, {"mine"})
    assert (reply["verdict"], reply["steps"], reply["limited"]) == ("unknown", [], True)
    assert way(store, "a", "d")[0] == "certain"


def test_lineage_names_the_gaps_on_the_sides_that_it_follows(store):
    load(
        store,
        task("d", "make", 1, [], ["a"], coverage="full"),
        task("d", "perl", 1, gaps=[Gap("ran perl")], upstream=["make"]),
        task("other", "make", 1, [], ["b"], coverage="full"),
    )
    assert ask(store, "lineage", name="a", down=True)["partly_seen"] == ["d.perl"]
    assert ask(store, "lineage", name="b")["gaps"] == []
