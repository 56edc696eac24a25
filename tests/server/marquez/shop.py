"""A small pipeline's events, complete enough that the real Marquez takes them too."""

from tests.support.events import WAREHOUSE, column_lineage, dataset, run, run_id, schema

BASE = {"_producer": "urn:tests", "_schemaURL": "urn:facet"}
LAKE = "s3://lake"
SOURCE = {"name": "warehouse", "uri": "postgres://db:5432/shop"}

FILES = dataset("in/orders.csv", LAKE, schema=schema(id="int", amount="float"))
RAW = dataset("shop.raw.orders", schema=schema(id="int", amount="float"), dataSource=SOURCE)
TOTALS = dataset("shop.mart.totals", schema=schema(total="float"), documentation={"description": "By day."})
REPORT = dataset("shop.mart.report", schema=schema(revenue="float"))


def written(table, rows, **facets):
    return table | {"facets": table["facets"] | facets, "own": {"outputStatistics": {"rowCount": rows}}}


def _day(day):
    parent = {"parent": {"run": {"runId": run_id("sales", day, 0)}, "job": {"namespace": "etl", "name": "sales"}}}
    nominal = {"nominalTime": {"nominalStartTime": "2026-05-10T00:00:00Z", "nominalEndTime": "2026-05-11T00:00:00Z"}}
    loaded = column_lineage(LAKE, id=[("in/orders.csv", "id")], amount=[("in/orders.csv", "amount")])
    summed = column_lineage(total=[("shop.raw.orders", "amount")])
    summed["fields"]["total"]["transformationType"] = "IDENTITY"
    shown = column_lineage(revenue=[("shop.mart.totals", "total")])
    about = {
        "documentation": {"description": "Adds up."},
        "jobType": {"processingType": "BATCH", "integration": "DBT", "jobType": "MODEL"},
        "sourceCodeLocation": {"type": "git", "url": "https://example.com/total.sql"},
    }
    return [
        *run("sales", day),
        *run("sales.load", day, [FILES], [written(RAW, 5 + day, columnLineage=loaded)], minute=10, run_facets=parent),
        *run(
            "sales.total",
            day,
            [RAW],
            [written(TOTALS, 1, columnLineage=summed)],
            minute=20,
            sql="INSERT INTO mart.totals SELECT sum(amount) FROM raw.orders",
            job_facets=about,
            run_facets=parent | nominal | {"custom": {"answer": 42}},
        ),
        *run("report", day, [TOTALS], [written(REPORT, 1, columnLineage=shown)], minute=30),
    ]


def _stamped(event):
    holders = [event["run"], event["job"], *event["inputs"], *event["outputs"]]
    for holder in holders:
        for key in ("facets", "inputFacets", "outputFacets"):
            if key in holder:
                holder[key] = {name: BASE | facet for name, facet in holder[key].items()}
    return event


EVENTS = [
    _stamped(event)
    for event in (
        *_day(0),
        *_day(1),
        *run("audit", 1, [RAW], [dataset("shop.audit", WAREHOUSE)], minute=40, end="FAIL"),
    )
]
