"""`contrail export | contrail ingest` carries what users stated."""

import gzip
import json
from pathlib import Path

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from contrail.cli import build_app
from contrail.server.auth.tokens import Tokens
from contrail.store import Store, carrying
from contrail.store.database import tables as t
from contrail.store.parse import stated_facet
from tests.released import FROZEN, stories
from tests.support.events import ask, change, dataset, load, rows, run
from tests.support.fixtures.store import empty
from tests.support.server import contrail_command as contrail
from tests.support.server import run_server

EVENTS = run("j", 0, ["a", "c"], ["b", dataset("ev/dt=2026-05-11", "s3://lake")])
STATED_TABLES = (t.labels, t.aliases, t.separations, t.hidden, t.tag_definitions)
CHANGES = {
    "tag": (("tag", {"name": "a", "tag": "pii"}), ("untag", {"name": "a", "tag": "pii"})),
    "alias": (("alias", {"alias": "c", "dataset": "a"}), ("unalias", {"name": "c"})),
    "split": (("split", {"name": "s3://lake/ev/dt=2026-05-11"}), ("unalias", {"name": "s3://lake/ev/dt=2026-05-11"})),
    "hide": (("hide", {"name": "b"}), ("unhide", {"name": "b"})),
}


@pytest.fixture
def old(tmp_path):
    with Store(f"sqlite:///{tmp_path}/old.db") as store:
        load(store, EVENTS)
        yield store


@pytest.fixture
def new(tmp_path):
    with Store(f"sqlite:///{tmp_path}/new.db") as store:
        yield store


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.db").write_bytes(gzip.decompress((FROZEN / "shop.db.gz").read_bytes()))
    with Store(f"sqlite:///{tmp_path}/shop.db") as store:
        yield store


@pytest.fixture
def export(tmp_path):
    def exported(url, *options):
        path = tmp_path / f"export-{len(list(tmp_path.glob('export-*')))}.jsonl"
        assert contrail(url, "export", str(path), *options)[0] == 0
        return str(path)

    return exported


def stated(store):
    return [rows(store, table) for table in STATED_TABLES]


def graph(store):
    return (
        rows(store, t.names, "id", "dataset_id"),
        rows(store, t.datasets, "id", "hidden"),
        rows(store, t.jobs, "id", "hidden"),
    )


def do(store, kind, *, undo=False):
    action, arguments = CHANGES[kind][undo]
    change(store, action, **arguments)


def test_all_that_was_stated_moves_and_moves_once(shop, store_url, export):
    catalog = stories.CATALOG + "  - {name: etl/not_yet_seen, owners: [ann]}\n"
    change(shop, "apply", text=catalog)
    file = export(shop.url)
    assert "facts of the catalog: 2" in contrail(store_url, "ingest", file)[1]
    with Store(store_url) as moved:
        assert (stated(moved), graph(moved)) == (stated(shop), graph(shop))
        assert ask(moved, "pii") == ask(shop, "pii")
        assert rows(moved, t.namespaces, "name") == rows(shop, t.namespaces, "name")
        assert list(moved.events()) == list(shop.events())

        count = ask(shop, "event_count")["events"]
        assert contrail(store_url, "ingest", file) == (0, f"0 new events, {count} already stored, 0 refused\n")
        assert stated(moved) == stated(shop)

        for store in (shop, moved):
            assert change(store, "apply", text="version: 1")["withdrawn"] == ["Sales Overview"]
        assert "Run `contrail apply`" in contrail(store_url, "ingest", file)[1]
        assert (stated(moved), graph(moved)) == (stated(shop), graph(shop))


def test_an_export_gains_no_event_and_only_one_facet(shop):
    plain = list(map(json.loads, contrail(shop.url, "export", "--events-only")[1].splitlines()))
    full = list(map(json.loads, contrail(shop.url, "export")[1].splitlines()))
    facet = full[-1]["job"]["facets"].pop("contrail_stated")
    assert full == plain
    assert facet["_producer"].startswith("urn:") and facet["_schemaURL"].startswith("urn:")
    assert '"withdrawn"' not in json.dumps(facet)  # a tag that was removed


@pytest.mark.parametrize("facets", ["", '"facets":null,', '"facets":{},', '"facets":{"a":{"n":1e999}},'])
@pytest.mark.parametrize("envelope", ['{"job":{},"run":%s}', '{"job":%s,"run":null}', '{"dataset":%s}'])
def test_the_event_that_carries_the_facet_comes_back_the_same(envelope, facets):
    event = (envelope % f'{{{facets}"name":"é"}}').encode()
    plain, facet = stated_facet.detach(stated_facet.attach(event, {"tags": {"a": None}}))
    assert (plain, facet["tags"]) == (event, {"a": None})


@pytest.mark.parametrize("kind", CHANGES)
def test_what_was_withdrawn_on_either_side_does_not_come_back(old, new, export, kind):
    nothing, plain_graph = stated(old), graph(old)
    do(old, kind)
    first = export(old.url)
    contrail(new.url, "ingest", first)
    assert (stated(new), graph(new)) == (stated(old), graph(old)) != (nothing, plain_graph)

    do(old, kind, undo=True)
    assert "0 added, 1 withdrawn" in contrail(new.url, "ingest", export(old.url))[1]
    for store in (old, new):
        contrail(store.url, "ingest", first)
        assert (stated(store), graph(store)) == (nothing, plain_graph)

    do(old, kind)
    again = export(old.url)
    contrail(new.url, "ingest", again)
    assert stated(new) == stated(old) != nothing
    do(new, kind, undo=True)
    contrail(new.url, "ingest", again)
    assert stated(new) == nothing


def test_exports_may_be_loaded_in_any_order(old, new):
    offers, holding = [], set()
    for kind in ("tag", "alias", "hide", "tag", "split", "alias", "tag", "split", "hide", "alias"):
        do(old, kind, undo=kind in holding)
        holding ^= {kind}
        with old.read() as db:
            offers.append(json.dumps(carrying.offer(db).stated))

    @settings(max_examples=8)
    @given(st.permutations(offers))
    def check(shuffled):
        empty(new)
        load(new, EVENTS)
        for offer in shuffled:
            with new.write() as db:
                carrying.take(db, json.loads(offer))
        assert (stated(new), graph(new)) == (stated(old), graph(old))

    check()


def test_what_the_new_store_was_told_itself_stays(old, new, export):
    load(new, EVENTS)
    do(new, "tag")
    change(new, "alias", alias="c", dataset="b")
    change(new, "apply", text="version: 1\njobs: [{name: j, owners: [new]}]")
    own = stated(new)
    do(old, "tag")
    do(old, "tag", undo=True)
    do(old, "alias")
    change(old, "apply", text="version: 1\njobs: [{name: j, owners: [old]}]")

    status, said = contrail(new.url, "ingest", export(old.url))
    assert (status, stated(new)) == (0, own)
    assert "/c stays an alias of postgres://db:5432/b" in said
    assert "has a catalog already" in said


def test_a_filtered_export_carries_it_too_or_says_why_not(old, new, export):
    do(old, "tag")
    do(old, "hide")
    contrail(new.url, "ingest", export(old.url, "--until", EVENTS[1]["eventTime"]))
    contrail(new.url, "ingest", export(old.url, "--events-only"))
    assert (stated(new), graph(new)) == (stated(old), graph(old))

    said = CliRunner().invoke(build_app("export"), ["export", "--since", "2026-06-01", "--store", old.url])
    assert (said.stdout, "no event to carry them" in said.stderr) == ("", True)


def test_damaged_statements_are_refused_and_the_events_are_kept(new, tmp_path):
    event = stated_facet.attach(json.dumps(EVENTS[1]).encode(), {"statements": [{"type": "promotion"}]})
    (tmp_path / "export.jsonl").write_bytes(event)
    status, said = contrail(new.url, "ingest", str(tmp_path / "export.jsonl"), "--json")
    assert (status, json.loads(said)["added"]) == (1, 1)
    assert "come from a later release" in said


def test_only_an_admin_moves_it_into_a_server_and_a_reader_out(shop, new, export, tmp_path, monkeypatch):
    tokens = {scope: Tokens(new).create_token(scope, scope)["token"] for scope in ("ingest", "read", "admin")}
    file = export(shop.url)
    with run_server(new.url, tmp_path, "--require-tokens") as server:
        monkeypatch.setenv("CONTRAIL_TOKEN", tokens["ingest"])
        status, said = contrail(server.url, "ingest", file, "--json")
        assert (status, "scope admin" in said) == (1, True)
        assert contrail(server.url, "ingest", file, "--events-only")[0] == 0

        # A producer's own copy of the facet does nothing, now or after the next move.
        forged = json.loads(Path(file).read_text().splitlines()[-1]) | {"eventTime": "2026-06-01T00:00:00Z"}
        for spelling in ("contrail_stated", "contrail\\u005fstated"):
            body = json.dumps(forged | {"producer": spelling[-7:]}).replace("contrail_stated", spelling)
            headers = {"Authorization": f"Bearer {tokens['ingest']}"}
            httpx.post(f"{server.url}/api/v1/lineage", content=body, headers=headers, timeout=60).raise_for_status()
        assert ask(new, "pii")["findings"] == ask(new, "hidden")["hidden"] == ask(new, "aliases")["aliases"] == []
        assert "contrail_stated" not in contrail(new.url, "export")[1]

        monkeypatch.setenv("CONTRAIL_TOKEN", tokens["admin"])
        assert contrail(server.url, "ingest", file)[0] == 0
        monkeypatch.setenv("CONTRAIL_TOKEN", tokens["read"])
        contrail(third := f"sqlite:///{tmp_path}/third.db", "ingest", export(server.url))
    with Store(third) as back:
        assert stated(back) == stated(new) == stated(shop)
