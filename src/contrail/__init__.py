"""Column-level data lineage and exact XComs for Apache Airflow."""

from contrail.capture.stated import track
from contrail.model.table import Table

__all__ = ["Table", "track"]
