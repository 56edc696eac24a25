"""The event log and the graph derived from it, on SQLite or PostgreSQL."""

from contrail.store.store import Receipt, Store, StoreUnavailableError

__all__ = ["Receipt", "Store", "StoreUnavailableError"]
