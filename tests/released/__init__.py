"""What a release stored and answered, frozen in `0001/`. Every later release must open it whole.

Never change or remake the files of a release. `make.py` shows how they were made, and makes the next release's.
"""

import gzip
import json
from pathlib import Path

FROZEN = Path(__file__).with_name("0001")
NOW = "2026-05-25T12:00:00+00:00"
"""What the clock showed while the stores were made and asked."""
OWN_API = "/api/contrail/v1"


def frozen(name):
    return json.loads(gzip.decompress((FROZEN / f"{name}.json.gz").read_bytes()))


def airflow_events():
    """Those of the frozen events that a real Airflow sent, with all its provider's facets."""
    return [event for event in frozen("events")["stored"] if "apache/airflow" in event["producer"]]


def varied_events():
    """Airflow's own, and the shop's last, which have column lineage, symlinks, partitions and mapped tasks."""
    return frozen("events")["stored"][-36:]
