"""S3, at botocore's one entry for every call, so that boto3, s3fs and Airflow's hooks come with it."""

import importlib
import io
import re
from typing import Any
from urllib.parse import unquote

from contrail.capture import buffers, callers, locations, recorder, reports
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Probe, observe, wrap
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import FileId

_STAGE = "watching an upload"
_SERVICES_WITHOUT_DATA = frozenset(
    {"sts", "sso", "sso-oidc", "secretsmanager", "ssm", "kms", "logs", "cloudwatch", "eks", "ses", "sesv2"}
)
_CATALOG_SERVICES = frozenset({"glue", "redshift", "redshift-serverless"})
"""Their look-ups give tables' definitions, clusters' addresses and passwords, and never rows."""
_SQL_SERVICES = {"athena": "athena", "redshift-data": "redshift_data"}
"""Each with its file in `probes/databases`, which is loaded at the first call."""
_SCOPES = {
    **{service: [f"{service}://"] for service in ("sqs", "sns", "kinesis")},
    "dynamodb": ["dynamodb://", "s3://"],
    "firehose": ["firehose://", "s3://", "redshift://"],
    "athena": ["awsathena://", "s3://"],
    "redshift-data": ["redshift://", "s3://"],
}
"""Any other service may start work that reaches anything, as Lambda and Glue do."""


def _object(bucket: str, key: str) -> FileId | None:
    return None if key.endswith("/") else locations.bucket_object("s3", bucket, key)  # a folder's marker is no data


def _copy_source(source: Any) -> FileId | None:
    if isinstance(source, dict):
        return _object(source["Bucket"], source["Key"])
    bucket, _, key = source.partition("?versionId=")[0].lstrip("/").partition("/")
    return _object(bucket, unquote(key))


def _is_accounted_for(recording: Recording, service: str, call: Call) -> bool:
    operation, parameters = call.argument(1, "operation_name"), call.argument(2, "api_params")
    if service in _SQL_SERVICES:
        module = importlib.import_module(f"contrail.capture.probes.databases.{_SQL_SERVICES[service]}")
        return bool(module.called(recording, call.args[0], operation, parameters, call.result))
    if service in _CATALOG_SERVICES and operation.startswith(("Get", "BatchGet", "Describe", "List")):
        return True
    if service == "glue" and operation == "DeleteTable":  # awswrangler's table for one query's result
        return bool(re.fullmatch("temp_table_[0-9a-f]{32}", parameters["Name"]))
    return service in _SERVICES_WITHOUT_DATA


def _called(recording: Recording, call: Call) -> None:
    client, operation, parameters = call.args[0], call.argument(1, "operation_name"), call.argument(2, "api_params")
    service = client.meta.service_model.service_name
    if service != "s3":
        if not _is_accounted_for(recording, service, call):
            recording.gap(f"called the AWS service {service}", "connection", service, _SCOPES.get(service, [ANYWHERE]))
        return
    if operation == "DeleteObjects":
        for item in parameters["Delete"]["Objects"]:
            recording.add(reports.Removed(locations.bucket_object("s3", parameters["Bucket"], item["Key"])))
    target = _object(parameters["Bucket"], parameters["Key"]) if "Key" in parameters else None
    if target is None:
        return
    if operation in ("GetObject", "SelectObjectContent"):
        recording.add(reports.Read(target, size=None if "Range" in parameters else call.result.get("ContentLength")))
        if parameters.keys().isdisjoint(("Range", "PartNumber")):
            buffers.received(recording, target, call.result.get("Body"))
    elif operation in ("PutObject", "CompleteMultipartUpload"):
        body = parameters.get("Body")  # botocore has wrapped bytes and text by now
        recording.add(
            reports.Wrote(
                target,
                size=body.getbuffer().nbytes if type(body) is io.BytesIO and not body.closed else None,
                replaces=True,
            )
        )
        buffers.sent(recording, target, body)
    elif operation == "CopyObject":
        recording.add(reports.Copied(_copy_source(parameters["CopySource"]), target))
    elif operation == "UploadPartCopy":
        recording.add(reports.Copied(_copy_source(parameters["CopySource"]), None))
    elif operation == "DeleteObject":
        recording.add(reports.Removed(target))


def _uploaded(recording: Recording, call: Call) -> None:
    target = _object(call.argument(2, "bucket"), call.argument(3, "key"))
    recording.add(reports.Copied(locations.locate(call.argument(1, "filename")), target))


def _downloaded(recording: Recording, call: Call) -> None:
    source = _object(call.argument(1, "bucket"), call.argument(2, "key"))
    recording.add(reports.Copied(source, locations.locate(call.argument(3, "filename"))))


def _uploading_open_file(upload: Function) -> Function:
    def upload_watched(*args: Any, **kwargs: Any) -> Any:
        call = Call(args, kwargs, None)
        file, frame = call.argument(1, "Fileobj"), None
        if recording := recorder.active():
            with recorder.guarded(_STAGE):
                frame = buffers.frame_in(recording, file)  # the upload closes the buffer
        result = upload(*args, **kwargs)
        if recording:
            with recorder.guarded(_STAGE):
                target = _object(call.argument(2, "Bucket"), call.argument(3, "Key"))
                recording.add(reports.Copied(locations.locate(file), target))
                if frame:
                    recording.add(frame._replace(target=target))
        return result

    return upload_watched


def _downloaded_open_file(recording: Recording, call: Call) -> None:
    source = _object(call.argument(1, "Bucket"), call.argument(2, "Key"))
    buffers.report_download(recording, source, call.argument(3, "Fileobj"))


PROBE = Probe(
    hooks=[
        observe("botocore.client:BaseClient._make_api_call", _called),
        observe("aiobotocore.client:AioBaseClient._make_api_call", _called, within=callers.understood),
        # These tie a local file to its object, and may bypass botocore for AWS's native client.
        observe("boto3.s3.transfer:S3Transfer.upload_file", _uploaded),
        observe("boto3.s3.transfer:S3Transfer.download_file", _downloaded),
        wrap("boto3.s3.inject:upload_fileobj", _uploading_open_file),
        observe("boto3.s3.inject:download_fileobj", _downloaded_open_file),
    ],
    connections=["botocore"],
    own_files=["botocore"],
    drivers=["pyathena"],
    airflow_hooks=["S3Hook", "AthenaHook", "AthenaSQLHook", "RedshiftDataHook"],
    fsspec_protocols=["s3", "s3a"],
)
