"""A bucket's own rule for expiring XCom objects, in the form that its cloud's command line takes."""

import hashlib
from typing import Any

from contrail.storage.paths import BasePath
from contrail.xcom.errors import XComError
from contrail.xcom.locations import escape

# In a versioned bucket, an object that expires or is deleted stays as an old version until a rule removes that too.
_OLD_VERSION_DAYS = 1


def lifecycle_rule(base: BasePath, days: int, dag_ids: list[str]) -> dict[str, Any]:
    prefixes = [f"{base.prefix}{escape(dag_id)}/" for dag_id in dag_ids] or [base.prefix]
    if base.scheme not in ("s3", "gs", "abfs"):
        raise XComError(f"{base} has no lifecycle rules. Set [contrail] xcom_expiry, and run `contrail xcom gc`")
    if prefixes == [""]:
        raise XComError(f"{base} is a whole bucket, so the rule would expire everything in it. Name DAGs with --dag")
    if base.scheme == "s3":
        return {"Rules": [rule for prefix in prefixes for rule in _s3_rules(prefix, days)]}
    if base.scheme == "gs":
        conditions = [{"age": days}, {"daysSinceNoncurrentTime": _OLD_VERSION_DAYS}]
        action = {"type": "Delete"}
        return {"rule": [{"action": action, "condition": {**each, "matchesPrefix": prefixes}} for each in conditions]}
    return {"rules": [_azure_rule(f"{base.bucket}/{prefix}", days, number) for number, prefix in enumerate(prefixes)]}


def _s3_rules(prefix: str, days: int) -> list[dict[str, Any]]:
    """Two, because S3 takes an age or the removal of delete markers in one rule, and not both."""
    scope = {"Status": "Enabled", "Filter": {"Prefix": prefix}}
    objects = {
        "Expiration": {"Days": days},
        "NoncurrentVersionExpiration": {"NoncurrentDays": _OLD_VERSION_DAYS},
        "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1},
    }
    markers = {"Expiration": {"ExpiredObjectDeleteMarker": True}}
    return [
        {"ID": _rule_id(f"contrail-xcom-{prefix}"), **scope, **objects},
        {"ID": _rule_id(f"contrail-markers-{prefix}"), **scope, **markers},
    ]


def _rule_id(text: str) -> str:
    """Ids must differ, and can have 255 characters."""
    if len(text) <= 255:
        return text
    return text[:239] + hashlib.sha256(text.encode()).hexdigest()[:16]


def _azure_rule(prefix: str, days: int, number: int) -> dict[str, Any]:
    return {
        "name": f"contrailXcom{number}",
        "enabled": True,
        "type": "Lifecycle",
        "definition": {
            "filters": {"blobTypes": ["blockBlob"], "prefixMatch": [prefix]},
            "actions": {
                "baseBlob": {"delete": {"daysAfterModificationGreaterThan": days}},
                "version": {"delete": {"daysAfterCreationGreaterThan": days}},
                "snapshot": {"delete": {"daysAfterCreationGreaterThan": days}},
            },
        },
    }
