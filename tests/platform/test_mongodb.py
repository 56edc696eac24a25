import asyncio
import subprocess
import sys
import uuid

import motor.motor_asyncio
import pymongo
import pytest

from tests.support.lineage_events import Events
from tests.support.programs import free_port, require_program, running, wait_until
from tests.support.recording import record
from tests.support.unspelled import leaked, name, value


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Of a replica set, which transactions need."""
    folder, port = tmp_path_factory.mktemp("mongodb"), free_port()
    mongod = require_program("mongod", conda="mongodb")
    options = f"--replSet rs --bind_ip 127.0.0.1 --port {port} --nounixsocket --dbpath {folder}"
    with running([mongod, *options.split()], folder / "log", port=port):
        with pymongo.MongoClient("127.0.0.1", port, directConnection=True) as client:
            client.admin.command("replSetInitiate", {"_id": "rs", "members": [{"_id": 0, "host": f"127.0.0.1:{port}"}]})
            wait_until(lambda: client.admin.command("hello")["isWritablePrimary"], "a primary")
        with record():  # a client is watched only if it is made after this
            pass
        yield f"mongodb://localhost:{port}"


@pytest.fixture
def db(url):
    with pymongo.MongoClient(f"{url}/?replicaSet=rs") as client:
        database = client[f"d{uuid.uuid4().hex}"]
        for collection in "abc":
            database[collection].insert_one({"_id": 1})
        yield database


def lookup(collection, **more):
    return {"$lookup": {"from": collection, "as": "found", "pipeline": [], **more}}


def replace_by_staging(db):
    staged = db.create_collection("staged")
    staged.insert_many(db.a.find())
    staged.rename("b", dropTarget=True)


def insert_duplicate(db):
    with pytest.raises(pymongo.errors.DuplicateKeyError):
        db.a.insert_one({"_id": 1})


CASES = {
    "find": (lambda db: db.out.insert_many(db.a.find()), "a > out"),
    "counts": (lambda db: (db.a.count_documents({}), db.b.distinct("x"), db.c.estimated_document_count()), "a b c >"),
    "changes": (lambda db: (db.a.update_one({}, {"$set": {"x": 1}}), db.b.delete_one({})), "> a b"),
    "find and change": (lambda db: db.a.find_one_and_delete({}), "a > a"),
    "bulk": (lambda db: db.client.bulk_write([pymongo.InsertOne({}, namespace=f"{db.name}.out")]), "> out"),
    "nested": (
        lambda db: db.a.aggregate([{"$facet": {"f": [lookup("b", pipeline=[{"$unionWith": "c"}])]}}]),
        "a b c >",
    ),
    "out": (lambda db: db.a.aggregate([{"$unionWith": {"coll": "b"}}, {"$limit": 1}, {"$out": "out"}]), "a b > out"),
    "merge": (lambda db: db.a.aggregate([{"$merge": {"into": {"db": db.name, "coll": "b"}}}]), "a > b"),
    "staged": (replace_by_staging, "a > b"),
    "reload": (lambda db: (db.b.drop(), db.missing.drop(), db.b.insert_many(db.a.find())), "a > b"),
    "no data": (lambda db: (db.list_collection_names(), db.a.create_index("x"), db.a.find().explain()), ">"),
    "refused": (insert_duplicate, ">"),
}


@pytest.mark.parametrize("case", CASES)
def test_commands(db, url, case):
    work, flow = CASES[case]
    with record(db.name) as seen:
        work(db)
    assert seen.flow == flow
    assert {name.namespace for name in (*seen.observation.inputs, *seen.observation.outputs)} <= {url}


def test_only_a_committed_transaction_writes(db):
    with record(db.name) as seen, db.client.start_session() as session:
        with session.start_transaction():
            db.b.insert_one({}, session=session)
        session.start_transaction()
        db.c.insert_one({"from": db.a.find_one(session=session)}, session=session)
        session.abort_transaction()
    assert seen.flow == "a > b"


def test_a_view_is_linked_to_its_collections(db):
    db.create_collection("inner", viewOn="a", pipeline=[lookup("b")])
    db.create_collection("outer", viewOn="inner", pipeline=[])
    with record(db.name) as seen:
        db.outer.find_one()
    definitions = {seen.short(each.dataset): set(map(seen.short, each.inputs)) for each in seen.observation.definitions}
    assert (seen.flow, definitions) == ("outer >", {"outer": {"inner"}, "inner": {"a", "b"}})


def test_what_is_not_followed_is_a_gap_in_that_server(db, url):
    with record() as seen:
        db.watch().close()
        db.client.drop_database(db)
    assert [gap.systems for gap in seen.observation.gaps] == [(url,), (url,)]


@pytest.mark.parametrize("kind", [pymongo.AsyncMongoClient, motor.motor_asyncio.AsyncIOMotorClient])
def test_asynchronous_clients(db, url, kind):
    async def copy():
        client = kind(url)
        await client[db.name].out.insert_one(await client[db.name].a.find_one())
        if closing := client.close():
            await closing

    with record(db.name) as seen:
        asyncio.run(copy())
    assert seen.flow == "a > out"


def test_no_value_reaches_an_event(db, url, tmp_path):
    db.patients.insert_one({"who": value(0)})
    (tmp_path / "job.py").write_text(f"""
import pymongo
db = pymongo.MongoClient("{url}").{db.name}
who = db.patients.find_one()["who"]
db[f"visits_{{who}}"].update_one({{who: who}}, {{"$set": {{"x": who}}}}, upsert=True)
db.{name(0)}.insert_one({{}})
""")
    store = ["--store", "sqlite:///lineage.db"]
    subprocess.run([sys.executable, "-m", "contrail", "run", *store, "job.py"], cwd=tmp_path, check=True)
    exported = subprocess.check_output([sys.executable, "-m", "contrail", "export", *store], cwd=tmp_path, text=True)
    assert set(Events(exported, db.name).datasets("job", "outputs")) == {"visits_{value}", name(0)}
    assert not leaked(exported)
