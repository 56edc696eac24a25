"""The demo's own Airflow home, which has nothing to do with the user's."""

import configparser
import importlib.util
import os
import shutil
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from contrail.demo.shop import create_shop
from contrail.support.errors import ContrailError

_MARKER = ".contrail-demo"
_CONTENTS = ("airflow.cfg", "airflow.db", "airflow.db-shm", "airflow.db-wal", "airflow.log", "catalog.yaml")
_FOLDERS = ("contrail", "dags", "logs", "plugins", "shop", "xcom")
_NEEDED = ("airflow.sdk", "airflow.providers.openlineage", "duckdb", "pandas", "polars", "pyarrow")


def require_libraries() -> None:
    # Looked for as files: importing Airflow would create the user's own home.
    airflow = importlib.util.find_spec("airflow")
    roots = [Path(root).parent for root in (airflow and airflow.submodule_search_locations) or ()]
    missing = [
        name
        for name in _NEEDED
        if not (
            any(root.joinpath(*name.split(".")).exists() for root in roots)
            if "." in name
            else importlib.util.find_spec(name)
        )
    ]
    if missing:
        raise ContrailError(f"the demo needs {', '.join(missing)}: install Contrail with its `demo` or `all` extra")


def create_home(home: Path, days: Sequence[date]) -> None:
    """Fill a folder with the shop, its DAGs and Airflow's settings, in place of an earlier demo's."""
    taken = [home / name for name in (*_CONTENTS, *_FOLDERS) if (home / name).exists()]
    if taken and not (home / _MARKER).exists():
        raise ContrailError(f"{taken[0]} is not the demo's, and would be overwritten: choose another --home")
    try:
        home.mkdir(parents=True, exist_ok=True)
        (home / _MARKER).touch()
    except OSError as error:
        raise ContrailError(f"the demo cannot use {home}: {error.strerror}") from None
    for path in taken:
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    create_shop(home / "shop", days)
    shutil.copytree(Path(__file__).with_name("dags"), home / "dags", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(Path(__file__).with_name("catalog.yaml"), home)
    config = configparser.ConfigParser()
    config["core"] = {"load_examples": "false", "xcom_backend": "contrail.airflow.XComBackend"}
    config["common.io"] = {"xcom_objectstorage_path": f"file://{home / 'xcom'}".replace("%", "%%")}
    config["openlineage"] = {"namespace": "shop"}
    with (home / "airflow.cfg").open("w", encoding="utf-8") as file:
        config.write(file)


def environment_of(home: Path) -> dict[str, str]:
    foreign = ("AIRFLOW", "_AIRFLOW", "OPENLINEAGE", "CONTRAIL_")
    own = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return own | {"AIRFLOW_HOME": str(home)}
