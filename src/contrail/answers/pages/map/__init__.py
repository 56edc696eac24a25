"""The map: how DAGs, systems and dashboards feed each other."""
