"""A bucket's own rule for expiring XCom objects, in the form that its cloud's command line takes."""

from typing import Any

from contrail.storage.paths import BasePath
from contrail.xcom.errors import XComError
from contrail.xcom.locations import escape


def lifecycle_rule(base: BasePath, days: int, dag_ids: list[str]) -> dict[str, Any]:
    prefixes = [f"{base.prefix}{escape(dag_id)}/" for dag_id in dag_ids] or [base.prefix]
    if base.scheme not in ("s3", "gs", "abfs"):
        raise XComError(f"{base} has no lifecycle rules. Set [contrail] xcom_expiry, and run `contrail xcom gc`")
    if prefixes == [""]:
        raise XComError(f"{base} is a whole bucket, so the rule would expire everything in it. Name DAGs with --dag")
    if base.scheme == "s3":
        return {"Rules": [_s3_rule(prefix, days) for prefix in prefixes]}
    if base.scheme == "gs":
        return {"rule": [{"action": {"type": "Delete"}, "condition": {"age": days, "matchesPrefix": prefixes}}]}
    return {"rules": [_azure_rule(f"{base.bucket}/{prefix}", days, number) for number, prefix in enumerate(prefixes)]}


def _s3_rule(prefix: str, days: int) -> dict[str, Any]:
    return {
        "ID": f"contrail-xcom-{prefix}"[:255],
        "Status": "Enabled",
        "Filter": {"Prefix": prefix},
        "Expiration": {"Days": days},
        "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1},
    }


def _azure_rule(prefix: str, days: int, number: int) -> dict[str, Any]:
    return {
        "name": f"contrailXcom{number}",
        "enabled": True,
        "type": "Lifecycle",
        "definition": {
            "filters": {"blobTypes": ["blockBlob"], "prefixMatch": [prefix]},
            "actions": {"baseBlob": {"delete": {"daysAfterModificationGreaterThan": days}}},
        },
    }
