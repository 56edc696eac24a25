import os
import pkgutil
import tempfile

from hypothesis import HealthCheck, settings

from tests.support import fixtures

pytest_plugins = [f"{fixtures.__name__}.{module.name}" for module in pkgutil.iter_modules(fixtures.__path__)]

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--platform", action="store_true", help="also run Spark, dbt, Celery and every Airflow version")


def pytest_ignore_collect(collection_path, config):
    if collection_path.name == "platform" and not config.getoption("platform"):
        return True
    return None


def pytest_configure(config):
    """Keep every test away from the developer's own Airflow, store and cloud accounts."""
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "OPENLINEAGE", "CONTRAIL_", "AWS_"))]:
        del os.environ[name]
    home = tempfile.TemporaryDirectory(prefix="airflow-home-")
    config.add_cleanup(home.cleanup)
    os.environ.update(AIRFLOW_HOME=home.name, AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")
    # Without cached bytecode, each of the many child processes starts several times slower.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
