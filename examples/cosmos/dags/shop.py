"""The shop's dbt project as an Airflow DAG, with one task for each seed, model and snapshot."""

from pathlib import Path

from cosmos import DbtDag, ProfileConfig, ProjectConfig
from cosmos.profiles import PostgresUserPasswordProfileMapping

warehouse = PostgresUserPasswordProfileMapping(conn_id="warehouse", profile_args={"schema": "shop"})

shop = DbtDag(
    dag_id="shop",
    project_config=ProjectConfig(Path(__file__).parents[1] / "shop"),
    profile_config=ProfileConfig(profile_name="shop", target_name="prod", profile_mapping=warehouse),
)
