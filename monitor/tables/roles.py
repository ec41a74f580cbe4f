"""What each column of a sheet is for, and whether the sheet is long."""

from dataclasses import dataclass, field

from monitor.errors import TableError
from monitor.records import name_some
from monitor.tables import words
from monitor.tables.clocks import Clock, find_clocks
from monitor.tables.preview import Preview
from monitor.tables.qualifiers import find_qualifiers, holds_nothing_else, qualified
from monitor.tables.qualities import Quality, reading_qualities, tag_qualities
from monitor.tables.sheet import RawSheet
from monitor.tables.words import plain


@dataclass
class Roles:
    """Column numbers."""

    clocks: list[Clock]
    # Columns of text, and of times that are not used.
    texts: list[int]
    other_times: list[int]
    qualities: list[Quality] = field(default_factory=list)
    # Each column of `<` and `>`, with the column of values that it is for.
    qualifiers: dict[int, int] = field(default_factory=dict)
    # Only a long sheet has the rest. `sources` may turn out to be part of the tags' names.
    tags: list[int] = field(default_factory=list)
    sources: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    unit: int | None = None

    @property
    def time(self) -> list[int]:
        return [at for clock in self.clocks for at in clock.columns]

    def reasons(self, sheet: RawSheet) -> dict[int, str]:
        """Why the columns of other times, qualifiers and qualities are no tags."""
        reasons = dict.fromkeys(self.other_times, "other times" if self.clocks else "times without a date")
        reasons |= {at: f"the qualifier of {sheet.name(owner)}" for at, owner in self.qualifiers.items()}
        for column, owners, _, doubtful in self.qualities:
            if not doubtful:
                reasons[column] = f"the quality of {name_some([sheet.name(at) for at in owners], 3)}"
        return reasons


def find_roles(view: Preview) -> Roles:
    sheet, clocks = view.sheet, find_clocks(view)
    timing = {at for clock in clocks for at in clock.columns}
    others = [at for at in range(view.width) if at not in timing]
    texts = [at for at in others if view.kinds[at] in ("text", "time")]
    roles = Roles(clocks, texts, [at for at in texts if view.kinds[at] == "time"])
    qualifiers = find_qualifiers(view, others)
    spent = {at for at in qualifiers if holds_nothing_else(view, at)}
    others = [at for at in others if at not in spent]
    if len(clocks) == 1 and (sheet.chosen("tag_column") or not sheet.options.tag_column):
        _find_long(roles, view, others)
    if not roles.tags:
        if sheet.chosen("tag_column") or sheet.chosen("value_column"):
            lacks = "column of tags; pass --tag-column" if clocks else "time column; pass --time-column"
            raise TableError(f"{sheet.place} is to be read as a row per reading, but has no {lacks}")
        roles.qualities = tag_qualities(view, others, timed=bool(clocks))
    if qualifiers:
        qualities = {each.column for each in roles.qualities}
        values = roles.values or [at for at in others if at not in qualities and at not in texts]
        roles.qualifiers = qualified(view, qualifiers, values)
    return roles


def _find_long(roles: Roles, view: Preview, others: list[int]) -> None:
    sheet, kinds, height = view.sheet, view.kinds, view.block.height
    tags, values = sheet.chosen("tag_column"), sheet.chosen("value_column")
    others = [at for at in others if at not in tags + values]
    qualities = reading_qualities(view, others) if tags or values or len(others) < 50 else []
    units = view.named(words.UNIT_NAME, others)
    rest = [at for at in others if at not in units and at not in [each.column for each in qualities]]
    numbers = [at for at in rest if kinds[at] == "number"]
    filled = [
        at
        for at in rest
        if kinds[at] == "text"
        and view.block.to_series(at).null_count() < 0.1 * height
        and not sheet.options.is_text(sheet.names[at])
    ]
    named = sorted(
        view.named(words.TAG_NAME, rest),
        key=lambda at: (kinds[at] != "text", plain(sheet.names[at]) == "name"),
    )
    sources = view.named(words.SOURCE_NAME, rest)
    values = values or view.named(words.VALUE_NAME, rest)[:1]
    if not tags and named and values:
        numbered = len(numbers) <= 2 and plain(sheet.names[named[0]]).startswith(("tag", "sensorid"))
        tags = named[:1] if kinds[named[0]] == "text" or numbered else []
    if not tags and filled:
        likely = (at for at in named + sources + filled if at in filled)
        tag = min(likely, key=lambda at: at not in named and view.count(at) == 1)
        n_times = view.count(*roles.time)
        shared_times = n_times < 0.75 * height
        if len(numbers) == 1 or sheet.options.value_column or (values and sources and shared_times):
            tags = [tag] if named or values or shared_times or not any(sheet.names) else []
        elif sheet.is_file and shared_times and tag in named + sources and view.count(tag) <= height / 2:
            # A row for each machine, with its readings side by side.
            tags, values = [tag] * (view.count(*roles.time, tag) > 0.95 * height), []
    if not tags:
        return
    numbers = [at for at in numbers if at not in tags]
    # A lab's sample number is no reading.
    counters = [at for at in view.named(words.COUNTER_NAME, numbers) if sheet.names[at] and view.is_whole(at)]
    roles.tags, roles.values = tags, values or [at for at in numbers if at not in counters] or numbers
    roles.unit = units[0] if units and len(roles.values) == 1 else None
    if len(roles.values) > 1:
        roles.qualities = tag_qualities(view, [at for at in {*others, *values} if at not in tags], timed=True)
    else:
        roles.qualities = [each._replace(owners=roles.values) for each in qualities]
    used = {*tags, *roles.values, *(each.column for each in roles.qualities)}
    if not sheet.options.tag_column:
        roles.sources = sorted({*filled, *sources, *units} - used)
