import gc
import sqlite3
import sys
import tracemalloc

import pytest
import sqlalchemy

from contrail.capture import recording
from contrail.sql import mask
from tests.support.recording import record

COPY = "INSERT INTO dst SELECT * FROM src"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "shop.db"
    with sqlite3.connect(path) as db:
        db.executescript("CREATE TABLE src (id INT, amount REAL); INSERT INTO src VALUES (1, 2), (3, 4);")
        db.executescript("CREATE TABLE dst (id INT UNIQUE, total REAL); CREATE TABLE Other (id INT)")
    return path


def test_names_schemas_rows_and_star(path):
    with record() as seen, sqlite3.connect(path) as db:
        db.execute(COPY)
        db.cursor().executemany("INSERT INTO OTHER VALUES (?)", [[1], [2], [3]])
    assert seen.flow == "src > Other dst"
    assert seen.columns == {"src.id > dst.id", "src.amount > dst.total"}
    assert {name.namespace for name in seen.observation.inputs} == {f"sqlite://{path}"}
    assert seen.inputs["src"].columns == (("id", "INT"), ("amount", "REAL"))
    assert (seen.outputs["dst"].rows, seen.outputs["Other"].rows) == (2, 3)


@pytest.mark.parametrize(
    ("steps", "flow"),
    [
        ([COPY, "commit"], "src > dst"),
        ([COPY, "rollback"], "src >"),
        ([COPY, "close"], "src >"),
        ([COPY], "src >"),
        ([COPY, "COMMIT"], "src > dst"),
        (["BEGIN", "SAVEPOINT a", COPY, "ROLLBACK TO a", "INSERT INTO other VALUES (1)", "commit"], "src > Other"),
        (["BEGIN", "SAVEPOINT a", COPY, "RELEASE a", "commit"], "src > dst"),
        ([COPY, "rollback", COPY, "commit"], "src > dst"),
    ],
)
def test_only_committed_writes_appear(path, steps, flow):
    with record() as seen:
        db = sqlite3.connect(path)
        for step in steps:
            getattr(db, step)() if step.islower() else db.execute(step)
    assert seen.flow == flow


def test_failures_and_rollback_by_exception(path):
    with record() as seen:
        db = sqlite3.connect(path)
        with pytest.raises(sqlite3.OperationalError):
            db.execute("INSERT INTO dst SELECT * FROM nowhere")
        with pytest.raises(sqlite3.IntegrityError), db:
            db.execute("INSERT INTO other VALUES (1)")
            db.execute("INSERT INTO dst VALUES (1, 1), (1, 1)")
        db.commit()
    assert seen.flow == ">"


def test_scripts_temporary_tables_and_renames(path):
    script = """
        CREATE TEMP TABLE t AS SELECT id, amount * 2 AS doubled FROM src;
        CREATE TABLE fresh AS SELECT id, doubled FROM t;
        DROP TABLE dst; ALTER TABLE fresh RENAME TO dst;
    """
    with record() as seen:
        sqlite3.connect(path).executescript(script)
    assert (seen.flow, seen.columns) == ("src > dst", {"src.id > dst.id", "src.amount > dst.doubled"})


def test_a_renamed_column_keeps_its_source(path):
    with record() as seen:
        sqlite3.connect(path).executescript("CREATE TABLE t AS SELECT id FROM src; ALTER TABLE t RENAME id TO key")
    assert seen.columns == {"src.id > t.key"}


@pytest.mark.parametrize(("more", "sources"), [("SELECT 1", ["src"]), ("SELECT max(id) FROM other", ["Other", "src"])])
def test_an_output_has_only_its_own_sources_unless_data_reached_the_program(path, more, sources):
    with record() as seen, sqlite3.connect(path) as db:
        db.execute(more)
        db.execute(COPY)
        db.execute("CREATE TABLE made AS SELECT * FROM other")
    assert sorted(source.name for source in seen.outputs["dst"].sources) == sources


def test_past_its_time_analysis_stops_and_says_so(path, monkeypatch):
    monkeypatch.setattr(recording, "FREE_ANALYSIS_SECONDS", -1)
    with record() as seen, sqlite3.connect(path) as db:
        assert db.execute(COPY).rowcount == 2
    assert "than there was time to analyse" in seen.observation.reasons[0]


def test_a_trace_shows_only_the_users_statements(path):
    with record():
        db, traced = sqlite3.connect(path), []
        db.set_trace_callback(traced.append)
        db.execute("SELECT * FROM src")
    assert traced == ["SELECT * FROM src"]


def test_attached_and_in_memory_databases(path, tmp_path):
    with record() as seen, sqlite3.connect(":memory:") as db:
        db.execute("ATTACH ? AS shop", [str(path)])
        db.execute("CREATE TABLE scratch AS SELECT id FROM src")
        db.execute("INSERT INTO shop.other SELECT id FROM scratch")
        db.execute("SELECT * FROM shop.sqlite_master")
    assert (seen.flow, seen.columns) == ("src > Other", {"src.id > Other.id"})


def test_factories_keep_their_types_and_behaviour(path):
    class Cursor(sqlite3.Cursor):
        def execute(self, sql):
            return super().execute(sql.replace("{table}", "src"))

    class Connection(sqlite3.Connection):
        pass

    with record() as seen:
        db = sqlite3.connect(path, factory=Connection)
        db.row_factory, db.text_factory = sqlite3.Row, bytes
        cursor = db.cursor(Cursor)
        assert isinstance(db, Connection) and isinstance(cursor, Cursor)
        assert cursor.execute("SELECT amount FROM {table}").fetchone()["amount"] == 2
    assert seen.flow == "src >"


def test_sqlalchemy_comes_for_free(path):
    with record() as seen, sqlalchemy.create_engine(f"sqlite:///{path}").begin() as connection:
        sqlalchemy.inspect(connection).get_columns("other")
        connection.execute(sqlalchemy.text(COPY))
    assert seen.flow == "src > dst"


def test_memory_stays_bounded_over_many_statements(path):
    def run(numbers):
        for number in numbers:
            db.execute("INSERT INTO other VALUES (?)", [number])
            db.execute(f"UPDATE src SET amount = {number} WHERE id = '{number}'")

    with record() as seen, sqlite3.connect(path) as db:
        run(range(100))
        tracemalloc.start()
        run(range(100, 10_000))
        grown, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert grown < 200_000
    assert (seen.flow, seen.outputs["Other"].rows, len(seen.observation.queries)) == ("> Other src", 10_000, 2)


@pytest.mark.parametrize(
    ("sql", "flow"),
    [
        (COPY, "Other dst src > Other audit dst"),
        ("REPLACE INTO dst VALUES (1, 2)", "Other dst > Other audit dst"),
        ("DELETE FROM dst", "> dst"),
    ],
)
def test_triggers_are_followed_from_table_to_table(path, sql, flow):
    with sqlite3.connect(path) as db:
        db.executescript("""
            CREATE TABLE audit (id INT);
            CREATE TRIGGER on_insert AFTER INSERT ON DST BEGIN INSERT INTO other VALUES (NEW.id); END;
            CREATE TRIGGER onward AFTER INSERT ON other WHEN NEW.id > 0 BEGIN
                INSERT INTO audit SELECT CASE WHEN 1 THEN NEW.id END;
                UPDATE other SET id = id WHERE id = NEW.id;
            END;
        """)
    with record() as seen, sqlite3.connect(path) as db:
        db.execute(sql)
    assert seen.flow == flow


@pytest.fixture
def family(path):
    with sqlite3.connect(path) as db:
        db.executescript("""
            CREATE TABLE parent (id INT PRIMARY KEY, name TEXT);
            CREATE TABLE child (id INT PRIMARY KEY, parent INT REFERENCES Parent ON DELETE CASCADE ON UPDATE CASCADE);
            CREATE TABLE grandchild (child INT REFERENCES child (id) ON DELETE SET NULL);
            CREATE TABLE bystander (parent INT REFERENCES parent (id));
            CREATE TRIGGER noted AFTER DELETE ON child BEGIN INSERT INTO other VALUES (1); END;
        """)
    return path


@pytest.mark.parametrize(
    ("switch", "sql", "outputs"),
    [
        ("ON", "DELETE FROM parent", "Other child grandchild parent"),
        ("ON", "INSERT OR REPLACE INTO parent VALUES (1, 'a')", "Other child grandchild parent"),
        ("ON", "UPDATE parent SET name = 'a', id = 2", "child parent"),
        ("ON", "UPDATE parent SET name = 'a' WHERE id = 2", "parent"),
        ("ON", "INSERT INTO parent VALUES (1, 'a') ON CONFLICT (id) DO UPDATE SET name = 'a'", "parent"),
        ("OFF", "DELETE FROM parent", "parent"),
    ],
)
def test_cascading_keys_are_followed(family, switch, sql, outputs):
    with record() as seen, sqlite3.connect(family, isolation_level=None) as db:
        db.execute(sql)
        db.execute(f"PRAGMA foreign_keys = {switch}")
        db.execute(sql)
    assert (" ".join(sorted(seen.outputs)), seen.observation.reasons) == (outputs, [])


def test_the_cursor_that_a_shortcut_gives_is_watched(path):
    with record() as seen, sqlite3.connect(path) as db:
        db.row_factory = sqlite3.Row
        cursor = db.execute("SELECT 1 AS one")
        assert cursor.fetchone()["one"] == 1
        cursor.execute(COPY)
    assert (seen.flow, seen.outputs["dst"].rows) == ("src > dst", 2)


def test_a_text_factory_sees_only_the_users_rows(path):
    texts = []
    with record() as seen, sqlite3.connect(path) as db:
        db.text_factory = texts.append
        db.execute(COPY)
        db.execute("SELECT 'mine'").fetchall()
    assert (seen.flow, texts) == ("src > dst", [b"mine"])


def test_returning_gives_no_false_count(path):
    with record() as seen, sqlite3.connect(path) as db:
        assert db.execute(f"{COPY} RETURNING id").fetchall() == [(1,), (3,)]
    assert seen.outputs["dst"].rows is None


@pytest.mark.parametrize(
    ("verb", "rows", "flow"),
    [("INSERT", [[1], [1]], "> dst"), ("INSERT", [[]], ">"), ("INSERT OR ROLLBACK", [[1], [1]], ">")],
)
def test_the_rows_before_a_bad_one_count(path, verb, rows, flow):
    with record() as seen, sqlite3.connect(path) as db, pytest.raises(sqlite3.DatabaseError):
        db.executemany(f"{verb} INTO dst (id) VALUES (?)", rows)
    assert seen.flow == flow


class Singleton(type):
    pass


class OwnConnection(sqlite3.Connection, metaclass=Singleton):
    pass


class OwnCursor(sqlite3.Cursor):
    def execute(self, sql):
        return super().execute(sql.strip())


@pytest.mark.parametrize("connect", [sqlite3.Connection, OwnConnection])
@pytest.mark.parametrize("cursor_class", [sqlite3.Cursor, OwnCursor])
def test_what_is_made_by_calling_a_class_is_seen_and_keeps_its_type(path, connect, cursor_class):
    with record() as seen:
        db = connect(path)
        cursor = cursor_class(db)
        cursor.execute("INSERT INTO other VALUES (1)")
        db.rollback()
        cursor.execute(COPY)
        db.commit()
        assert (type(db), type(cursor), type(sqlite3.connect(path))) == (connect, cursor_class, sqlite3.Connection)
    assert (seen.flow, seen.outputs["dst"].rows) == ("src > dst", 2)


def test_a_new_connection_inherits_nothing_from_a_closed_one_at_its_address(path, tmp_path):
    with record() as seen:
        for number in range(20):
            db = sqlite3.Connection(path if number % 2 else tmp_path / "empty.db")
            db.execute(COPY) if number % 2 else db.commit()
            del db
            gc.collect(0)
    assert seen.flow == "src >"


def test_switching_to_autocommit_commits(path):
    with record() as seen:
        db = sqlite3.connect(path)
        db.execute(COPY)
        db.isolation_level = None
    assert (seen.flow, db.in_transaction) == ("src > dst", False)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="sqlite3 has blobs from Python 3.11")
@pytest.mark.parametrize(
    ("use", "flow"),
    [
        (lambda db: db.blobopen("files", "body", 1, readonly=True).read(), "files >"),
        (lambda db: db.blobopen("files", "body", 1).write(b"x"), "files > !['opened a SQLite blob for writing']"),
        (lambda db: db.serialize(), "> !['copied a whole SQLite database']"),
        (lambda db: db.backup(sqlite3.connect(":memory:")), "> !['copied a whole SQLite database']"),
    ],
)
def test_ways_around_sql(path, use, flow):
    sqlite3.connect(path).executescript("CREATE TABLE files (body); INSERT INTO files VALUES (zeroblob(4))")
    with record() as seen:
        use(sqlite3.connect(path))
    assert seen.flow == flow


def test_a_string_in_double_quotes_is_masked_and_a_name_is_not(tmp_path):
    db = sqlite3.connect(tmp_path / "people.db")
    db.execute("CREATE TABLE people (id, city)")
    with record() as seen:
        db.execute('SELECT "id", "Ann\'s ""SECRET""", coalesce("city", "SECRET") FROM "people" -- it\'s')
    ((sql, dialect),) = seen.observation.queries
    assert mask(sql, dialect) == """SELECT "id", '?', coalesce("city", '?') FROM "people\""""


def test_a_new_database_that_was_opened_before_the_task_is_no_file(tmp_path):
    db = sqlite3.connect(tmp_path / "new.db")
    with record() as seen:
        db.execute("CREATE TABLE visits (id)")
    assert seen.flow == "> visits"


@pytest.mark.parametrize(
    ("module", "reasons"),
    [("fts5(id)", []), ("fts5(id, content='')", []), ("fts5(id, content=src)", ["used a virtual table"])],
)
def test_a_virtual_table_is_a_gap_unless_it_keeps_its_own_rows(path, module, reasons):
    sqlite3.connect(path).execute(f"CREATE VIRTUAL TABLE words USING {module}")
    with record() as seen:
        sqlite3.connect(path).execute("SELECT id FROM words")
    assert (list(seen.inputs), seen.observation.reasons) == (["words"], reasons)


def test_a_temporary_trigger_is_followed(path):
    with record() as seen, sqlite3.connect(path) as db:
        db.execute("CREATE TEMP TRIGGER noted AFTER INSERT ON dst BEGIN INSERT INTO other VALUES (1); END")
        db.execute(COPY)
    assert seen.flow == "src > Other dst"
