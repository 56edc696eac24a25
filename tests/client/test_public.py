"""`contrail.Client`, over a store and over a server."""

import inspect
import runpy
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import pytest
from sqlalchemy import create_engine
from sqlalchemy import inspect as inspect_database

import contrail
from contrail import answers
from contrail.delivery.spool import LocalFolder, Spool
from contrail.server.auth.tokens import Tokens
from contrail.store import Store
from tests.support import shop
from tests.support.events import run
from tests.support.questions import known_values, ways_to_ask
from tests.support.server import run_server

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    with Store(f"sqlite:///{folder}/store.db") as store:
        shop.fill(store)
        tokens = {scope: Tokens(store).create_token(scope, scope)["token"] for scope in ("read", "ingest")}
        with run_server(store.url, folder, "--require-tokens") as server:
            yield store, server.url, tokens


@pytest.fixture(scope="module")
def clients(served):
    store, url, tokens = served
    with contrail.Client(store.path) as local, contrail.Client(url, token=tokens["read"]) as remote:
        yield local, remote


def outcome(method, *arguments, **options):
    try:
        return method(*arguments, **options)
    except contrail.ContrailError as error:
        kinds = (contrail.NotFoundError, contrail.AmbiguousNameError, contrail.StoreUnavailableError)
        return [isinstance(error, kind) for kind in kinds], str(error), getattr(error, "candidates", None)


def test_the_methods_are_those_of_the_table():
    generator = runpy.run_path(str(ROOT / "tools" / "write_client.py"))
    assert generator["MODULE"].read_text() == generator["source"](), "client/questions.py is stale: run make types"
    assert all(inspect.getdoc(getattr(contrail.Client, name)) for name in answers.QUESTIONS)
    assert not [name for name in answers.CHANGES if hasattr(contrail.Client, name)]


def test_the_manual_has_every_question_that_assistants_get():
    for page in ("python.md", "mcp.md"):
        text = (ROOT / "docs" / page).read_text()
        assert [name for name, each in answers.QUESTIONS.items() if each.is_tool and f"| `{name}" not in text] == []


@pytest.mark.parametrize("name", answers.QUESTIONS)
def test_a_store_and_a_server_reply_and_refuse_alike(served, clients, name):
    ways = list(ways_to_ask(answers.QUESTIONS[name], known_values(served[0])))
    for arguments in ways[:: len(ways) // 12 + 1]:
        local, remote = (outcome(getattr(client, name), **arguments) for client in clients)
        if isinstance(local, dict) and local != remote:  # some replies hold the time of asking
            assert without_times(local) == without_times(remote)
        else:
            assert local == remote


def without_times(reply):
    today = datetime.now(timezone.utc).date().isoformat().encode()
    return [part for part in msgspec.json.encode(reply).split(b'"') if today not in part]


def test_the_named_questions(clients):
    for client in clients:
        assert [each["name"] for each in client.impact("dim.orders", column="amount")["consumers"]] == [
            "Sales Overview"
        ]
        assert client.why("daily_revenue")["causes"][0]["name"] == "ingest.extract_orders"
        assert len(client.lineage("daily_revenue", up=True, at=datetime(2026, 5, 20, tzinfo=timezone.utc))["jobs"]) == 4
        assert ("dim.orders", "email") in [(each["name"], each["column"]) for each in client.pii()["findings"]]
        assert client.search("revenue")["datasets"][0]["name"] == "mart.daily_revenue"
        assert client.path("shop.orders", "daily_revenue")["verdict"] == "certain"
        assert client.ask("unused", days=3) == client.unused(days=3)


@pytest.mark.parametrize(
    ("question", "arguments", "kind", "message"),
    [
        ("lineage", {"name": "ordrs"}, contrail.NotFoundError, "Did you mean"),
        ("lineage", {"name": "orders"}, contrail.AmbiguousNameError, "postgres://db:5432/dim.orders"),
        ("lineage", {"name": 7}, contrail.ContrailError, "Expected `str`"),
        ("lineage", {"name": Path("x")}, contrail.ContrailError, "no text, number or list"),
        ("lineage", {"name": "\udcff"}, contrail.ContrailError, "not valid UTF-8"),
        ("why", {"name": "dim.orders", "at": "soon"}, contrail.ContrailError, "soon"),
        ("unused", {"days": -1}, contrail.ContrailError, "days"),
        ("pii", {"only_dags": []}, contrail.ContrailError, "unknown field"),
        ("../change/purge", {"name": "dim.orders"}, contrail.ContrailError, "is not one of"),
    ],
)
def test_errors_are_clear_and_the_same(clients, question, arguments, kind, message):
    local, remote = (outcome(client.ask, question, **arguments) for client in clients)
    assert local == remote
    with pytest.raises(kind, match=message):
        clients[1].ask(question, **arguments)


def test_tokens(served, monkeypatch):
    _, url, tokens = served
    monkeypatch.setenv("CONTRAIL_TOKEN", tokens["read"])
    for token, message in (("wrong", "unknown or has been revoked"), (tokens["ingest"], "scope"), ("é", "characters")):
        with pytest.raises(contrail.ContrailError, match=message), contrail.Client(url, token=token) as client:
            client.pii()
    with contrail.Client(url) as client:
        assert client.pii()["findings"]
    with pytest.raises(contrail.ContrailError, match="closed"):
        client.pii()


def test_threads_share_a_client(clients):
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda client: client.impact("shop.orders"), clients * 12))
    assert replies == [clients[0].impact("shop.orders")] * 24


def test_it_never_makes_a_store(tmp_path, monkeypatch, postgres):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CONTRAIL_STORE", raising=False)
    other = tmp_path / "airflow.db"
    sqlite3.connect(other).execute("CREATE TABLE dag (id)").connection.close()
    before = other.read_bytes()
    database = postgres.create_database()
    for named in (None, tmp_path / "typo.db", f"sqlite:///{tmp_path}/a/b.db", other, database):
        with pytest.raises(contrail.ContrailError, match="there is no store at"):
            contrail.Client(named)
    for named, message in ((tmp_path, "is a folder"), ("", "is empty"), ("mysql://me:hush@db/x", r"me:\*\*\*@db")):
        with pytest.raises(contrail.ContrailError, match=message):
            contrail.Client(named)
    assert (list(tmp_path.iterdir()), other.read_bytes()) == ([other], before)
    engine = create_engine(database.replace("postgresql://", "postgresql+psycopg://"))
    assert inspect_database(engine).get_table_names() == []
    engine.dispose()


def test_an_open_client_sees_what_tasks_have_spooled_since(tmp_path):
    path = tmp_path / "contrail" / "contrail.db"
    Store(f"sqlite:///{path}").close()
    with contrail.Client(path) as client:
        assert client.list_datasets()["total"] == 0
        for event in run("j", 1, ["a"], ["b"]):
            Spool(LocalFolder(path.with_name("spool"))).put(event)
        assert client.list_datasets()["total"] == 2


def test_importing_stays_cheap_and_nothing_imports_airflow(served):
    program = f"""
import sys
before = set(sys.modules)
import contrail
print(sorted(name for name in set(sys.modules) - before if name.startswith("contrail")))
assert not {{"typing", "sqlalchemy", "msgspec"}} & (set(sys.modules) - before)
contrail.Client({str(served[0].path)!r}).impact("dim.orders")
contrail.Client({served[1]!r}, token={served[2]["read"]!r}).pii()
print([name for name in ("airflow", "mcp", "fastapi") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    loaded = ["contrail", "contrail.capture", "contrail.capture.stated", "contrail.model", "contrail.model.table"]
    assert done.stdout.splitlines() == [str(loaded), "[]"], done.stderr


def test_a_type_checker_sees_arguments_and_replies(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "import contrail\n"
        "with contrail.Client('x.db') as client:\n"
        "    name: str = client.impact('a', column='b')['datasets'][0]['name']\n"
        "    client.impact('a', colum='b')\n"
        "    client.pii()['finding']\n"
        "    client.list_jobs(kind='dags')\n"
    )
    command = [sys.executable, "-m", "mypy", program]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    errors = [line for line in done.stdout.splitlines() if "program.py" in line and ": error:" in line]
    assert [line.split(":")[1] for line in errors] == ["4", "5", "6"]
