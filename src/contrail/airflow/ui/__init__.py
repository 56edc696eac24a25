"""The Lineage page inside Airflow."""
