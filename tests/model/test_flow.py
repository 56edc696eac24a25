import gc

from contrail.model.flow import Flow
from contrail.model.lineage import ColumnEdge, Step


def copy(source, target, lifecycle=None, temporary=(), subtype="IDENTITY", **flags):
    edge = ColumnEdge(source, "v", target, "v", "DIRECT", subtype, **flags)
    return Step({source}, {target}, {edge}, {target: lifecycle} if lifecycle else {}, set(temporary))


def end(node, lifecycle="DROP"):
    return Step(writes={node}, lifecycle={node: lifecycle})


def rename(**renames):
    return Step(renames=renames)


def flow_of(*steps):
    flow = Flow()
    for step in steps:
        flow.add(step)
    return flow


def pairs(step):
    return {(edge.source, edge.target) for edge in step.columns}


def test_edges_compose_through_a_temporary_node():
    first = copy("a", "tmp", temporary={"tmp"}, subtype="AGGREGATION", masking=True)
    result = flow_of(first, copy("tmp", "b", subtype="TRANSFORMATION", inferred=True)).result()

    assert result == Step({"a"}, {"b"}, {ColumnEdge("a", "v", "b", "v", "DIRECT", "AGGREGATION", True, True)})


def test_indirect_edges_are_carried_on():
    first, second = copy("a", "tmp", temporary={"tmp"}), Step({"tmp"}, {"b"})
    first.columns.add(ColumnEdge("a", "day", "tmp", None, "INDIRECT", "FILTER"))
    second.columns.add(ColumnEdge("tmp", "v", "b", None, "INDIRECT", "JOIN"))

    assert flow_of(first, second).result().columns == {
        ColumnEdge("a", "day", "b", None, "INDIRECT", "FILTER"),
        ColumnEdge("a", "v", "b", None, "INDIRECT", "JOIN"),
    }


def test_a_created_node_lasts_until_it_is_dropped():
    flow = flow_of(copy("a", "stage", "CREATE"), copy("stage", "b"))
    before = flow.result()
    flow.add(end("stage"))

    assert (before.reads, before.writes, before.lifecycle) == ({"a", "stage"}, {"stage", "b"}, {"stage": "CREATE"})
    assert pairs(before) == {("a", "stage"), ("stage", "b")}
    assert flow.result() == copy("a", "b")


def test_a_node_that_existed_is_reported_when_dropped():
    result = flow_of(copy("old", "b"), end("old")).result()

    assert (result.reads, result.writes, result.lifecycle) == ({"old"}, {"old", "b"}, {"old": "DROP"})


def test_two_lives_of_a_name_do_not_mix():
    flow = flow_of(copy("a", "w", "CREATE"), copy("w", "x"), end("w"), copy("b", "w", "CREATE"), copy("w", "y"))

    assert [flow.sources(node) for node in "xwy"] == [{"a"}, {"b"}, {"w"}]


def test_a_reader_sees_only_what_was_there_at_the_time():
    flow = flow_of(
        copy("a", "w", "CREATE"), copy("w", "x"), copy("b", "w"), copy("w", "y"),
        end("w", "TRUNCATE"), copy("c", "w"), copy("w", "z"), end("w"),
    )  # fmt: skip

    assert [flow.sources(node) for node in "xyz"] == [{"a"}, {"a", "b"}, {"c"}]


def test_a_node_built_aside_takes_its_final_name():
    result = flow_of(copy("a", "part", "CREATE"), rename(part="final")).result()

    assert result == copy("a", "final", "CREATE")


def test_a_swap_and_a_drop_overwrite():
    result = flow_of(copy("a", "new", "CREATE"), rename(new="live", live="new"), end("new")).result()

    assert result == copy("a", "live", "OVERWRITE")


def test_renaming_a_node_that_existed():
    result = flow_of(rename(a="b"), rename(b="c")).result()

    assert result == Step({"a"}, {"c"}, lifecycle={"c": "RENAME"}, renames={"a": "c"})


def test_a_node_renamed_and_then_dropped_is_dropped():
    assert flow_of(rename(a="b"), end("b")).result() == end("a")


def test_truncating_and_filling_is_an_overwrite():
    assert flow_of(end("t", "TRUNCATE"), copy("a", "t")).result() == copy("a", "t", "OVERWRITE")


def test_repeated_steps_do_not_grow_the_flow():
    flow = Flow()

    def objects_after(rounds):
        for _ in range(rounds):
            for step in (copy("a", "w", "CREATE"), copy("w", "b"), end("w")):
                flow.add(step)
        gc.collect()
        return len(gc.get_objects())

    early = objects_after(1000)
    assert objects_after(5000) - early < 5000
    assert flow.result() == copy("a", "b")


def test_a_long_chain_is_passed_through():
    flow = flow_of(copy("a", 0, "CREATE"))
    for node in range(5000):
        flow.add(copy(node, node + 1, "CREATE"))
        flow.add(end(node))

    assert flow.result() == copy("a", 5000, "CREATE")


def test_a_column_is_renamed_or_dropped():
    flow = flow_of(copy("a", "kept", "CREATE"), copy("a", "w", "CREATE"), copy("w", "early"))
    flow.rename_column("kept", "v", None)
    flow.rename_column("w", "v", "renamed")
    flow.add(rename(w="final"))

    targets = {(edge.source, edge.target, edge.target_column) for edge in flow.result().columns}
    assert targets == {("a", "early", "v"), ("a", "final", "renamed")}
