"""S3 through boto3, for connections that assume a role or tune the client, and for forked processes."""

import contextlib
from collections.abc import Iterator
from typing import Any

from contrail.storage import Entry, Write
from contrail.storage.remote import PART_SIZE, READS_UNDER_WAY, RemoteStore
from contrail.xcom.locations import BasePath


def client_config() -> Any:
    from botocore.config import Config

    return Config(max_pool_connections=READS_UNDER_WAY)


class BotoStore(RemoteStore):
    def __init__(self, base: BasePath, client: Any) -> None:
        super().__init__(base)
        self._client = client

    @contextlib.contextmanager
    def _create(self, name: str) -> Iterator[Write]:
        held, upload = bytearray(), self._address(name)
        parts: list[dict[str, Any]] = []

        def send_part() -> None:
            if "UploadId" not in upload:
                upload["UploadId"] = self._client.create_multipart_upload(**upload)["UploadId"]
            sent = self._client.upload_part(**upload, PartNumber=len(parts) + 1, Body=bytes(held))
            parts.append({"PartNumber": len(parts) + 1, "ETag": sent["ETag"]})
            held.clear()

        def write(data: Any) -> None:
            if len(held) >= PART_SIZE:
                send_part()
            held.extend(data)

        try:
            yield write
            if parts:
                send_part()
                self._client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
            else:
                self._client.put_object(**upload, Body=bytes(held))
        except BaseException:
            if "UploadId" in upload:
                with contextlib.suppress(Exception):
                    self._client.abort_multipart_upload(**upload)
            raise

    def _read(self, name: str) -> bytes:
        return bytes(self._request("get_object", name)["Body"].read())

    def _size(self, name: str) -> int:
        return int(self._request("head_object", name)["ContentLength"])

    def _read_range(self, name: str, start: int, end: int) -> Any:
        return self._request("get_object", name, Range=f"bytes={start}-{end - 1}")["Body"].read()

    def _delete(self, name: str) -> None:
        self._request("delete_object", name)

    def _entries(self) -> Iterator[Entry]:
        prefix = self.base.prefix
        for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self.base.bucket, Prefix=prefix):
            for found in page.get("Contents", ()):
                yield Entry(found["Key"][len(prefix) :], found["Size"], found["LastModified"])

    def _request(self, operation: str, name: str, **options: str) -> Any:
        try:
            return getattr(self._client, operation)(**self._address(name), **options)
        except self._client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] in ("NoSuchKey", "404"):
                raise FileNotFoundError(name) from None
            raise

    def _address(self, name: str) -> dict[str, str]:
        return {"Bucket": self.base.bucket, "Key": self.base.prefix + name}
