"""The facets that Contrail adds to OpenLineage: capture writes them, and the store reads them."""

from typing import Any, Final, Literal

Json = dict[str, Any]
Evidence = Literal["observed", "declared", "inferred"]
Coverage = Literal["full", "partial", "none"]

PRODUCER: Final = "urn:contrail:producer:1"

OBSERVATION: Final = "contrail_observation"
"""Run facet: `coverage`, the `reasons` why it is not full, and the `gaps` that give each reason its scope."""

ACCESS: Final = "contrail_access"
"""Input or output facet: `evidence`; the `partitions` touched below this name; `root`, true where the code named it."""

CODE: Final = "contrail_code"
"""Job facet: the `hash` of the task's code, with its `file` and `line` where it is Python.

Its `parts` are hashes of the further files that the run used as code, and of the task's inlets and outlets.
"""
DECLARED_PART: Final = "declared"

DEFINITIONS: Final = "contrail_definitions"
"""Run facet: the `definitions` of the views, generated columns and partitions that the run met."""

SEEN_BY: Final = "contrail_seen_by"
"""Job facet of a definition: the `runId` of the run whose event lists it."""

SCAN: Final = "contrail_scan"
"""Job or dataset facet of an event that a scan stands for: its `origin`, and what that says of the job or dataset."""

CONSUMER: Final = "contrail_consumer"
"""Job facet of a dashboard or another reader that sends no lineage: its `type`, its `url` and what it `reads`."""
CONSUMER_INTEGRATION: Final = "CONTRAIL"
"""In the `jobType` facet, this tells such a reader from all other jobs."""

HISTORY_INTEGRATION: Final = "QUERY_HISTORY"
"""The same for a database's user who writes tables, as its query history shows."""

DAG: Final = "contrail_dag"
"""Job facet of a DAG, from the scheduler: whether it is `paused`, and the time `at` which that was seen."""

XCOM: Final = "contrail_xcom"
"""Output facet of an XCom: its `location` and its `size` in bytes."""

ORIGINS: Final = "contrail_origins"
"""A key in the `columnLineage` facet: the columns of `unknown` origin, and those that are filled with a `constant`."""

POSITIONS: Final = "contrail_positions"
"""A key in the `columnLineage` facet: the select lists that only a schema can match to columns. See `slots.py`."""

INFERRED: Final = "inferred: matched by name"
"""The `description` of a column transformation that was inferred."""

OTHER_COLUMNS: Final = "(maybe others)"
"""Among the columns that a consumer uses, it says that these may not be all."""
ONLY_ROWS: Final = "(no column)"
"""In place of a consumer's columns, it says that it uses none, as a count of rows does."""
WITHHELD: Final = "***"
"""The one column that stands in a schema for all whose labels may be data."""


def facet(name: str, **fields: Any) -> Json:
    """One of Contrail's own facets. The number that ends its schema URL is the version of its format."""
    return {"_producer": PRODUCER, "_schemaURL": f"urn:contrail:facet:{name}:1", **fields}
