"""The XCom backend's side of Airflow: the backend class, the sources of XCom rows, and the clean-up DAG."""

# Airflow imports its XCom backend while it starts. Started from one of the modules here, it would find that half made.
import airflow

if airflow.__version__.startswith("2."):
    import airflow.models.xcom
