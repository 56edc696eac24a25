"""Each real client, against a server on loopback."""

import asyncio
import http.client
import importlib
import io
import smtplib
import socket
import ssl
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import aiohttp
import fsspec
import httpx
import pandas
import polars
import pytest
import requests
import urllib3

from tests.support.recording import record
from tests.support.unspelled import leaked, name, value
from tests.support.web_api import web_api


@pytest.fixture(scope="module")
def api():
    with web_api() as url:
        yield url


def with_requests(method, url, body=None):
    requests.request(method, url, data=body)


def with_urllib3(method, url, body=None):
    urllib3.PoolManager().request(method, url, body=body)


def with_urllib(method, url, body=None):
    try:
        urllib.request.urlopen(urllib.request.Request(url, body, method=method)).close()
    except urllib.error.HTTPError as error:
        error.close()


def with_httpx(method, url, body=None):
    httpx.request(method, url, content=body, follow_redirects=True, verify=False)


def with_async_httpx(method, url, body=None):
    async def send():
        async with httpx.AsyncClient(follow_redirects=True, verify=False) as client:
            await client.request(method, url, content=body)

    asyncio.run(send())


def with_aiohttp(method, url, body=None):
    async def send():
        async with aiohttp.ClientSession() as session:
            (response,) = await asyncio.gather(session.request(method, url, data=body))
            response.close()

    asyncio.run(send())


CLIENTS = [with_requests, with_urllib3, with_urllib, with_httpx, with_async_httpx, with_aiohttp]
# In lower case, since a constant would vouch for its planted values in every other test.
exchanges = [
    ("GET", f"/v1/users/{value(0)}/orders/7?key={value(1)}", None, "v1/users/*/orders/* >"),
    ("GET", "/v1/users?status=304", None, "v1/users >"),
    ("GET", "/v1/users?status=404", None, ">"),
    ("HEAD", "/v1/users", None, ">"),
    ("GET", "/latest?status=302&to=/mirror/file", None, "latest >"),
    ("GET", "/latest?status=302&to=/mirror/file%3Fstatus=404", None, ">"),
    ("GET", "/latest?status=302&to=/login", None, ">"),
    ("POST", "/crm/contacts", b"rows", "> crm/contacts"),
    ("POST", "/crm/contacts?status=303&to=/done", b"rows", "> crm/contacts"),
    ("POST", "/crm/contacts?status=500", b"rows", ">"),
    ("POST", "/v1/prices?size=5000", b"rows", "v1/prices > v1/prices"),
    ("POST", "/v1/dump", None, "v1/dump >"),
    ("POST", "/graphql", b'{"query": "query Users { users { id } }"}', "graphql >"),
    ("POST", "/graphql", b'{"query": "mutation { add { id } }"}', "> graphql"),
    ("POST", "/issue", b"grant_type=client_credentials", ">"),
    ("PUT", "/crm/contacts/7?status=204", b"rows", "> crm/contacts/*"),
    ("DELETE", "/crm/contacts/7", None, "> crm/contacts/*"),
    ("POST", "/api/2.1/jobs/run-now", b"{}", "> !['called Databricks over HTTP']"),
]


@pytest.mark.parametrize("send", CLIENTS)
def test_every_client_gives_the_same_lineage(send, api):
    flows = []
    for method, path, body, _ in exchanges:
        with record() as seen:
            send(method, api + path, body)
        flows.append(seen.flow)
        assert {each.namespace for each in (*seen.observation.inputs, *seen.observation.outputs)} <= {api}
    assert flows == [flow for *_, flow in exchanges]


@pytest.mark.parametrize("send", CLIENTS)
def test_a_request_that_finds_no_server_is_no_gap(send):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        errors = (OSError, httpx.ConnectError, urllib3.exceptions.HTTPError)
        with record() as seen, pytest.raises(errors):
            send("GET", f"http://127.0.0.1:{closed.getsockname()[1]}/v1/users")
    assert seen.flow == ">"


def test_a_connection_that_is_kept_alive_reports_to_each_task_that_uses_it(api):
    connection = http.client.HTTPConnection(urlsplit(api).netloc)
    for path in ("users", "orders"):
        with record() as seen:
            connection.request("GET", f"/{path}")
            connection.getresponse().read()
        assert seen.flow == f"{path} >"
    connection.close()


def test_streams_threads_and_child_pythons(api):
    with record() as seen:
        requests.post(f"{api}/upload", data=iter([b"a", b"b"]))
        httpx.post(f"{api}/chunks", content=iter([b"a", b"b"]))
        with httpx.stream("GET", f"{api}/feed") as response:
            response.read()
        with ThreadPoolExecutor() as pool:
            list(pool.map(requests.get, [f"{api}/pooled"]))
        fetch = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
        subprocess.run([sys.executable, "-c", fetch, f"{api}/child/{value(0)}"], check=True)
    assert seen.flow == "child/* feed pooled > chunks upload"


def test_a_client_that_is_the_first_to_import_http_client_is_seen(api):
    with record() as seen:
        subprocess.run([sys.executable, "-c", f"import httpx; httpx.get('{api}/first')"], check=True)
    assert seen.flow == "first >"


def test_aiohttp_tells_a_query_from_its_json(api):
    async def send():
        async with aiohttp.ClientSession(api) as session, session.post("/gql", json={"query": "{ users { id } }"}):
            pass

    with record() as seen:
        asyncio.run(send())
    assert seen.flow == "gql >"


def test_an_endpoint_that_is_written_and_then_read_is_both_and_is_never_overwritten(api):
    with record() as seen:
        requests.put(f"{api}/people.csv", data=b"rows")
        requests.get(f"{api}/people.csv")
    assert seen.flow == "people.csv > people.csv"
    assert seen.outputs["people.csv"].lifecycle is None


def test_a_file_that_the_task_makes_and_sends_is_an_input_too(api, tmp_path):
    with record(tmp_path) as seen:
        (tmp_path / "leads.csv").write_text("id\n1\n")
        requests.post(f"{api}/leads", data=(tmp_path / "leads.csv").read_bytes())
    assert seen.flow == "leads.csv > leads leads.csv"


@pytest.mark.parametrize("send", [with_requests, with_urllib, with_httpx])
def test_through_a_proxy_the_endpoint_is_the_one_that_was_asked_for(send, api, monkeypatch):
    monkeypatch.setenv("http_proxy", api)
    monkeypatch.setattr(urllib.request, "_opener", None)
    with record() as seen:
        send("GET", "http://shop.invalid/v1/orders")
    assert (list(seen.observation.inputs), seen.observation.gaps) == ([("http://shop.invalid", "/v1/orders")], [])


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
@pytest.mark.parametrize(
    "post",
    [
        lambda url: requests.post(url, data=b'{"query": "{ id }"}', verify=False),
        lambda url: httpx.post(url, content=b'{"query": "{ id }"}', verify=False),
        lambda url: urllib.request.urlopen(
            url, b'{"query": "{ id }"}', context=ssl._create_unverified_context()
        ).close(),
    ],
)
def test_tls_through_a_proxys_tunnel(post, api, monkeypatch):
    monkeypatch.setenv("https_proxy", api)
    with record() as seen:
        post("https://shop.invalid/gql")
    assert (seen.flow, list(seen.observation.inputs)) == ("gql >", [("https://shop.invalid", "/gql")])


def test_a_retry_counts_once_it_succeeds(api):
    with record() as seen:
        for status in (503, 200):
            requests.get(f"{api}/v1/users?status={status}")
    assert seen.flow == "v1/users >"


def test_mail_is_no_gap():
    with socket.create_server(("127.0.0.1", 0)) as silent, record() as seen, pytest.raises(smtplib.SMTPException):
        smtplib.SMTP(*silent.getsockname(), local_hostname="worker", timeout=0.01)
    assert seen.flow == ">"


def test_a_protocol_that_takes_over_the_connection_is_a_gap(api):
    connection = http.client.HTTPConnection(urlsplit(api).netloc)
    with record() as seen:
        connection.request("GET", "/ticks?status=101")
        connection.getresponse()
    connection.close()
    assert seen.flow == "> !['used a WebSocket']"


def read_through_fsspec(url):
    with fsspec.open(url) as file:
        return pandas.read_csv(io.BytesIO(file.read()))


@pytest.mark.parametrize(
    "read",
    [
        lambda url: pandas.read_csv(url),  # looked up once the probes are attached
        lambda url: polars.read_csv(url),
        read_through_fsspec,
        lambda url: pandas.read_csv(io.StringIO(requests.get(url).text)),
    ],
)
def test_a_downloaded_csv_keeps_its_columns(read, api, tmp_path):
    with record(tmp_path) as seen:
        frame = read(f"{api}/open/{value(2)}/prices.csv?key={value(3)}")
        write = getattr(frame, "write_parquet", None) or frame.to_parquet
        write(tmp_path / "out.parquet")
    assert seen.flow == "open/*/prices.csv > out.parquet"
    assert [column.name for column in seen.inputs["open/*/prices.csv"].columns] == [name(0), name(1)]
    assert f"open/*/prices.csv.{name(1)} > out.parquet.{name(1)}" in seen.columns


def test_the_header_of_a_csv_that_was_saved_first_is_a_true_one(api, tmp_path):
    with record(tmp_path) as seen:
        (tmp_path / "saved.csv").write_bytes(requests.get(f"{api}/prices.csv").content)
        pandas.read_csv(tmp_path / "saved.csv").to_parquet(tmp_path / "out.parquet")
    assert [column.name for column in seen.outputs["out.parquet"].columns] == [name(0), name(1)]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes an installed package whose `fetch` asks for a path that only it spells out."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    packages = []

    def make(package, more=""):
        fetch = f"def fetch(api, who): requests.get(api + '/{name(2)}/' + who)"
        (folder / f"{package}.py").write_text(f"import requests\n{fetch}\n{more}")
        importlib.invalidate_caches()
        packages.append(package)
        return importlib.import_module(package)

    yield make
    for package in packages:
        del sys.modules[package]


def test_an_installed_client_spells_out_its_own_paths(api, install):
    client = install("acme_crm")
    with record() as seen:
        client.fetch(api, value(0))
    assert seen.flow == f"{name(2)}/* >"


@pytest.mark.parametrize(("package", "more"), [("pylivy", ""), ("acme_warehouse", "paramstyle = 'qmark'")])
def test_a_client_of_a_job_runner_or_a_database_stays_a_gap(package, more, api, install):
    client = install(package, more)
    with record() as seen:
        client.fetch(api, value(0))
    assert seen.flow == f"> !['used the network through {package}']"


def test_dockers_client_stays_an_open_gap(api):
    docker = pytest.importorskip("docker")
    with record() as seen:
        docker.APIClient(api, version="1.43").info()
    assert not seen.inputs
    assert [(gap.subject, gap.is_open) for gap in seen.observation.gaps] == [("docker", True)]


def test_what_the_users_code_does_while_a_body_is_sent_is_seen(api):
    def body():
        socket.create_connection((urlsplit(api).hostname, urlsplit(api).port)).close()
        yield requests.get(f"{api}/source").content

    with record() as seen:
        httpx.post(f"{api}/sink", content=body())
    assert seen.flow == "source > sink !['used the network through a socket']"
    assert not leaked(repr(seen.observation.gaps))


def test_a_loop_hides_no_request_that_only_resembles_the_one_before(api):
    paths = ["api/1/users/7", "api/1/users/8", "api/2/users/8", "2/users", "3/users", "3/users?to=/3/users&status=404"]
    with record() as seen, requests.Session() as session:
        for path in paths:
            session.get(f"{api}/{path}")
        session.post(f"{api}/3/users", json={"id": 1})
        session.get(f"{api}/3/users")
        session.get(f"{api}/people?status=302&to=/3/users")
    assert seen.flow == "2/users 3/users api/1/users/* api/2/users/* people > 3/users"
