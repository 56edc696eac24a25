"""The namespace of Airflow's jobs, for a command that may run where there is no Airflow."""

import os


def job_namespace() -> str:
    try:
        from contrail.airflow.compat import provider
    except ImportError:
        return os.environ.get("AIRFLOW__OPENLINEAGE__NAMESPACE") or os.environ.get("OPENLINEAGE_NAMESPACE") or "default"
    return provider.job_namespace()
