import pytest

RULE = "tangled-task"
FIRST, SECOND = "SELECT a.x FROM a JOIN b USING (id)", "SELECT c.x FROM c JOIN d USING (id)"
FRAMES = (
    "@task\ndef t():\n" + "".join(f"    pd.read_csv('{name}.csv')\n" for name in "abcd") + "    f.to_parquet('x')\n"
)


def operator(*statements):
    return f"Sql(task_id='t', sql={list(statements)!r})\n"


@pytest.mark.parametrize(
    "files",
    [
        operator(f"INSERT INTO x {FIRST}", f"INSERT INTO y {SECOND}"),
        {"script.sql": f"CREATE TABLE x AS {FIRST};\nCREATE TABLE y AS {SECOND};"},
        f"def more(c):\n    c.execute('INSERT INTO y {SECOND}')\n"
        f"@task\ndef t():\n    c.execute('INSERT INTO x {FIRST}')\n    more(c)",
        "BashOperator(task_id='t', bash_command='etl', inlets=[A, B, C, D], outlets=[X, Y])",
        FRAMES + "    f.to_sql('y', engine)",
    ],
)
def test_it_fires(findings, files):
    (finding,) = findings(files, RULE)
    assert "reads 4 sources and writes 2 targets" in finding.loss
    assert findings(files, RULE, many_sources=5) == []


@pytest.mark.parametrize(
    "code",
    [
        operator(f"INSERT INTO x {FIRST} UNION {SECOND}"),
        operator(f"INSERT INTO x {FIRST}", f"INSERT INTO y {FIRST}", f"INSERT INTO z {FIRST}"),
        operator(f"INSERT INTO x {FIRST}") + operator(f"INSERT INTO y {SECOND}"),
        operator(f"CREATE TEMP TABLE s AS {FIRST}", f"INSERT INTO y {SECOND} JOIN s USING (id)"),
        operator(f"CREATE TABLE s AS {FIRST}", f"INSERT INTO y {SECOND} JOIN s USING (id)", "DROP TABLE s"),
        operator("TRUNCATE old", "CREATE TABLE log (id int)", f"INSERT INTO x {FIRST} UNION {SECOND}"),
        "@task\ndef t(n):\n    c.execute(f'INSERT INTO x_{n} SELECT 1 FROM a_{n}, b_{n}')\nt.expand(n=[1, 2, 3])",
        FRAMES,
    ],
)
def test_near_misses(findings, code):
    assert findings(code, RULE) == []
