"""S3 through boto3, for whatever obstore would do differently, and for forked processes."""

import contextlib
from collections.abc import Iterator
from typing import Any

from contrail.storage import Entry, Write
from contrail.storage.paths import BasePath
from contrail.storage.remote import PART_SIZE, READS_UNDER_WAY, RemoteStore
from contrail.storage.retries import Limits, is_temporary


def client_config(limits: Limits) -> Any:
    from botocore.config import Config

    # Both limits apply to each piece that is sent or received, so a slow transfer goes on.
    return Config(
        max_pool_connections=READS_UNDER_WAY,
        connect_timeout=limits.silence,
        read_timeout=limits.silence,
        retries={"total_max_attempts": 1},
    )


class BotoStore(RemoteStore):
    def __init__(self, base: BasePath, limits: Limits, client: Any) -> None:
        super().__init__(base, limits)
        self._client = client

    def region(self) -> str | None:
        """The bucket's region, which S3 names even when it refuses the request."""

        def ask() -> Any:
            try:
                return self._client.head_bucket(Bucket=self.base.bucket)
            except self._client.exceptions.ClientError as error:
                if is_temporary(error):
                    raise
                return error.response

        metadata = self._retries.repeat(ask)["ResponseMetadata"]
        if region := metadata["HTTPHeaders"].get("x-amz-bucket-region"):
            return str(region)
        return self._client.meta.region_name if metadata["HTTPStatusCode"] == 200 else None

    @contextlib.contextmanager
    def _create(self, name: str) -> Iterator[Write]:
        held = bytearray()
        upload_id = None
        parts: list[dict[str, Any]] = []

        def send_part() -> None:
            nonlocal upload_id
            upload_id = upload_id or self._request("create_multipart_upload", name)["UploadId"]
            number = len(parts) + 1
            sent = self._request("upload_part", name, UploadId=upload_id, PartNumber=number, Body=bytes(held))
            parts.append({"PartNumber": number, "ETag": sent["ETag"]})
            held.clear()

        def write(data: Any) -> None:
            if len(held) >= PART_SIZE:
                send_part()
            held.extend(data)

        def abort() -> None:
            self._client.abort_multipart_upload(**self._address(name), UploadId=upload_id)

        try:
            yield write
            if upload_id:
                send_part()
                self._complete(name, upload_id, parts)
            else:
                self._request("put_object", name, Body=bytes(held))
        except BaseException as failure:
            if upload_id:
                self._clean_up(failure, abort)
            raise

    def _complete(self, name: str, upload_id: str, parts: list[dict[str, Any]]) -> None:
        try:
            self._request("complete_multipart_upload", name, UploadId=upload_id, MultipartUpload={"Parts": parts})
        except self._client.exceptions.NoSuchUpload:
            # An earlier attempt succeeded and its answer was lost, if the object is there.
            self._size(name)

    def _read(self, name: str) -> bytes:
        return bytes(self._request("get_object", name)["Body"])

    def _size(self, name: str) -> int:
        return int(self._request("head_object", name)["ContentLength"])

    def _read_range(self, name: str, start: int, end: int) -> Any:
        return self._request("get_object", name, Range=f"bytes={start}-{end - 1}")["Body"]

    def _delete(self, name: str) -> None:
        self._request("delete_object", name)

    def _entries(self, recursive: bool) -> Iterator[Entry]:
        prefix = self.base.prefix
        query = {"Bucket": self.base.bucket, "Prefix": prefix}
        if not recursive:
            query["Delimiter"] = "/"
        while True:
            page = self._retries.repeat(lambda: self._client.list_objects_v2(**query))
            for found in page.get("Contents", ()):
                yield Entry(found["Key"][len(prefix) :], found["Size"], found["LastModified"])
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _request(self, operation: str, name: str, **options: Any) -> Any:
        """The answer, with its body read, since a connection can break during that too."""

        def send() -> Any:
            answer = getattr(self._client, operation)(**self._address(name), **options)
            if "Body" in answer:
                answer["Body"] = answer["Body"].read()
            return answer

        try:
            return self._retries.repeat(send)
        except self._client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] in ("NoSuchKey", "404"):
                raise FileNotFoundError(name) from None
            raise

    def _address(self, name: str) -> dict[str, str]:
        return {"Bucket": self.base.bucket, "Key": self.base.prefix + name}
