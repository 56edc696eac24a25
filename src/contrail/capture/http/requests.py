"""Report a finished HTTP request as a read or a write of its endpoint."""

from contrail.capture import locations, reports
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId


def report_request(recording: Recording, method: str, url: str, *, sent_data: bool, status: int) -> FileId | None:
    """Returns the endpoint, for further reports such as `Copied`. None where the request moved no data.

    `url` may hold a user, a query and ids, none of which is sent. A program that only tells of success has status 200.
    """
    endpoint = locations.locate(url)
    if endpoint is None or not 200 <= status < 300 or method.upper() in ("HEAD", "OPTIONS"):
        return None
    recording.add(reports.Wrote(endpoint) if sent_data else reports.Read(endpoint))
    return endpoint
