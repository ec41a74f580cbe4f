"""The alarm state machine."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.alarms.board import Board, RefusedError
from monitor.alarms.events import Finding


def new_board():
    return Board("reactor", "3f9a1c7e", {}, {"process": "high"})


def condition(board, active, time=0):
    return board.apply(Finding("process", active, time, "why"))


def test_an_alarm_that_returns_to_normal_still_needs_acknowledging():
    board = new_board()
    assert condition(board, True).state == "unacknowledged"
    assert condition(board, False).state == "returned-unacknowledged"
    event = board.acknowledge("process", "shift B", "seen", 9)
    assert (event.state, event.by, event.reason, event.time.timestamp()) == ("normal", "shift B", "seen", 9)
    assert board.latest == {}


def test_a_shelved_alarm_is_quiet_and_comes_back_when_the_shelf_expires():
    board = new_board()
    board.shelve("process", "shift B", "calibration", 0, 600)
    tripped = condition(board, True, 100)
    assert (tripped.event, tripped.state, tripped.active) == ("updated", "shelved", True)
    assert board.expire_shelves(599) == []
    (back,) = board.expire_shelves(600)
    assert (back.event, back.state, back.since.timestamp()) == ("unshelved", "unacknowledged", 100)


class Reference:
    """Three plain facts, in place of a table of states."""

    active = unseen = False
    shelf_end = None

    @property
    def state(self):
        if self.shelf_end is not None:
            return "shelved"
        if self.active:
            return "unacknowledged" if self.unseen else "acknowledged"
        return "returned-unacknowledged" if self.unseen else "normal"

    def unshelve(self):
        self.shelf_end, self.unseen = None, self.active


@given(
    st.lists(st.sampled_from(["flip", "flip", "ack", "shelve", "unshelve", "wait"]), min_size=30, max_size=80)
)
def test_the_board_follows_a_simple_reference(steps):
    board, reference = new_board(), Reference()
    for now, step in enumerate(steps):
        shelved = reference.shelf_end is not None
        if step == "flip":
            reference.active = not reference.active
            reference.unseen |= reference.active
            word = "updated" if shelved else "raised" if reference.active else "cleared"
            assert condition(board, reference.active, now).event == word
        elif step == "shelve":
            reference.shelf_end = now + 5
            board.shelve("process", "shift A", None, now, 5)
        elif step == "wait":
            due = shelved and now >= reference.shelf_end
            assert len(board.expire_shelves(now)) == due
            if due:
                reference.unshelve()
        elif step == "ack" and reference.unseen and not shelved:
            reference.unseen = False
            board.acknowledge("process", "shift A", None, now)
        elif step == "unshelve" and shelved:
            reference.unshelve()
            board.unshelve("process", "shift A", None, now)
        else:
            with pytest.raises(RefusedError):
                (board.acknowledge if step == "ack" else board.unshelve)("process", "shift A", None, now)
        assert (board.latest["process"].state if board.latest else "normal") == reference.state
        assert board.is_active("process") == reference.active


def test_a_verdict_lapses_when_other_tags_go_wrong():
    board = Board("reactor", "m", {}, {"process": "medium"})
    board.apply(Finding("process", True, 10.0, "TI104"))
    board.acknowledge("process", "shift A", None, 20.0, "false")
    assert board.apply(Finding("process", True, 30.0, "TI104 still")).verdict == "false"
    assert board.apply(Finding("process", True, 40.0, "AI101 too", worse=True)).verdict is None
