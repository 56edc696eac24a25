"""Fetch the real Marquez from Maven Central, and run it."""

import contextlib
import subprocess
from urllib.parse import urlsplit

import httpx
import yaml

from tests.support.programs import TOOLS, free_port, require_program, running, wait_until

VERSION = "0.50.0"


def marquez_jar():
    """The jar holds its dependencies. Its POM names one that was never published, so it is fetched by itself."""
    jar = TOOLS / "marquez" / f"marquez-api-{VERSION}.jar"
    if not jar.exists():
        jar.parent.mkdir(parents=True, exist_ok=True)
        artifact = f"-Dartifact=io.github.marquezproject:marquez-api:{VERSION}"
        fetch = [require_program("mvn", apt="maven"), "-q", "-B", "dependency:copy", artifact, "-DoutputDirectory=."]
        subprocess.run(fetch, cwd=jar.parent, check=True)
    return jar


@contextlib.contextmanager
def run_marquez(database_url, folder):
    """Yield the address of a Marquez on this PostgreSQL database."""
    database, port = urlsplit(database_url), free_port()
    config = {
        "server": {
            "applicationConnectors": [
                {"type": "http", "bindHost": "127.0.0.1", "port": port, "httpCompliance": "RFC7230_LEGACY"}
            ],
            "adminConnectors": [{"type": "http", "bindHost": "127.0.0.1", "port": free_port()}],
            "requestLog": {"appenders": []},
        },
        "db": {
            "driverClass": "org.postgresql.Driver",
            "url": f"jdbc:postgresql://{database.hostname}:{database.port}{database.path}",
            "user": database.username,
            "password": database.password,
        },
        "migrateOnStartup": True,
        "search": {"enabled": False},
        "logging": {"level": "WARN"},
    }
    (folder / "marquez.yml").write_text(yaml.safe_dump(config))
    java = require_program("java", apt="default-jre-headless")
    command = [java, "-jar", marquez_jar(), "server", folder / "marquez.yml"]
    with running(command, folder / "marquez.log", port=port):
        url = f"http://127.0.0.1:{port}"
        wait_until(lambda: httpx.get(f"{url}/api/v1/namespaces", timeout=60).is_success, "Marquez")
        yield url
