"""Static rules over DAG and SQL files. Nothing here runs users' code or imports Airflow."""
