"""The XCom backend's side of Airflow: the backend class, the sources of XCom rows, and the clean-up DAG."""
