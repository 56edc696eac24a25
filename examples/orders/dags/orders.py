"""Each night, take the day's orders to Snowflake, rebuild the revenue marts, and tell the CRM who spent most."""

from datetime import datetime, timedelta

from airflow.providers.amazon.aws.transfers.http_to_s3 import HttpToS3Operator
from airflow.providers.amazon.aws.transfers.sql_to_s3 import SqlToS3Operator
from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator
from airflow.providers.docker.operators.docker import DockerOperator
from airflow.providers.http.hooks.http import HttpHook
from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook
from airflow.providers.snowflake.transfers.copy_into_snowflake import CopyFromExternalStageToSnowflakeOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

BUCKET = "acme-lake"
RAW_ORDERS = "raw/orders/dt={{ ds }}/orders.json"
RAW_PRODUCTS = "raw/products/dt={{ ds }}/products.csv.gz"
RAW_CUSTOMERS = "raw/customers/dt={{ ds }}/customers.parquet"
CLEAN_ORDERS = "clean/orders/dt={{ ds }}/orders.parquet"

AWS_LOGIN = {
    "AWS_ACCESS_KEY_ID": "{{ conn.aws_default.login }}",
    "AWS_SECRET_ACCESS_KEY": "{{ conn.aws_default.password }}",
    "AWS_ENDPOINT_URL": "{{ conn.aws_default.extra_dejson.get('endpoint_url', '') }}",
}
SHOP_LOGIN = {
    "PGHOST": "{{ conn.shop.host }}",
    "PGPORT": "{{ conn.shop.port }}",
    "PGDATABASE": "{{ conn.shop.schema }}",
    "PGUSER": "{{ conn.shop.login }}",
    "PGPASSWORD": "{{ conn.shop.password }}",
}


def load(table, key):
    return CopyFromExternalStageToSnowflakeOperator(
        task_id=f"load_{table}",
        snowflake_conn_id="snowflake",
        stage="raw.lake",
        files=[key],
        schema="raw",
        table=table,
        file_format="(TYPE = PARQUET)",
        copy_options="MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE",
    )


def run_sql(name):
    return SQLExecuteQueryOperator(task_id=name, conn_id="snowflake", sql=f"sql/{name}.sql", do_xcom_push=False)


@task
def update_crm():
    rows = SnowflakeHook("snowflake").get_records("SELECT email, spent FROM mart.top_customers")
    contacts = [{"email": email, "lifetime_value": float(spent)} for email, spent in rows]
    HttpHook("POST", http_conn_id="crm").run("/v2/contacts", json={"contacts": contacts})


with DAG(
    "orders",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    max_active_runs=1,
    default_args={"owner": "analytics", "execution_timeout": timedelta(minutes=30)},
    doc_md=__doc__,
):
    extract_orders = HttpToS3Operator(
        task_id="extract_orders",
        http_conn_id="storefront",
        endpoint="/v1/orders?updated_on={{ macros.ds_add(ds, -1) }}",
        s3_bucket=BUCKET,
        s3_key=RAW_ORDERS,
        replace=True,
    )
    extract_products = BashOperator(
        task_id="extract_products",
        bash_command="scripts/extract_products.sh",
        env={"TARGET": f"s3://{BUCKET}/{RAW_PRODUCTS}", **SHOP_LOGIN, **AWS_LOGIN},
        append_env=True,
    )
    extract_customers = SqlToS3Operator(
        task_id="extract_customers",
        sql_conn_id="shop",
        query="SELECT customer_id, email, country, updated_at FROM customers",
        s3_bucket=BUCKET,
        s3_key=RAW_CUSTOMERS,
        file_format="parquet",
        replace=True,
    )
    clean_orders = DockerOperator(
        task_id="clean_orders",
        image="{{ var.value.orders_image }}",
        command=["--bucket", BUCKET, "--orders", RAW_ORDERS, "--products", RAW_PRODUCTS, "--output", CLEAN_ORDERS],
        environment=AWS_LOGIN,
        network_mode="host",
        mount_tmp_dir=False,
        auto_remove="success",
        do_xcom_push=False,
    )
    check_orders = SQLColumnCheckOperator(
        task_id="check_orders",
        conn_id="snowflake",
        table="core.orders",
        column_mapping={"order_id": {"unique_check": {"equal_to": 0}}, "amount": {"min": {"geq_to": 0}}},
    )
    top_customers = run_sql("build_top_customers")

    [extract_orders, extract_products] >> clean_orders
    clean_orders >> load("orders", CLEAN_ORDERS) >> run_sql("merge_orders") >> check_orders
    check_orders >> [run_sql("build_daily_revenue"), top_customers]
    extract_customers >> load("customers", RAW_CUSTOMERS) >> top_customers >> update_crm()
