"""The next task on a machine ends the runs of killed ones."""

import os
import subprocess
import sys

from tests.support.lineage_events import Events

NEXT_TASK = """
import uuid
from types import SimpleNamespace
from openlineage.client import OpenLineageClient, event_v2 as ol
from openlineage.client.serde import Serde
from contrail.airflow.compat import provider
from contrail.airflow.events import running_tasks
from contrail.airflow.task import task_run, transport, watching

def start(job):
    run, time = ol.Run(str(uuid.uuid4())), "2026-05-12T00:00:00+00:00"
    return ol.RunEvent(eventType=ol.RunState.START, eventTime=time, run=run, job=ol.Job("n", job))

def refuse(event):
    raise ConnectionError

for job in ("d.killed", "d.also_killed"):
    running_tasks.RunningTask().write(Serde.to_dict(start(job)))
instance = SimpleNamespace(dag_id="d", task_id="next")
task_run.current = task_run.TaskRun(instance, provider.Policy(), record=running_tasks.RunningTask())
users = OpenLineageClient(config={"transport": {"type": "console"}})
users.transport.emit = refuse
provider.has_transport = lambda: True
adapter = provider.listener().adapter
adapter._client = transport.make_client(lambda: users)
adapter.emit(start("d.next"))
watching.close_run()
"""


def test_a_refusing_transport_neither_keeps_a_record_nor_delays_the_next_start(tmp_path):
    subprocess.run([sys.executable, "-c", NEXT_TASK], env=os.environ | {"AIRFLOW_HOME": str(tmp_path)}, check=True)
    spooled = Events("".join(path.read_text() for path in sorted((tmp_path / "contrail").rglob("*.jsonl"))))
    first, *others = ((event["job"]["name"], event["eventType"]) for event in spooled.all)
    assert first == ("d.next", "START")
    assert sorted(others) == [("d.also_killed", "FAIL"), ("d.killed", "FAIL")]
    assert list((tmp_path / "contrail" / "running").iterdir()) == []
