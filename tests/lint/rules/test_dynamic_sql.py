import pytest

RULE = "dynamic-sql"


def operator(sql, more=""):
    return f"Sql(task_id='t', sql={sql}, {more})"


def in_task(*lines, call="t(pick())"):
    body = "".join(f"    {line}\n" for line in lines)
    return f"@task\ndef pick(): ...\n@task\ndef t(name, **context):\n{body}{call}"


@pytest.mark.parametrize(
    ("code", "says"),
    [
        (operator("\"SELECT a FROM {{ dag_run.conf['t'] }}\""), "dag_run.conf['t']"),
        (operator("'INSERT INTO sales_{{ ds_nodash }} SELECT a FROM b'"), "ds_nodash"),
        (operator("'SELECT a FROM {{ params.table }}'"), "params.table"),
        ("with DAG('d', params={'t': 'a'}):\n    " + operator("'SELECT a FROM {{ params.t }}'"), "params.t"),
        (operator("f'TRUNCATE {Variable.get(\"t\")}'"), 'Variable.get("t")'),
        (operator("'{{ ti.xcom_pull(\"build\") }}'"), "All of this SQL"),
        (operator("build.output"), "All of this SQL"),
        (in_task("PostgresHook().run(f'DELETE FROM {name}')"), "pick()"),
        (in_task("PostgresHook().run('DELETE FROM raw.%s' % name)"), "pick()"),
        (in_task("sql = 'DELETE FROM ' + context['params']['t']", "cursor.execute(sql)"), "context['params']['t']"),
        (in_task("frame = pd.read_sql('SELECT a FROM {t}'.format(t=lookup()), engine)"), "lookup()"),
        (in_task("for table in list_tables():", "    cursor.execute(f'TRUNCATE {table}')"), "table"),
        (in_task("PostgresHook().run(context['ti'].xcom_pull('q'))"), "All of this SQL"),
        (in_task("cursor.execute(f'TRUNCATE {name}')", call="t('a_{{ ds }}')"), "name"),
        (operator("\"DO $$ BEGIN EXECUTE 'TRUNCATE ' || chosen; END $$\""), "known only at run time"),
        (operator('"DECLARE @q nvarchar(99) = (SELECT q FROM jobs); EXEC(@q)"', "conn_id='mssql'"), "run time"),
        (operator("'CREATE TABLE s_{{ ds_nodash }} AS SELECT a FROM b'"), "ds_nodash"),
        (operator("'ALTER TABLE s_{{ ds_nodash }} RENAME TO s'"), "ds_nodash"),
        (operator("'SELECT * FROM s_{{ ds_nodash }}'"), "ds_nodash"),
        (operator("\"SELECT a FROM {{ dag_run.conf['tenant'] }}.sales\""), "tenant"),
        ("def load(hook, ti):\n    hook.run(f'INSERT INTO {ti.xcom_pull()} SELECT a FROM b')", "xcom_pull"),
    ],
)
def test_it_fires(findings, code, says):
    (finding,) = findings(code, RULE)
    assert says in finding.loss


@pytest.mark.parametrize(
    "code",
    [
        operator("\"SELECT a FROM t WHERE day = '{{ ds }}' LIMIT {{ params.n }}\""),
        operator("'SELECT a FROM {{ params.table }}'", "params={'table': 'raw.orders'}"),
        "TABLE = 'raw.orders'\n" + operator("f'SELECT a FROM {TABLE}'"),
        "from elsewhere import TABLE\n" + operator("f'SELECT a FROM {TABLE}'"),
        "SCHEMA = os.environ['SCHEMA']\n" + in_task("cursor.execute(f'TRUNCATE {SCHEMA}.orders')"),
        "for t in load_config():\n    " + operator("f'TRUNCATE {t}'"),
        "def make(table):\n    return " + operator("f'TRUNCATE {table}'"),
        "def name(t):\n    return f'{prefix()}.{t}'\n" + operator("f'TRUNCATE {name(\"a\")}'"),
        "with DAG('d', user_defined_macros={'T': TABLE}):\n    " + operator("'TRUNCATE {{ T }}'"),
        operator("\"{% for t in ['a', 'b'] %}TRUNCATE {{ t }};{% endfor %}\""),
        operator("'EXECUTE IMMEDIATE \"TRUNCATE TABLE d.orders\"'"),
        operator("'CREATE TEMP TABLE s_{{ ds_nodash }} AS SELECT a FROM b'"),
        in_task("cursor.execute(f\"DELETE FROM t WHERE id = {name} AND b = '{name}'\")"),
        in_task("cursor.execute('DELETE FROM t WHERE id = %s', [name])"),
        in_task("cursor.execute(f'TRUNCATE {name}')", call="t('orders')\nt.expand(name=['a', 'b'])"),
        in_task("for table in ('a', 'b'):", "    cursor.execute(f'TRUNCATE {table}')"),
        in_task("import sqlalchemy", "sqlalchemy.create_engine(URL).connect().execute(table.select())"),
        in_task("log.info(f'select a from {name}')", "subprocess.run(f'truncate -s 0 {name}')"),
        "def f(t):\n    hook.run(f'TRUNCATE {t}')\n"
        "PythonOperator(task_id='t', python_callable=f, op_kwargs={'t': 'a'})",
        operator("\"DO $$ BEGIN EXECUTE 'TRUNCATE orders'; END $$\""),
        operator("'DROP TABLE IF EXISTS s_{{ ds_nodash }}; CREATE TABLE s_{{ ds_nodash }} (a int)'"),
        operator("'GRANT SELECT ON s_{{ ds_nodash }} TO bi; ANALYZE s_{{ ds_nodash }}'"),
        operator("'ALTER TABLE s_{{ ds_nodash }} ADD b int; CREATE INDEX ON s_{{ ds_nodash }} (b)'"),
        in_task("PostgresHook().get_first(f'SELECT count(*) FROM {name} WHERE a > 0')"),
        operator("\"DO $$ BEGIN EXECUTE format('GRANT SELECT ON %I TO bi', chosen); END $$\""),
        operator("'INSERT INTO {{ var.value.schema }}.sales SELECT a FROM b'"),
        "class Loader:\n    def load(self, hook):\n        hook.run(f'INSERT INTO {self.name()} SELECT a FROM b')",
    ],
)
def test_near_misses(findings, code):
    assert findings(code, RULE) == []


def test_a_dbt_model_names_its_tables(findings):
    model = (
        "{{ config(materialized='table') }}\nSELECT a FROM {{ ref('b') }} UNION SELECT a FROM {{ source('r', 'c') }}"
    )
    assert findings({"model.sql": model}) == []


DATED = "INSERT INTO t SELECT a FROM s_{{ ds_nodash }}"
IN_A_FUNCTION = "def f(hook, ti):\n    hook.run(f'INSERT INTO t SELECT a FROM {ti.xcom_pull()}')"


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"q.sql": DATED}, 1),
        ({"q.sql": "INSERT INTO t SELECT a FROM {{ table }}"}, 0),
        ({"dbt/dbt_project.yml": "name: p", "dbt/models/q.sql": DATED}, 0),
        ({"dbt_project.yml": "name: p", "q.sql": DATED, "dag.py": operator("'q.sql'")}, 1),
        ({"load.py": IN_A_FUNCTION}, 1),
        ({"test_load.py": IN_A_FUNCTION}, 0),
        ({"tests/dag.py": operator(repr(DATED))}, 0),
        ({"test_dag.py": operator(repr(DATED))}, 1),
    ],
)
def test_it_is_quiet_on_dbt_on_tests_and_on_templates_of_other_programs(findings, files, count):
    assert len(findings(files, RULE)) == count
