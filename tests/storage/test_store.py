"""The contract of `Store`, for the journal and for a real NATS server."""

import threading
from contextlib import ExitStack, closing

import msgspec
import pytest

from monitor.alarms.events import Event
from monitor.cluster.store import StreamStore
from monitor.codec import encode
from monitor.config.nats import NatsInput, NatsOutput
from monitor.engine.state import UnitState
from monitor.storage.journal import Journal
from monitor.storage.store import EventFilter
from monitor.times import to_datetime
from testbed import plant
from testbed.nats_servers import Servers


class Loop:
    """Uses a store as the daemon does: it commits again only when it is woken."""

    def __init__(self, open_store, units):
        self._woken = threading.Semaphore(0)
        self.store = open_store(self._woken.release)
        self.states = self.store.claim(units)
        self.closed = False
        self.commit()

    def event(self, unit, alarm="process", active=True):
        event = Event(
            id=0,
            unit=unit,
            alarm=alarm,
            event="raised" if active else "cleared",
            state="acknowledged" if active else "normal",
            active=active,
            time=to_datetime(plant.START),
            priority="low",
            model="m",
            message="",
            statistics={},
            suspects=[],
        )
        self.states[unit].alarms[alarm] = event
        if not active:
            del self.states[unit].alarms[alarm]
        return event

    def commit(self, *events):
        """What is handed back, once that is as many events as were given."""
        published = list(self.store.commit(list(events), self.states, plant.START))
        while len(published) < len(events):
            assert self._woken.acquire(timeout=60)
            published += self.store.commit([], {}, plant.START)
        return published

    def close(self):
        if not self.closed:
            self.closed = True
            self.store.close()


@pytest.fixture(params=["journal", "nats"])
def start(request, tmp_path):
    """Each call opens the same store again, and claims these units."""
    with ExitStack() as stack:
        url = stack.enter_context(closing(Servers(tmp_path))).url if request.param == "nats" else None

        def open_store(wake):
            if url:
                return StreamStore(NatsInput(url=url), NatsOutput(url=url), wake)
            return Journal(tmp_path, keep=3600, max_events=1000)

        yield lambda *units: stack.enter_context(closing(Loop(open_store, units)))


def decoded(bodies):
    return [msgspec.json.decode(body, type=Event) for body in bodies]


def test_a_unit_that_was_never_stored_has_a_fresh_state(start):
    loop = start("a", "b")
    assert encode(loop.states) == encode({"a": UnitState(), "b": UnitState()})
    assert (loop.store.last_id, loop.store.events(0, 10), loop.store.problem) == (0, [], None)


def test_each_event_comes_back_once_with_its_id_and_in_its_units_order(start):
    loop = start("a", "b")
    given = [loop.event(unit, active=active) for active in (True, False, True) for unit in "ab"]
    published = loop.commit(*given)
    assert sorted(event.id for event in published) == [1, 2, 3, 4, 5, 6]
    for unit in "ab":
        own = [event for event in published if event.unit == unit]
        assert own == [event for event in given if event.unit == unit]
        assert own == decoded(loop.store.events(0, 10, unit))
    assert (loop.commit(), loop.store.last_id) == ([], 6)


def test_an_event_that_came_back_outlasts_a_crash_with_its_state(start):
    first = start("a")
    first.states["a"].model, first.states["a"].position.seq = "m", 7.0
    (event,) = first.commit(first.event("a"))
    # Nothing may be saved on the way out, so only the connection or the lock is let go.
    store, first.closed = first.store, True
    (store.connection if store.shared else store._opened).close()

    second = start("a")
    state = second.states["a"]
    assert (state.model, state.alarms["process"].state, state.position.seq) == ("m", "acknowledged", 7)
    assert (second.store.name, decoded(second.store.events(0, 10))) == (store.name, [event])
    second.commit(second.event("a", active=False))
    second.store.release(["a"])
    second.close()
    third = start("a")
    assert [event.event for event in decoded(third.store.events(0, 10))] == ["raised", "cleared"]
    assert third.states["a"].alarms == {}


@pytest.mark.parametrize("restart", [False, True])
def test_a_released_unit_is_claimed_as_it_was_last_committed(start, restart):
    loop = start("a", "b")
    loop.states["a"].model, loop.states["a"].stopped = "m", True
    loop.commit()
    loop.store.release(["a"])
    if restart:
        loop.close()
    claimed = start("a").states if restart else loop.store.claim(["a"])
    assert encode(claimed) == encode({"a": UnitState(model="m", stopped=True)})


def test_the_first_claim_adds_the_alarms_of_units_that_were_not_asked_for(start):
    first = start("kept", "quiet", "alarmed")
    first.commit(first.event("alarmed"))
    first.close()
    second = start("kept")
    assert set(second.states) == {"kept", "alarmed"}


def test_events_are_read_in_pages_from_either_end(start):
    loop = start("a", "b")
    for unit in "abaab":
        loop.commit(loop.event(unit))

    def ids(*query, **options):
        return [event.id for event in decoded(loop.store.events(*query, **options))]

    assert (ids(0, 2), ids(2, 10), ids(5, 10), ids(0, 2, newest=True)) == ([1, 2], [3, 4, 5], [], [4, 5])
    assert (ids(1, 1, "a"), ids(0, 2, "a", newest=True), ids(0, 10, "c")) == ([3], [3, 4], [])


def test_an_output_goes_on_from_its_cursor_after_a_clean_stop(start):
    first = start("a")
    published = first.commit(first.event("a"), first.event("a", "sensor"))
    assert first.store.cursor("pager") is None
    first.store.move_cursor("pager", 1)
    first.store.release(["a"])
    first.close()
    store = start("a").store
    assert decoded(store.undelivered("pager", store.cursor("pager"), 10)) == published[1:]


def test_events_are_filtered_by_time_and_kind_before_the_limit(start):
    loop = start("a")
    given = [loop.event("a", alarm) for alarm in ("process", "soft_sensor:Kappa", "sensor", "process")]
    for minute, event in enumerate(given):
        event.time = to_datetime(plant.START + 60 * minute)
    loop.commit(*given)
    middle = EventFilter(plant.START + 60, plant.START + 180)
    assert decoded(loop.store.events(0, 10, only=middle)) == given[1:3]
    assert decoded(loop.store.events(0, 1, "a", True, middle)) == given[2:3]
    assert decoded(loop.store.events(0, 1, only=EventFilter(kinds=("soft_sensor",)))) == given[1:2]
