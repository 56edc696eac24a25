"""Column-level data lineage and exact XComs for Apache Airflow."""

from contrail.capture.stated import Table, track

__all__ = ["Table", "track"]
