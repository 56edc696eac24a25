import pytest

DEFINITION = "CREATE PROCEDURE mart.refresh() LANGUAGE sql AS $$ INSERT INTO a SELECT x FROM b $$"


def operator(sql, more=""):
    return f"Sql(task_id='t', sql={sql!r}, {more})\n"


def task(*lines):
    return "@task\ndef t():\n" + "".join(f"    {line}\n" for line in lines)


def chain(length, link=lambda number: f"c{number - 1}"):
    links = (f"c{number} AS (SELECT x FROM {link(number) if number else 't'})" for number in range(length))
    return operator(f"WITH {', '.join(links)} SELECT x FROM c{length - 1}")


FIRING = {
    "stored-procedure": [
        operator("CALL mart.refresh('{{ ds }}')"),
        operator("EXEC dbo.refresh @day = 1"),
        operator("BEGIN rebuild(1); END;", "conn_id='oracle_default'"),
        task("cursor.callproc('refresh', [1])"),
        {"script.sql": "TRUNCATE a;\ncall refresh();"},
    ],
    "sql-in-python": [
        task("return PostgresHook().run('DELETE FROM a')"),
        task("db = PostgresHook().get_conn()", "try:", "    db.execute('DELETE FROM a')", "finally:", "    db.close()"),
        task("'''Load.'''", "hook = PostgresHook('shop')", "hook.run('DELETE FROM a')", "log.info('done')"),
        task("import psycopg", "with psycopg.connect(URL) as db, db.cursor() as c:", "    c.execute('DELETE FROM a')"),
        "def f():\n    PostgresHook().run(['TRUNCATE a'])\nPythonOperator(task_id='t', python_callable=f)",
    ],
    "star-join": [
        operator("SELECT * FROM a JOIN b USING (id)"),
        operator("select distinct * from a, b where a.id = b.id"),
        operator("SELECT a.*, b.* FROM a LEFT JOIN b ON a.id = b.id"),
        operator("WITH c AS (SELECT 1, * FROM (SELECT x FROM a) s JOIN (SELECT x FROM b) u USING (x)) SELECT x FROM c"),
        operator("SELECT * EXCEPT (id) FROM a JOIN b USING (id)", "conn_id='bigquery'"),
        operator("DO $$ BEGIN INSERT INTO c SELECT * FROM a JOIN b USING (id); END $$"),
        task("frame = pd.read_sql('SELECT * FROM a JOIN b USING (id)', engine)"),
    ],
    "deep-cte": [chain(5), chain(9)],
    "unreadable-sql": [{"script.sql": "SELECT 1;\nSELEC x FRM t;"}, {"script.sql": "SELECT 'never closed"}],
}
NEAR_MISSES = {
    "stored-procedure": [
        operator(f"{DEFINITION}; CALL mart.refresh()"),
        operator(DEFINITION) + operator("CALL mart.refresh()"),
        operator("CALL refresh()", "outlets=[OUT]"),
        operator("SELECT call, 'CALL x()' FROM calls -- CALL y()"),
        operator("PREPARE p AS SELECT 1; EXECUTE p"),
    ],
    "sql-in-python": [
        task("rows = PostgresHook().get_records('SELECT a FROM b')", "return len(rows)"),
        task("PostgresHook().run('DELETE FROM a')", "requests.post(URL)"),
        task("try:", "    PostgresHook().run('DELETE FROM a')", "except OSError:", "    pass"),
        task("if weekend():", "    PostgresHook().run('DELETE FROM a')"),
        task("PostgresHook('a').run('DELETE FROM a')", "PostgresHook('b').run('DELETE FROM a')"),
        task("import duckdb", "duckdb.connect('a').execute('CREATE TABLE a AS SELECT x FROM frame')"),
        "def helper():\n    PostgresHook().run('DELETE FROM a')",
    ],
    "star-join": [
        operator("SELECT * FROM a WHERE id IN (SELECT id FROM b JOIN c USING (id)) ORDER BY x, y"),
        operator("SELECT count(*), a.x * b.y FROM a JOIN b USING (id)"),
        operator("SELECT a.*, b.x FROM a JOIN b USING (id)"),
        operator("SELECT * FROM (SELECT a.x FROM a JOIN b USING (id)) s"),
        operator("SELECT x FROM a WHERE EXISTS (SELECT * FROM b JOIN c USING (id))"),
        operator("SELECT * FROM a UNION ALL SELECT b.x FROM b JOIN c USING (id)"),
        operator("SELECT * FROM a CROSS JOIN UNNEST(a.items), LATERAL (SELECT 1) s"),
        operator("SELECT * FROM a LEFT SEMI JOIN b ON a.id = b.id"),
        operator("SELECT 'SELECT * FROM a JOIN b' /* SELECT * FROM a JOIN b */"),
    ],
    "deep-cte": [chain(4), chain(8, link=lambda number: "t")],
    "unreadable-sql": [
        {"script.sql": "SELECT TOP 1 [a b] FROM t WITH (NOLOCK)\nGO\n"},
        {"script.sql": "{{ params.prelude }} SELECT x FROM t"},
        {"script.sql": "-- nothing yet\n"},
    ],
}


def cases(table):
    return [(rule, files) for rule, examples in table.items() for files in examples]


@pytest.mark.parametrize(("rule", "files"), cases(FIRING))
def test_it_fires_once(findings, rule, files):
    assert len(findings(files, rule)) == 1


@pytest.mark.parametrize(("rule", "files"), cases(NEAR_MISSES))
def test_near_misses(findings, rule, files):
    assert findings(files, rule) == []
