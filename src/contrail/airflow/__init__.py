"""Everything that touches Airflow: the plugin, its listener and the XCom backend class."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    # Lazy, so that loading the plugin does not load the XCom codecs.
    if name == "XComBackend":
        return importlib.import_module("contrail.airflow.xcom.backend").XComBackend
    if name == "spark_conf":
        return importlib.import_module("contrail.airflow.programs.spark").spark_conf
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
