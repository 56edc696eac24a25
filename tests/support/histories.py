"""Random histories of events, and all that a store makes of one."""

from contrail.model.gaps import Gap
from contrail.store import Store
from contrail.store.database import tables as t
from tests.support.events import WAREHOUSE, column_lineage, dag_run, dataset, event, load, rows, run, schema, task, when

NAMES = [
    (WAREHOUSE, "a"),
    ("postgresql://db", "b"),
    (WAREHOUSE, "b"),
    ("hive://h", "t"),
    ("s3://lake", "ev"),
    ("s3a://lake", "/ev/dt=2026-05-12/part-0.parquet"),
    ("s3://lake", "ev/country=DE/part-0.parquet"),
    ("s3://lake", "ev/country=FR/x.csv"),
    ("s3://lake", "v2"),
]
GAPS = [
    [Gap("ran psql", "program", "psql", (WAREHOUSE,))],
    [Gap("used the network", "connection", None, ("//chat:443",))],
]


def any_dataset(chance):
    namespace, name = chance.choice(NAMES)
    options = {
        "schema": schema(*chance.sample("xyz", 2)),
        "columnLineage": column_lineage(x=[(chance.choice("ab"), "y")]),
        "symlinks": {
            "identifiers": [{"namespace": chance.choice(["hive://h", "hive://h", "glue"]), "name": chance.choice("tu")}]
        },
        "tags": chance.choice([{"tags": [{"key": "pii", "value": "true", "field": "x"}]}, {"_deleted": True}]),
        "lifecycleStateChange": {"lifecycleStateChange": chance.choice(["OVERWRITE", "ALTER"])},
        "custom": {"n": chance.randrange(3)},
    }
    own = {"contrail_access": {"evidence": chance.choice(["declared", "observed"])}} if chance.random() < 0.4 else None
    facets = {key: value for key, value in options.items() if chance.random() < 0.2}
    return dataset(name, namespace, own_facets=own, **facets)


def any_history(chance):
    """Few names and few instants, so that events collide in every way."""
    events = []
    for _ in range(chance.randint(3, 14)):
        day, sides = chance.randrange(4), [[any_dataset(chance) for _ in range(chance.randrange(3))] for _ in "io"]
        how = {
            "code": chance.choice([None, "1", "2", "3"]),
            "end": chance.choice(["COMPLETE"] * 5 + ["FAIL", "RUNNING", "OTHER", None]),
            "coverage": chance.choice([None, "full", "full", "partial"]),
            "gaps": chance.choice([None] * 4 + GAPS),
            "parts": chance.choice([None, {}, {"a": "1", "declared": "1"}, {"a": "2"}, {"declared": "2"}]),
            "minute": chance.randrange(3),
        }
        events += chance.choice(
            [
                run("j", day, *sides, **how),
                run("j", day, *sides, **how),
                task(
                    "d", "a", day, *sides, map_index=chance.choice([None, 0, 1]), try_number=chance.randint(1, 2), **how
                ),
                task("d", "a", day, *sides, dag_run=chance.randrange(2), upstream=chance.choice([[], ["b"]]), **how),
                dag_run("d", day, chance.choice(["ab", "b"]), b=chance.choice([[], ["c"]])),
                [event(None, "j", when(day), None, *sides)],
                [{"eventTime": when(day), "dataset": any_dataset(chance)}],
            ]
        )
    return events


def state(store):
    """Every derived row, but for dormant shapes, which no answer reads, and how events happen to be compressed."""
    found = {table.name: rows(store, table) for table in (*t.DERIVED, t.labels)}
    active = {shape[0] for shape in found[t.shapes.name] if shape[5]}
    found[t.shapes.name] = {shape for shape in found[t.shapes.name] if shape[0] in active}
    found[t.links.name] = {link for link in found[t.links.name] if link[5] in active}
    found[t.pieces.name] = rows(store, t.pieces, "id", "body")
    found[t.datasets.name] = {row[:-1] for row in found[t.datasets.name]}
    found[t.terms.name] = {term for term in found[t.terms.name] if term[0] in ("dataset", "job")}
    return found | {"events": list(store.events()), "namespaces": rows(store, t.namespaces, "name")}


def send(url, batches, acknowledged):
    """What a replica does, in a process of its own."""
    with Store(url) as store:
        for batch in batches:
            load(store, batch)
            acknowledged.put(len(batch))
