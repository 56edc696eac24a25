"""Under `airflow dags test`, the operators for Kafka, SFTP and FTP are seen in full, and each dataset once."""

import json
from pathlib import Path

from tests.support.airflow import Airflow
from tests.support.lineage_events import Events, file_transport
from tests.support.unspelled import leaked, value


def test_operators(postgres, tmp_path, kafka_servers, ftp_server, ssh_server):
    (ssh_server.home / "orders.csv").write_text(f"{value(0)}\n")
    kafka = {"bootstrap.servers": ",".join(kafka_servers), "group.id": "tests", "auto.offset.reset": "earliest"}
    login = {"key_file": ssh_server.secret, "no_host_key_check": True}
    sftp = {"conn_type": "sftp", "host": "localhost", "port": ssh_server.port, "login": ssh_server.user, "extra": login}
    settings = {
        "TEST_DATA": str(tmp_path),
        "AIRFLOW_CONN_KAFKA_DEFAULT": json.dumps({"conn_type": "kafka", "extra": kafka}),
        "AIRFLOW_CONN_PARTNER": json.dumps(sftp),
        "AIRFLOW_CONN_FTP_DEFAULT": f"ftp://me:{ftp_server.secret}@127.0.0.1:{ftp_server.port}",
        **file_transport(tmp_path / "events.jsonl"),
    }
    dags = Path(__file__).parent / "dags" / "clients.py"
    airflow = Airflow(tmp_path / "home", dags, postgres.create_database(), settings).prepare()
    airflow.run("airflow", "dags", "test", "clients")

    events = Events.read(tmp_path / "events.jsonl")

    def flow(task):
        event = events.last(f"clients.{task}")
        names = [(each["namespace"], each["name"]) for each in event["inputs"] + event["outputs"]]
        datasets = [name for name in names if not name[0].startswith("xcom:")]
        return [*datasets, event["run"]["facets"]["contrail_observation"]["coverage"]]

    def local(name):
        return "file", f"{tmp_path}/{name}.csv"

    on_sftp = (f"sftp://localhost:{ssh_server.port}", f"{ssh_server.home}/orders.csv")
    on_ftp = (f"ftp://127.0.0.1:{ftp_server.port}", "/home/orders.csv")
    topic = (f"kafka://{kafka_servers[0]}", "orders")
    expected = {
        "sftp": [on_sftp, local("orders"), "full"],
        "ftp_put": [local("orders"), on_ftp, "full"],
        "ftp_get": [on_ftp, local("again"), "full"],
        "produce": [local("again"), topic, "full"],
        "consume": [topic, local("received"), "full"],
    }
    assert {task: flow(task) for task in expected} == expected
    assert not leaked(events.text)
