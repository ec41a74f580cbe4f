"""A file that can be trusted whole: a magic word, a format version, a SHA-256, and MessagePack."""

import hashlib
import os
import struct
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor import codec
from monitor.errors import InputError
from monitor.storage.atomic import atomic_write

# What decoding raises where a body with a sound checksum is not what it should be.
DECODE_ERRORS = msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError
_HEADER = struct.Struct("<6sH32s")


class SealedFormat(NamedTuple):
    magic: bytes
    version: int
    # For messages: what such a file is, the command that makes one, and the cure for a damaged one.
    noun: str
    command: str
    cure: str
    error: type[InputError]

    def write(self, path: str | os.PathLike[str], content: msgspec.Struct) -> None:
        body = codec.encode(content)
        with atomic_write(path) as file:
            file.write(_HEADER.pack(self.magic, self.version, hashlib.sha256(body).digest()) + body)

    def read(self, path: str | os.PathLike[str]) -> tuple[bytes, int, bytes]:
        """The body, its version and its checksum."""
        try:
            with Path(path).open("rb") as file:
                header = file.read(_HEADER.size)
                if len(header) < _HEADER.size or not header.startswith(self.magic):
                    raise self.error(f"{path} is not a pcamon {self.noun}; make one with `{self.command}`")
                body = file.read()
        except OSError as error:
            raise self.error(f"cannot read the {self.noun} {path}: {error.strerror}") from error
        _, version, checksum = _HEADER.unpack(header)
        if version > self.version:
            raise self.error(
                f"{path} has {self.noun} format {version}, newer than the {self.version} that this pcamon "
                "reads; upgrade pcamon"
            )
        if version < 1 or hashlib.sha256(body).digest() != checksum:
            raise self.error(f"{path} is damaged: its checksum does not match; {self.cure}")
        return body, version, checksum
