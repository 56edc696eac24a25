"""Apache Superset, through its REST API."""
