"""Airflow's simple auth manager ignores DAG ids. With this one, the user `narrow` sees one DAG alone."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class NarrowAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **request):
        if user.get_name() == "narrow" and details and details.id not in (None, "~", "contrail_xcom_cleanup"):
            return False
        return super().is_authorized_dag(user=user, details=details, **request)
