"""The column of `--labels`, which marks faulty rows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from monitor.records import Array, Table, TagIndex


def take_labels(table: Table, column: str | None, modelled: Collection[str]) -> tuple[Table, Array | None]:
    """The table with that column blanked, and its values. A model that saw them would score itself."""
    if not column:
        return table, None
    (at,) = table.columns([column])
    values = table.values if table.values.flags.writeable else table.values.copy()
    labels, notes = values[:, at].copy(), list(table.notes)
    values[:, at] = np.nan
    if TagIndex(list(modelled)).find(column) is not None:
        notes.append(
            f"{column} was trained on as a tag, and is missing here. Train again with --labels {column}."
        )
    return replace(table, values=values, notes=notes), labels
