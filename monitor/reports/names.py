"""Long names cut to fit a chart, so that they can still be told apart."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix

from rich.cells import cell_len


def short_names(names: Sequence[str], width: int = 24) -> list[str]:
    """Of about `width` characters, where a Chinese one counts as two. No two names come out alike."""
    # Where each name parts from the one most like it.
    forks = dict.fromkeys(names, 0)
    for pair in pairwise(sorted(forks)):
        for name in pair:
            forks[name] = max(forks[name], len(commonprefix(pair)))  # noqa: RUF071

    def by_ends(name: str) -> str:
        return f"{_head(name, width // 4)}…{_tail(name, width - 1 - width // 4)}"

    def by_fork(name: str) -> str:
        before, after = name[: forks[name] + 1], name[forks[name] + 1 :]
        kept = _tail(before, width // 2)
        return f"{'…' * (kept != before)}{kept}{_head(after, 2)}…{_tail(after[2:], width // 2 - 4)}"

    shown = {name: name if cell_len(name) <= width else by_ends(name) for name in forks}
    for shorten in (by_fork, str):
        counts = Counter(shown.values())
        shown |= {name: shorten(name) for name, short in shown.items() if counts[short] > 1 and short != name}
    return [shown[name] for name in names]


def _head(text: str, width: int) -> str:
    text = text[:width]
    while cell_len(text) > width:
        text = text[:-1]
    return text


def _tail(text: str, width: int) -> str:
    return _head(text[::-1], width)[::-1]
