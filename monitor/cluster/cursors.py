"""How far each output has delivered. It is saved with each unit, and so follows it to any worker."""

from collections.abc import Mapping

from monitor.alarms.events import Event


class Cursors:
    def __init__(self) -> None:
        # By output: this worker's cursor in the stream of alarms.
        self.by_output: dict[str, int] = {}
        # By unit, then output: where its last worker was.
        self._inherited: dict[str, dict[str, int]] = {}

    def resume(self, saved: Mapping[str, dict[str, int]]) -> None:
        """Each output starts at its earliest unit."""
        for unit, by_output in saved.items():
            self._inherited[unit] = by_output
            for reader, at in self._inherited[unit].items():
                self.by_output[reader] = min(self.by_output.get(reader, at), at)

    def of(self, unit: str) -> dict[str, int]:
        inherited = self._inherited.get(unit, {})
        return {reader: max(at, inherited.get(reader, 0)) for reader, at in self.by_output.copy().items()}

    def was_delivered(self, reader: str, event: Event) -> bool:
        return event.id <= self._inherited.get(event.unit, {}).get(reader, 0)
