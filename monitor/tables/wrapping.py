"""Excel, where it expects another separator, takes each line for one cell, and saves it quoted or padded."""

import io
import itertools
import re
from collections.abc import Callable
from functools import partial

from monitor.tables.kinds import kind_of
from monitor.tables.layout import HEAD_ROWS

_ONE_CELL = re.compile(rb'"[^"]*(?:""[^"]*)*"')


def find_unwrapper(start: bytes) -> Callable[[bytes], bytes] | None:
    """What restores a block of lines, if most of those at the `start` of the file are wrapped."""
    lines = [line for line in itertools.islice(io.BytesIO(start), HEAD_ROWS) if line.strip()]
    counts = {pad: sum(_is_wrapped(line, pad) for line in lines) for pad in (b";", b",", b"\t")}
    pad = max(counts, key=counts.__getitem__)
    return partial(_unwrap, pad=pad) if 2 * counts[pad] > len(lines) else None


def _is_wrapped(line: bytes, pad: bytes) -> bool:
    line = line.rstrip(b"\r\n")
    cell = line.rstrip(pad)
    if not (_ONE_CELL.fullmatch(cell) or (cell != line and pad not in cell)):
        return False
    # `1,5` and `Mar 13, 2026` are single cells.
    row = _unwrap(cell, pad).decode(errors="replace")
    return bool(re.search(r'[,;\t|] *"?[-+.]?\d', row)) and kind_of(row) not in ("number", "worded", "time")


def _unwrap(block: bytes, pad: bytes) -> bytes:
    cells = (line.rstrip(b"\r").rstrip(pad) for line in block.split(b"\n"))
    return b"\n".join(
        cell[1:-1].replace(b'""', b'"') if _ONE_CELL.fullmatch(cell) else cell for cell in cells
    )
