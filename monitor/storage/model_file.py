"""The model file, and the migration of its earlier versions."""

import hashlib
import os
from typing import Any

import msgspec
import numpy as np

from monitor import codec
from monitor.errors import ModelError
from monitor.records import Array
from monitor.storage.sealed import DECODE_ERRORS, SealedFormat

FORMAT_VERSION = 2
_FORMAT = SealedFormat(
    b"PCAMON", FORMAT_VERSION, "model", "pcamon train", "restore it or train again", ModelError
)


def model_id(content: msgspec.Struct) -> str:
    """The short name by which events and metrics know a model: the start of its checksum."""
    return hashlib.sha256(codec.encode(content)).hexdigest()[:8]


def write_model(path: str | os.PathLike[str], content: msgspec.Struct) -> None:
    _FORMAT.write(path, content)


def read_model(path: str | os.PathLike[str], kind: Any) -> tuple[Any, str]:
    """The content, which must be of the struct type or union `kind`, and the model's id."""
    body, version, checksum = _FORMAT.read(path)
    try:
        return codec.decode(_from_version_1(body) if version == 1 else body, kind), checksum.hex()[:8]
    except DECODE_ERRORS as error:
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
