"""Every private name of Airflow and of its providers that Contrail relies on."""
