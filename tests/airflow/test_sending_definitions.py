"""What the user's own transport gets when a task has read a view."""

import math
import sqlite3

from openlineage.client.serde import Serde

from contrail.airflow.events import sending
from contrail.capture.run_lineage import RunLineage
from contrail.delivery.scrub import Scrubber
from tests.support.events import run
from tests.support.recording import record


def test_a_view_is_a_job_event_after_the_runs_own(tmp_path, store):
    with sqlite3.connect(tmp_path / "shop.db") as db:
        db.executescript("CREATE TABLE people (email); CREATE VIEW active AS SELECT email FROM people")
    with record() as seen:
        sqlite3.connect(tmp_path / "shop.db").execute("SELECT * FROM active")
    scrubber = Scrubber()
    event = scrubber.event(RunLineage(seen.observation).add_to(run("send", 0)[1], scrubber.sql))

    sent = []
    sending.to_transport(lambda emitted: sent.append(Serde.to_dict(emitted)), event, None, math.inf)
    own, definition = sent
    assert ([each["name"] for each in own["inputs"]], own["outputs"]) == (["active"], [])
    assert definition["schemaURL"].endswith("JobEvent") and "run" not in definition
    (source,) = definition["outputs"][0]["facets"]["columnLineage"]["fields"]["email"]["inputFields"]
    assert (source["name"], source["field"]) == ("people", "email")

    assert store.ingest(sent).refused == []
    assert len(list(store.events())) == 1
