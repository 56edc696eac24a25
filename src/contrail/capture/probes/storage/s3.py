"""S3, at botocore's one entry for every call, so that boto3, s3fs and Airflow's hooks come with it."""

import io
from typing import Any
from urllib.parse import unquote

from contrail.capture import locations
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.capture.patching import Call, observe
from contrail.capture.probes.network import sockets

_SERVICES_WITHOUT_DATA = frozenset({"sts", "sso", "sso-oidc", "secretsmanager", "ssm", "kms", "logs", "cloudwatch"})


def attach_botocore(client: Any) -> None:
    observe(client.BaseClient, "_make_api_call", _called)


def attach_aiobotocore(client: Any) -> None:
    observe(client.AioBaseClient, "_make_api_call", _called, within=sockets.understood)


def attach_transfers(transfer: Any) -> None:
    """These tie a local file to its object, and may bypass botocore for AWS's native client."""
    observe(transfer.S3Transfer, "upload_file", _uploaded)
    observe(transfer.S3Transfer, "download_file", _downloaded)


def attach_open_files(inject: Any) -> None:
    def uploaded(ledger: Ledger, call: Call) -> None:
        ledger.copied(
            locations.locate(call.argument(1, "Fileobj")), _object(call.argument(2, "Bucket"), call.argument(3, "Key"))
        )

    def downloaded(ledger: Ledger, call: Call) -> None:
        ledger.copied(
            _object(call.argument(1, "Bucket"), call.argument(2, "Key")), locations.locate(call.argument(3, "Fileobj"))
        )

    observe(inject, "upload_fileobj", uploaded)
    observe(inject, "download_fileobj", downloaded)


def _object(bucket: str, key: str) -> FileId | None:
    return None if key.endswith("/") else locations.bucket_object("s3", bucket, key)  # a folder's marker is no data


def _copy_source(source: Any) -> FileId | None:
    if isinstance(source, dict):
        return _object(source["Bucket"], source["Key"])
    bucket, _, key = source.partition("?versionId=")[0].lstrip("/").partition("/")
    return _object(bucket, unquote(key))


def _called(ledger: Ledger, call: Call) -> None:
    client, operation, parameters = call.args[0], call.argument(1, "operation_name"), call.argument(2, "api_params")
    service = client.meta.service_model.service_name
    if service != "s3":
        if service not in _SERVICES_WITHOUT_DATA:
            ledger.gap(f"called the AWS service {service}")
        return
    if operation == "DeleteObjects":
        for item in parameters["Delete"]["Objects"]:
            ledger.removed(locations.bucket_object("s3", parameters["Bucket"], item["Key"]))
    target = _object(parameters["Bucket"], parameters["Key"]) if "Key" in parameters else None
    if target is None:
        return
    if operation in ("GetObject", "SelectObjectContent"):
        ledger.read(target, size=None if "Range" in parameters else call.result.get("ContentLength"))
    elif operation in ("PutObject", "CompleteMultipartUpload"):
        body = parameters.get("Body")  # botocore has wrapped bytes and text by now
        ledger.wrote(target, size=body.getbuffer().nbytes if type(body) is io.BytesIO and not body.closed else None)
    elif operation == "CopyObject":
        ledger.copied(_copy_source(parameters["CopySource"]), target)
    elif operation == "UploadPartCopy":
        ledger.copied(_copy_source(parameters["CopySource"]), None)
    elif operation == "DeleteObject":
        ledger.removed(target)


def _uploaded(ledger: Ledger, call: Call) -> None:
    target = _object(call.argument(2, "bucket"), call.argument(3, "key"))
    ledger.copied(locations.locate(call.argument(1, "filename")), target)


def _downloaded(ledger: Ledger, call: Call) -> None:
    source = _object(call.argument(1, "bucket"), call.argument(2, "key"))
    ledger.copied(source, locations.locate(call.argument(3, "filename")))
