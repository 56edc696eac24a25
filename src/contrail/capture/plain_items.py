"""Turn a dataset that was stated in a child process into what a report can carry to its parent."""

import os
from typing import Any

from contrail.model.table import Table


def as_plain_data(item: Any) -> object:
    """A `Table`, a location as text, or an OpenLineage dataset as a dict."""
    if callable(getattr(item, "dataset", None)):  # what an Airflow hook reported
        item = item.dataset()
    if isinstance(item, Table | None):
        return item
    if isinstance(item, str | os.PathLike):
        location = str(item)
        # The parent may work in another folder.
        return location if "://" in location else os.path.abspath(os.path.expanduser(location))
    if isinstance(uri := getattr(item, "uri", None), str):  # an Asset, which may be only a name
        return uri if "://" in uri or uri.startswith("/") else None
    if hasattr(item, "namespace"):
        from openlineage.client.serde import Serde

        return Serde.to_dict(item)
    return item
