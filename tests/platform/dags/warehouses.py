import json
import os

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator
from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook
from airflow.sdk import DAG, task

SNOWFLAKE_FILL = "INSERT INTO mailing SELECT * FROM users WHERE email <> 'SECRET_LITERAL'"
BIGQUERY_FILL = "INSERT INTO mart.mailing SELECT * FROM raw.users WHERE email != 'SECRET_LITERAL'"


def query(sql, **options):
    return {"query": {"query": sql, "useLegacySql": False, **options}}


with DAG("warehouses"):
    SQLExecuteQueryOperator(task_id="snowflake_operator", conn_id="snowflake_default", sql=SNOWFLAKE_FILL)

    @task
    def snowflake_hook():
        SnowflakeHook().run(["SELECT count(*) FROM users", "BEGIN", SNOWFLAKE_FILL, "COMMIT"], autocommit=True)

    @task
    def snowflake_sqlalchemy():
        import sqlalchemy

        options = json.loads(os.environ["SNOWFLAKE_OPTIONS"])
        with sqlalchemy.create_engine("snowflake://acme-dev", connect_args=options).begin() as connection:
            connection.execute(sqlalchemy.text(SNOWFLAKE_FILL))

    @task
    def snowpark():
        from snowflake.snowpark import Session

        with Session.builder.configs(json.loads(os.environ["SNOWFLAKE_OPTIONS"])).create() as session:
            session.sql(SNOWFLAKE_FILL).collect()

    BigQueryInsertJobOperator(task_id="bigquery_operator", configuration=query(BIGQUERY_FILL), location="US")
    BigQueryInsertJobOperator(task_id="bigquery_select", configuration=query("SELECT * FROM raw.users"), location="US")

    @task
    def bigquery_hook():
        destination = {"projectId": "shop", "datasetId": "mart", "tableId": "mailing"}
        sql = "SELECT id, email AS contact FROM raw.users"
        BigQueryHook().insert_job(configuration=query(sql, destinationTable=destination), location="US")

    snowflake_hook(), snowflake_sqlalchemy(), snowpark(), bigquery_hook()
