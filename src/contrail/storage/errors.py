"""What can go wrong with object storage."""

from contrail.support.errors import ContrailError


class StorageError(ContrailError):
    """The storage cannot be opened, or refused a request."""


class NoSuchObject(StorageError):
    """There is no object of that name."""


class StoreUnavailable(StorageError):
    """The storage did not answer for as long as we wait."""


class BrokenUpload(StorageError):
    """An outage ended an upload in its middle. The store answers again, so it can be made anew."""
