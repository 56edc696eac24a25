"""Read what a real Airflow sent, by job."""

import json
from pathlib import Path


def file_transport(path):
    return {"AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "file", "append": True, "log_file_path": str(path)})}


class Events:
    """Dataset names lose the `prefixes` that the test's folder and database give them."""

    def __init__(self, text, *prefixes):
        self.text = text
        self.all = [json.loads(line) for line in text.splitlines()]
        self.prefixes = [str(prefix) for prefix in prefixes]

    @classmethod
    def read(cls, path, *prefixes):
        return cls(Path(path).read_text(), *prefixes)

    def of(self, job):
        return [event for event in self.all if event["job"]["name"] == job]

    def states(self, job):
        """The kinds of event of each run, in the order of the runs."""
        runs = {}
        for event in self.of(job):
            runs.setdefault(event["run"]["runId"], []).append(event["eventType"])
        return list(runs.values())

    def last(self, job):
        return self.of(job)[-1]

    def run_facet(self, job, name):
        return self.last(job)["run"]["facets"].get(name)

    def short(self, dataset):
        name = dataset["name"]
        for prefix in self.prefixes:
            name = name.removeprefix(prefix)
        return name.lstrip("/.")

    def datasets(self, job, side):
        return {self.short(dataset): dataset for event in self.of(job) for dataset in event.get(side, [])}

    def flow(self, job):
        return " ".join([*sorted(self.datasets(job, "inputs")), ">", *sorted(self.datasets(job, "outputs"))])

    def columns(self, job):
        return {
            f"{self.short(source)}.{source['field']} > {name}.{target}"
            for name, dataset in self.datasets(job, "outputs").items()
            for target, lineage in dataset.get("facets", {}).get("columnLineage", {}).get("fields", {}).items()
            for source in lineage["inputFields"]
        }
