"""All that examples/orders needs around it, on loopback. Each planted value and password holds `Leak` or `SECRET`."""

import contextlib
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import psycopg

from tests.support.airflow import Airflow
from tests.support.environments import ROOT, python_with
from tests.support.fixtures.snowflake import ACCOUNT, Snowflake, fakesnow_python
from tests.support.programs import free_port, require_program, running

EXAMPLE = ROOT / "examples/orders"
SHOP_ROWS = """
INSERT INTO customers VALUES
    (1, 'LeakAnn@example.com', 'LeakPhone1', 'LeakLand', '2026-05-01'),
    (2, 'LeakBo@example.com', 'LeakPhone2', 'LeakLand', '2026-05-02');
INSERT INTO products VALUES ('LeakSku1', 'LeakTeapot', 'LeakKitchen'), ('LeakSku2', 'LeakSpade', 'LeakGarden');
"""
ORDER_KEYS = ("order_id", "customer_id", "sku", "status", "amount", "is_test")
ORDERS = [
    (1, 1, "LeakSku1", "PAID", 7391.25, False),
    (2, 1, "LeakSku2", "paid", 20.5, False),
    (3, 2, "LeakSku2", "paid", 30.0, False),
    (4, 2, "LeakSku1", "LeakCancelled", 500.0, False),
    (5, 2, "LeakSku1", "paid", 900.0, True),
]
IMAGE_PACKAGES = [
    "boto3",
    "botocore",
    "dateutil",
    "jmespath",
    "numpy",
    "pandas",
    "pyarrow",
    "s3transfer",
    "six",
    "urllib3",
]


def airflow_python():
    """The Snowflake provider's present versions do not fit the pins of the main environment."""
    providers = [f"apache-airflow-providers-{name}" for name in ("amazon", "docker", "http", "postgres", "openlineage")]
    packages = ["apache-airflow==3.3.2", "apache-airflow-providers-snowflake>=6", *providers]
    return python_with("platform-orders", packages, extras="airflow")


class Service(BaseHTTPRequestHandler):
    """The storefront answers a GET with its orders, and the CRM keeps what is posted."""

    def do_GET(self):
        times = dict.fromkeys(["created_at", "updated_at"], "2026-05-11T09:30:00")
        self.answer({"orders": [dict(zip(ORDER_KEYS, order, strict=True)) | times for order in ORDERS]})

    def do_POST(self):
        self.server.posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer({"ok": True})

    def answer(self, reply):
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def web_service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.posted = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Warehouse:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.certificate = folder / "certificate.pem"
        self.environment = Snowflake(self.port).environment | {"REQUESTS_CA_BUNDLE": str(self.certificate)}
        self.login = {"user": "etl", "password": "SECRET_SNOWFLAKE_PASSWORD", "schema": "RAW"}
        self.extra = {"host": "127.0.0.1", "port": self.port, "account": ACCOUNT, "database": "ANALYTICS"}
        self.extra["insecure_mode"] = True  # or the connector asks the internet whether the certificate is revoked

    def serving(self, minio):
        key = self.folder / "key.pem"
        create = [require_program("openssl", apt="openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
        create += ["-subj", "/CN=stand-in", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*create, "-keyout", key, "-out", self.certificate], check=True, capture_output=True)
        launcher = Path(__file__).with_name("snowflake_on_s3.py")
        command = [fakesnow_python(), "-I", launcher, str(self.port), self.certificate, key]
        environment = os.environ | self.environment | minio.environment | {"TMPDIR": str(self.folder)}
        return running(command, self.folder / "snowflake.log", port=self.port, env=environment)

    def run(self, script):
        """The rows of the last statement."""
        import snowflake.connector

        with snowflake.connector.connect(**self.login, **self.extra, login_timeout=60, network_timeout=60) as session:
            return session.execute_string(script)[-1].fetchall()

    def connection(self):
        login = {"login": self.login["user"], "password": self.login["password"], "schema": self.login["schema"]}
        return json.dumps({"conn_type": "snowflake", **login, "extra": self.extra})


def build_image(podman):
    """What the example's Dockerfile gives, without a registry."""
    files = {"/app/clean_orders.py": (EXAMPLE / "image/clean_orders.py").read_text()}
    dockerfile = (EXAMPLE / "image/Dockerfile").read_text().splitlines()
    changes = [line for line in dockerfile if line.startswith(("USER", "ENTRYPOINT"))]
    changes.append("ENV AWS_EC2_METADATA_DISABLED=true")
    return podman.image("orders", packages=IMAGE_PACKAGES, files=files, changes=changes)


@contextlib.contextmanager
def orders_world(folder, postgres, minio, podman, patch):
    shop = postgres.create_database()
    with psycopg.connect(shop) as connection:
        connection.execute((EXAMPLE / "setup/shop.sql").read_text() + SHOP_ROWS)
    minio.client().create_bucket(Bucket="acme-lake")
    aws = {"conn_type": "aws", "login": minio.key, "password": minio.secret}
    aws["extra"] = {"endpoint_url": minio.endpoint, "region_name": "us-east-1"}
    warehouse = Warehouse(folder)
    python, aws_python = airflow_python(), python_with("platform-aws", ["awscli"])
    programs = [Path(program).parent for program in (python, aws_python, require_program("psql", apt="postgresql"))]

    with warehouse.serving(minio), web_service() as storefront, web_service() as crm:
        for name, value in warehouse.environment.items():
            patch.setenv(name, value)
        warehouse.run((EXAMPLE / "setup/snowflake.sql").read_text())
        settings = {
            "PATH": os.pathsep.join(map(str, [*programs, os.environ["PATH"]])),
            "DOCKER_HOST": podman.url,
            "AIRFLOW__CONTRAIL__CONTAINERS": "true",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false",
            "AIRFLOW_VAR_ORDERS_IMAGE": build_image(podman),
            "AIRFLOW_CONN_SHOP": shop,
            "AIRFLOW_CONN_AWS_DEFAULT": json.dumps(aws),
            "AIRFLOW_CONN_SNOWFLAKE": warehouse.connection(),
            "AIRFLOW_CONN_STOREFRONT": f"http://etl:SECRET_STOREFRONT_PASSWORD@127.0.0.1:{storefront.server_port}",
            "AIRFLOW_CONN_CRM": f"http://etl:SECRET_CRM_PASSWORD@127.0.0.1:{crm.server_port}",
        }
        airflow = Airflow(folder / "home", EXAMPLE / "dags", postgres.create_database(), settings, python).prepare()
        yield SimpleNamespace(airflow=airflow, warehouse=warehouse, shop=shop, storefront=storefront, crm=crm)
