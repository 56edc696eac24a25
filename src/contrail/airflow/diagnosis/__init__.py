"""The tests of `contrail doctor` that need Airflow."""
