import http.server
import threading

import pytest

from contrail.doctor import checkup


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty Airflow home, on one machine."""
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return tmp_path / "airflow"


@pytest.fixture(autouse=True)
def without_probes(request, monkeypatch):
    """Importing every library that has a probe takes seconds, so only the tests that ask for it do that."""
    if "with_probes" not in request.fixturenames:
        monkeypatch.setattr(checkup, "probe_hooks", lambda seconds: iter(()))


@pytest.fixture
def with_probes():
    """See `without_probes`."""


@pytest.fixture
def configure(monkeypatch):
    """Sets `section__key=value` in Airflow's configuration."""

    def configure(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"AIRFLOW__{name.upper()}", str(value))

    return configure


@pytest.fixture
def distribution(tmp_path):
    """Describes a package as installed in a folder, which it returns for the front of the import path."""

    def distribution(name, version, *requirements, entry_points=""):
        folder = tmp_path / "site" / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir(parents=True)
        fields = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requirements)]
        (folder / "METADATA").write_text("\n".join(["Metadata-Version: 2.1", *fields]))
        (folder / "entry_points.txt").write_text(entry_points)
        return folder.parent

    return distribution


@pytest.fixture
def other_server():
    """The URL of a web server that answers `/NNN...` with that status."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(int(self.path[1:4]))

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
