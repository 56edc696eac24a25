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
    ],
)
def test_near_misses(findings, code):
    assert findings(code, RULE) == []


def test_a_dbt_model_names_its_tables(findings):
    model = (
        "{{ config(materialized='table') }}\nSELECT a FROM {{ ref('b') }} UNION SELECT a FROM {{ source('r', 'c') }}"
    )
    assert findings({"model.sql": model}) == []
