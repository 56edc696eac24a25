import pytest

RULE = "obsolete-api"
ADAPTER = "from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter\n"
COMPAT = "from airflow.providers.common.compat.lineage.entities import Table as T\n"


@pytest.mark.parametrize(
    ("code", "replacement"),
    [
        ("from openlineage.airflow.extractors.base import BaseExtractor", "airflow.providers.openlineage.extractors"),
        ("from openlineage.airflow.extractors import TaskMetadata as M", "OperatorLineage"),
        ("from airflow.providers.openlineage.extractors.base import TaskMetadata", "OperatorLineage"),
        ("import openlineage.airflow as ol", "airflow.providers.openlineage"),
        ("from openlineage import airflow", "airflow.providers.openlineage"),
        ("from openlineage.airflow import DAG", "Airflow's own DAG"),
        ("from marquez_airflow import DAG", "Airflow's own DAG"),
        ("def f():\n    from airflow.lineage.entities import Table", "contrail.Table"),
        ("from airflow.lineage.entities import File", "common.compat"),
        ("from airflow import lineage as l\nt = l.entities.Table(name='t')", "contrail.Table"),
        ("from airflow.lineage import AUTO", "inlets"),
        ("try:\n    import openlineage.airflow\nexcept ImportError:\n    pass", "successor"),
        (COMPAT + "T(cluster='c', database='d', schema='s', name='n')", "contrail.Table"),
        (ADAPTER + "sender = OpenLineageAdapter()\nsender.emit_dataset_event(x)", "contrail.track"),
        (ADAPTER + "OpenLineageAdapter.emit_dataset_event(x)", "contrail.track"),
        (ADAPTER + "def f(self):\n    self.adapter.emit_dataset_event(x)", "contrail.track"),
        ("OperatorLineage(name='job', inputs=[])", "Remove the argument"),
        ("x = '{{ macros.OpenLineagePlugin.lineage_run_id(ti) }}'", "OpenLineageProviderPlugin"),
    ],
)
def test_it_names_the_replacement(findings, code, replacement):
    (finding,) = findings(code, RULE)
    assert finding.severity == "error" and replacement in finding.remedy


@pytest.mark.parametrize(
    "code",
    [
        "from openlineage.client.event_v2 import Dataset",
        "from airflow.lineage.hook import get_hook_lineage_collector",
        "from openlineage.airflow_tools import x",
        "from .openlineage.airflow import x",
        "# from openlineage.airflow import DAG\ntext = 'import openlineage.airflow'",
        "from acme import TaskMetadata\nTaskMetadata(name='x')",
        COMPAT + "T(cluster='c', database='d', name='n')",
        "from contrail import Table\nTable(schema='s', name='n')",
        "from sqlalchemy import Table\nTable('t', schema='s')",
        "from acme import Bus\nBus().emit_dataset_event(x)",
        "DAG('d', params={'openlineage_disabled': True})",
        "try:\n    from airflow.providers.openlineage import x\n"
        "except ImportError:\n    from openlineage.airflow import x",
        "if NEW:\n    from contrail import Table\nelse:\n    from airflow.lineage.entities import Table",
    ],
)
def test_near_misses(findings, code):
    assert findings(code, RULE) == []
