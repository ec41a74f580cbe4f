"""The model file: a magic word, a format version, a SHA-256, and MessagePack."""

import hashlib
import os
import struct
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitor import codec
from monitor.errors import ModelError
from monitor.records import Array
from monitor.storage.atomic import atomic_write

FORMAT_VERSION = 2
_MAGIC = b"PCAMON"
_HEADER = struct.Struct("<6sH32s")


def model_id(content: msgspec.Struct) -> str:
    """The short name by which events and metrics know a model: the start of its checksum."""
    return hashlib.sha256(codec.encode(content)).hexdigest()[:8]


def write_model(path: str | os.PathLike[str], content: msgspec.Struct) -> None:
    body = codec.encode(content)
    with atomic_write(path) as file:
        file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, hashlib.sha256(body).digest()) + body)


def read_model(path: str | os.PathLike[str], kind: Any) -> tuple[Any, str]:
    """The content, which must be of the struct type or union `kind`, and the model's id."""
    try:
        with Path(path).open("rb") as file:
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size or not header.startswith(_MAGIC):
                raise ModelError(f"{path} is not a pcamon model; make one with `pcamon train`")
            body = file.read()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    _, version, checksum = _HEADER.unpack(header)
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{path} has model format {version}, newer than the {FORMAT_VERSION} that this pcamon reads; "
            "upgrade pcamon"
        )
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise ModelError(f"{path} is damaged: its checksum does not match; restore it or train again")
    try:
        return codec.decode(_from_version_1(body) if version == 1 else body, kind), checksum.hex()[:8]
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        if "`$.kind`" in str(error):
            raise ModelError(
                f"{path} is the wrong kind of model here: `pcamon train` makes monitors, "
                "and `pcamon regress` makes soft sensors"
            ) from error
        raise ModelError(f"{path} is damaged: {error}") from error


def _from_version_1(body: bytes) -> bytes:
    """Only the dynamic detector differs: it took its constants from the code, and had no `step`."""
    content = msgspec.msgpack.decode(body)
    detector = content.get("detector", {})
    for old in detector.get("members", [detector]):
        if old.get("method") == "dynamic":
            arrays = {name: old[name] for name in ("limits", "mean_precision", "shift_floors")}
            limits, precision, floors = codec.decode(codec.encode(arrays), dict[str, Array]).values()
            # A shift of 7 standard deviations always exceeded.
            variances = np.maximum(np.minimum(1 / precision.diagonal(), 7.0**2 / limits[2]), floors)
            old |= {
                "q_weight": 0.2,
                "usual_spe": old["usual_surprise"],
                "max_spe": old["most_surprise"],
                "spe_growth": 0.0,
                "spike_spe": old["jolt_surprise"],
                "shift": {"window": 8, "precision": precision, "variances": variances},
                "step": None,
            }
    return codec.encode(content)
