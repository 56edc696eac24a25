"""The bytes of a stored value: a header, then chunks that are compressed, encrypted and checked one by one.

    header   "CTRLXCOM", version (1 byte), and with encryption a salt (16 bytes)
    chunk    method (1), plain length (4), stored length (4), XXH3-64 of the stored bytes (8), the stored bytes

The XCom's row holds the total length and an XXH3-128 of the header and of every chunk's first 17 bytes.
"""

import mmap
import os
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import xxhash

from contrail.storage import Readable
from contrail.xcom import compression
from contrail.xcom.errors import DamagedValue

CHUNK_SIZE = 2**20

_HEADER = b"CTRLXCOM\x01"
_CHUNK_HEAD = struct.Struct("<BIIQ")
_SALT_SIZE = 16
_TAG_SIZE = 16


class Secret(NamedTuple):
    """A key, and the context that the object's own key is bound to."""

    key: bytes
    context: str


class Integrity(NamedTuple):
    """What a reader needs to know, to tell that it has the very bytes that were written."""

    size: int
    stored_size: int
    checksum: str


class ContainerWriter:
    """Cuts a stream into chunks, holding one at a time. Only its first `compress_limit` bytes are compressed."""

    def __init__(
        self, emit: Callable[[Any], object], method: str, secret: Secret | None, compress_limit: int | None = None
    ) -> None:
        self._emit = emit
        self._method = method
        self._compress_limit = compress_limit
        self._cipher: _Cipher | None = None
        header = _HEADER
        if secret:
            salt = os.urandom(_SALT_SIZE)
            self._cipher = _Cipher(secret, salt)
            header += salt
        self._pending = bytearray()
        self._checksum = xxhash.xxh3_128(header)
        self._size = 0
        self._stored_size = len(header)
        emit(header)

    def write(self, data: memoryview, width: int = 1) -> None:
        """`width` is the size of an item, where `data` is an array of numbers."""
        if len(data) < CHUNK_SIZE // 8:  # small writes share a chunk, and large ones are not copied
            if len(self._pending) + len(data) > CHUNK_SIZE:
                self._flush()
            self._pending += data
            return
        self._flush()
        for start in range(0, len(data), CHUNK_SIZE):
            self._write_chunk(data[start : start + CHUNK_SIZE], width)

    def finish(self) -> Integrity:
        self._flush()
        return Integrity(self._size, self._stored_size, self._checksum.hexdigest())

    def _flush(self) -> None:
        if self._pending:
            pending, self._pending = self._pending, bytearray()
            self._write_chunk(memoryview(pending), 1)

    def _write_chunk(self, chunk: memoryview, width: int) -> None:
        may_compress = self._compress_limit is None or self._size < self._compress_limit
        method, stored = compression.compress(chunk, self._method if may_compress else "none", width)
        if self._cipher:
            stored = self._cipher.encrypt(stored, method, self._size)
        head = _CHUNK_HEAD.pack(method, len(chunk), len(stored), xxhash.xxh3_64_intdigest(stored))
        self._checksum.update(head)
        self._emit(head)
        self._emit(stored)
        self._size += len(chunk)
        self._stored_size += len(head) + len(stored)


def read_container(source: Readable, integrity: Integrity, secret: Secret | None) -> memoryview:
    """The stream that was written, in writable memory. Nothing is returned unless all of it is intact."""
    salt_size = _SALT_SIZE if secret else 0
    header = _read(source, len(_HEADER) + salt_size)
    if header[: len(_HEADER)] != _HEADER:
        raise DamagedValue("its header was altered")
    # Checked first, since memory of this size is about to be allocated.
    most_chunks = integrity.stored_size // _CHUNK_HEAD.size
    if integrity.size > most_chunks * CHUNK_SIZE:
        raise DamagedValue("the size in its row was altered")
    cipher = _Cipher(secret, bytes(header[len(_HEADER) :])) if secret else None
    checksum = xxhash.xxh3_128(header)
    content = _allocate(integrity.size)
    position = 0
    while position < integrity.size:
        head = _read(source, _CHUNK_HEAD.size)
        checksum.update(head)
        position += _read_chunk(source, head, content, position, cipher)
    if source.readinto(memoryview(bytearray(1))):
        raise DamagedValue("it is longer than what was written")
    if checksum.hexdigest() != integrity.checksum:
        raise DamagedValue("it was altered or replaced (its checksum differs)")
    return content


def _read_chunk(
    source: Readable, head: memoryview, content: memoryview, position: int, cipher: "_Cipher | None"
) -> int:
    """Put the chunk's plain bytes into `content` at `position`, and return how many they are."""
    method, size, stored_size, digest = _CHUNK_HEAD.unpack(head)
    altered = DamagedValue(f"it was altered (near byte {position} of its content)")
    if not 0 < size <= min(CHUNK_SIZE, len(content) - position) or stored_size > size + _TAG_SIZE:
        raise altered
    target = content[position : position + size]
    is_direct = method == compression.UNCOMPRESSED and not cipher
    data: Any = _fill(source, target) if is_direct else _read(source, stored_size)
    if xxhash.xxh3_64_intdigest(data) != digest:
        raise altered
    if not is_direct:
        if cipher:
            data = cipher.decrypt(data, method, position)
        try:
            compression.expand(method, data, target)
        except ImportError:
            raise
        except Exception as error:  # each library has errors of its own
            raise altered from error
    return int(size)


def _read(source: Readable, size: int) -> memoryview:
    return _fill(source, memoryview(bytearray(size)))


def _fill(source: Readable, target: memoryview) -> memoryview:
    filled = 0
    while filled < len(target):
        count = source.readinto(target[filled:])
        if not count:
            raise DamagedValue("it is truncated")
        filled += count
    return target


def _allocate(size: int) -> memoryview:
    if size < CHUNK_SIZE:
        return memoryview(bytearray(size))
    # Unlike a bytearray, a mapping is not zeroed first, and huge pages spare most of its page faults.
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if hasattr(mmap, "MADV_HUGEPAGE") and os.path.isdir("/sys/kernel/mm/transparent_hugepage"):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)


class _Cipher:
    """AES-256-GCM under a key that serves one object alone, so that a chunk's position is a safe nonce."""

    def __init__(self, secret: Secret, salt: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        info = _HEADER + secret.context.encode(errors="surrogatepass")
        self._aes = AESGCM(HKDF(SHA256(), 32, salt, info).derive(secret.key))

    def encrypt(self, data: Any, method: int, position: int) -> bytes:
        return self._aes.encrypt(position.to_bytes(12, "big"), bytes(data), bytes([method]))

    def decrypt(self, data: Any, method: int, position: int) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return self._aes.decrypt(position.to_bytes(12, "big"), bytes(data), bytes([method]))
        except InvalidTag:
            raise DamagedValue(
                "it was altered, or its encryption key is not the one that it was written with"
            ) from None
