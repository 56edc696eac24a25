"""A small pipeline for the tests of `why`."""

from tests.support.events import ask, dataset, load, run, schema

LAST = 6
FAILED_CHECK = {"dataQualityAssertions": {"assertions": [{"assertion": "unique", "success": False}]}}
ERROR = {"errorMessage": {"message": "connection refused\nand more", "programmingLanguage": "python"}}


def table(name, rows=1000, columns=("id", "amount"), **own):
    return dataset(name, schema=schema(*columns), own_facets={"outputStatistics": {"rowCount": rows}, **own})


def chain(store, last=LAST, **special):
    """A week of source -> load -> raw -> clean -> tidy -> report -> mart, with a job's last day changed or skipped."""
    events = []
    for day in range(last + 1):
        steps = [("load", "source", "raw"), ("clean", "raw", "tidy"), ("report", "tidy", "mart"), ("other", "raw", "x")]
        for position, (job, source, target) in enumerate(steps):
            usual = {"inputs": [source], "outputs": [table(target, 1000 + day)], "minute": 5 * position, "code": "1"}
            change = special.get(job, {}) if day == LAST else {}
            events += run(job, day, **usual | change) if change is not None else []
    load(store, events)


def causes(store, name="mart", **arguments):
    return [(each["kind"], each["name"]) for each in ask(store, "why", name=name, **arguments)["causes"]]


def evidence(store):
    return [each["evidence"] for each in ask(store, "why", name="mart")["causes"]]
