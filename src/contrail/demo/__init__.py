"""A small shop and its two DAGs, run on real Airflow."""
