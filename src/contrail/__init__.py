"""Column-level data lineage and exact XComs for Apache Airflow."""

from contrail.capture.stated import track
from contrail.model.table import Table

__all__ = ["AmbiguousNameError", "Client", "ContrailError", "NotFoundError", "StoreUnavailableError", "Table", "track"]

# Every task imports this package, so these are loaded only when they are used.
_HOMES = {
    "AmbiguousNameError": "contrail.store.read.find",
    "Client": "contrail.client.public",
    "ContrailError": "contrail.support.errors",
    "NotFoundError": "contrail.store.read.find",
    "StoreUnavailableError": "contrail.store",
}

TYPE_CHECKING = False  # Type checkers take it as true, and it spares the import of `typing`.
if TYPE_CHECKING:
    from contrail.client.public import Client
    from contrail.store import StoreUnavailableError
    from contrail.store.read.find import AmbiguousNameError, NotFoundError
    from contrail.support.errors import ContrailError
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module(_HOMES[name]), name)
